// The parts of the bridge. Only devices, queues and lists are wrapped; every other object is the real device's.
#pragma once

#include "com/struct_return.h"
#include "d3d12/debug/layer.h"
#include "d3d12/shared/heap_registry.h"
#include "d3d12/shared/interfaces.h"
#include "d3d12/shared/methods.h"
#include "d3d12/shared/recording.h"

namespace dmlref::d3d12::bridge {

struct Parent {
    ID3D12Device* wrapper;
    ID3D12Device* real;
    /// Set for misuse that the real device never gets to see.
    std::shared_ptr<std::atomic<HRESULT>> removedReason;
    std::shared_ptr<debug::Layer> layer;
};

/// A wrapper has the versions of an interface that the real object has, and its private interfaces.
inline bool wrapperOffers(IUnknown* real, REFIID iid) {
    ComPtr<IUnknown> found;
    return iid == __uuidof(IOurs) || iid == __uuidof(interop::IDevice) ||
           SUCCEEDED(real->QueryInterface(iid, reinterpret_cast<void**>(found.GetAddressOf())));
}

// ---- tracking.cpp: what dmlref knows of a real object hangs in its private data, and so ends with it.

/// Null for a texture.
std::shared_ptr<const interop::Buffer> bufferOf(ID3D12Resource* resource);
/// Must come before any bufferOf.
void trackPlacement(ID3D12Resource* resource, ID3D12Heap* heap, uint64_t offset);

HeapRegistry& descriptorHeaps();
void trackDescriptorHeap(ID3D12DescriptorHeap* heap, UINT increment);
/// Null for a heap that is not tracked.
std::shared_ptr<interop::DescriptorHeap> contentsOf(ID3D12DescriptorHeap* heap);

// ---- command_list.cpp

/// `real` is open on `allocator`, or closed if that is null.
ComPtr<IUnknown> wrapCommandList(const Parent& parent, ID3D12GraphicsCommandList* real, UINT nodeMask,
                                 ID3D12CommandAllocator* allocator, ID3D12PipelineState* initialState);
Recorder& recorderOf(ID3D12CommandList* list);
/// Throws unless a queue of this type can execute the list.
std::shared_ptr<const Recording> recordingOf(ID3D12CommandList* list, D3D12_COMMAND_LIST_TYPE queueType);

// ---- queue.cpp

ComPtr<IUnknown> wrapCommandQueue(const Parent& parent, ID3D12CommandQueue* real);

} // namespace dmlref::d3d12::bridge
