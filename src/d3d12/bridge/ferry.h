#pragma once

#include "com/platform.h"
#include "interop/work.h"

namespace dmlref::d3d12::bridge {

/// Carries bound ranges between a real queue's device and the host. It belongs to one thread, and its methods throw
/// com::Error when the real device fails.
class Ferry {
public:
    Ferry(ID3D12Device* device, ID3D12CommandQueue* queue);

    /// Returns when everything submitted to the queue is done.
    void finish();

    /// Brings the ranges to the host, runs the work and writes its outputs back. `resources[i]` holds range i.
    void run(const interop::Work& work, const interop::Bindings& bindings,
             std::span<const ComPtr<ID3D12Resource>> resources);

private:
    /// Bytes of a real buffer, and where they are in the host's copy.
    struct Cargo {
        ID3D12Resource* resource;
        uint64_t offset;
        uint64_t size;
        uint64_t hostOffset;
    };

    struct Staging {
        D3D12_HEAP_TYPE type;
        ComPtr<ID3D12Resource> buffer;
        uint64_t size = 0;
    };

    void download(std::span<const Cargo> cargo, std::byte* host);
    void upload(std::span<const Cargo> cargo, const std::byte* host);
    void reserve(Staging& staging, std::span<const Cargo> cargo);
    void copyAndFinish(const Staging& staging, std::span<const Cargo> cargo);

    ComPtr<ID3D12Device> device_;
    ComPtr<ID3D12CommandQueue> queue_;
    D3D12_COMMAND_QUEUE_DESC queueDesc_;
    ComPtr<ID3D12Fence> fence_;
    uint64_t fenceValue_ = 0;
    ComPtr<ID3D12CommandAllocator> allocator_;
    ComPtr<ID3D12GraphicsCommandList> list_;
    Staging readback_{D3D12_HEAP_TYPE_READBACK};
    Staging upload_{D3D12_HEAP_TYPE_UPLOAD};
};

} // namespace dmlref::d3d12::bridge
