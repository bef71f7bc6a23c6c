// The children of the host device. Each factory validates its arguments, and throws.
#pragma once

#include "com/struct_return.h"
#include "d3d12/host/device.h"
#include "d3d12/host/timeline.h"
#include "d3d12/shared/heap_registry.h"
#include "d3d12/shared/interfaces.h"
#include "d3d12/shared/methods.h"

namespace dmlref::d3d12::host {

struct Parent {
    ID3D12Device* device;
    std::shared_ptr<debug::Layer> layer;
    std::shared_ptr<Health> health;
};

// ---- resource.cpp

ComPtr<IUnknown> createHeap(const Parent& parent, const D3D12_HEAP_DESC& desc);
ComPtr<IUnknown> createCommittedResource(const Parent& parent, const D3D12_HEAP_PROPERTIES& properties,
                                         D3D12_HEAP_FLAGS flags, const D3D12_RESOURCE_DESC& desc);
ComPtr<IUnknown> createPlacedResource(const Parent& parent, ID3D12Heap* heap, uint64_t offset,
                                      const D3D12_RESOURCE_DESC& desc);
void validateBufferDesc(const D3D12_RESOURCE_DESC& desc);
std::shared_ptr<const interop::Buffer> bufferOf(ID3D12Resource* resource, std::string_view field);
/// The bytes from `offset` on, which must lie inside the buffer. `role` is "destination" or "source".
interop::Range rangeOf(ID3D12Resource* resource, uint64_t offset, uint64_t size, const char* role, interop::Use use);

// ---- descriptor_heap.cpp

constexpr UINT descriptorSize = 32;

/// Of all host devices: like the devices of one real adapter, they can use each other's objects.
HeapRegistry& descriptorHeaps();
ComPtr<IUnknown> createDescriptorHeap(const Parent& parent, const D3D12_DESCRIPTOR_HEAP_DESC& desc);
std::shared_ptr<interop::DescriptorHeap> contentsOf(ID3D12DescriptorHeap* heap);
void createUnorderedAccessView(ID3D12Resource* resource, const D3D12_UNORDERED_ACCESS_VIEW_DESC& desc,
                               D3D12_CPU_DESCRIPTOR_HANDLE destination);
/// The commands that clear a view, or the elements from `left` to `right` of each rectangle.
std::vector<Transfer> clearsOf(D3D12_CPU_DESCRIPTOR_HANDLE view, ID3D12Resource* resource,
                               std::variant<const UINT*, const FLOAT*> values, std::span<const D3D12_RECT> rectangles);

// ---- command_list.cpp

ComPtr<IUnknown> createCommandAllocator(const Parent& parent, D3D12_COMMAND_LIST_TYPE type);
/// Open if there is an allocator.
ComPtr<IUnknown> createCommandList(const Parent& parent, D3D12_COMMAND_LIST_TYPE type,
                                   ID3D12CommandAllocator* allocator);
ComPtr<IUnknown> createQueryHeap(const Parent& parent, const D3D12_QUERY_HEAP_DESC& desc);
void validateListType(D3D12_COMMAND_LIST_TYPE type);
Recorder& recorderOf(ID3D12CommandList* list);
/// Throws unless a queue of this type can execute the list.
std::shared_ptr<const Recording> recordingOf(ID3D12CommandList* list, D3D12_COMMAND_LIST_TYPE queueType);

// ---- queue.cpp

/// Timestamps count nanoseconds.
uint64_t timestamp();
ComPtr<IUnknown> createCommandQueue(const Parent& parent, const D3D12_COMMAND_QUEUE_DESC& desc);
ComPtr<IUnknown> createFence(const Parent& parent, uint64_t value, D3D12_FENCE_FLAGS flags);
/// Sets the event when `needed` of the fences have reached their values. A null event blocks until then.
void setEventOnCompletion(std::span<ID3D12Fence* const> fences, std::span<const UINT64> values, size_t needed,
                          HANDLE event);

// ---- features.cpp

/// False for a feature that the device does not know.
bool checkFeatureSupport(D3D12_FEATURE feature, void* data, UINT size);

} // namespace dmlref::d3d12::host
