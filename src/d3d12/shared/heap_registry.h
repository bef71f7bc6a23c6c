#pragma once

#include "interop/descriptors.h"

#include <map>

namespace dmlref::d3d12 {

/// Finds the descriptor heap that a handle points into. Thread-safe.
class HeapRegistry {
public:
    struct Handles {
        uint64_t cpu = 0;
        /// 0 for a heap that is not shader-visible.
        uint64_t gpu = 0;
        uint32_t increment = 0;
    };

    /// The heap is found for as long as `identity` is not released.
    std::shared_ptr<interop::DescriptorHeap> add(std::shared_ptr<com::Identity> identity,
                                                 const D3D12_DESCRIPTOR_HEAP_DESC& desc, Handles start);

    /// Without a heap if the handle is in none. Throws InvalidArgument if it is in one that lacks room.
    interop::Descriptors tryFind(D3D12_CPU_DESCRIPTOR_HANDLE handle, uint32_t count, std::string_view field) const;
    interop::Descriptors find(D3D12_CPU_DESCRIPTOR_HANDLE handle, uint32_t count, std::string_view field) const;
    /// As ID3D12Device::CopyDescriptors does to what the descriptors hold.
    /// Unless they must be known, handles outside these heaps hold nothing.
    void copy(std::span<const D3D12_CPU_DESCRIPTOR_HANDLE> to, std::span<const D3D12_CPU_DESCRIPTOR_HANDLE> from,
              bool mustBeKnown) const;
    /// As interop::Device::findDescriptors.
    interop::DescriptorTable findTable(D3D12_CPU_DESCRIPTOR_HANDLE cpu, D3D12_GPU_DESCRIPTOR_HANDLE gpu,
                                       uint32_t count) const;

private:
    struct Entry {
        uint32_t increment;
        std::weak_ptr<interop::DescriptorHeap> heap;
    };

    /// By the first handle.
    using Entries = std::map<uint64_t, Entry>;

    interop::Descriptors locate(const Entries& entries, uint64_t handle, uint32_t count, std::string_view field) const;

    mutable std::mutex mutex_;
    Entries byCpu_;
    Entries byGpu_;
};

/// The handles of the ranges that CopyDescriptors takes, one by one. Null `sizes` means ranges of one.
std::vector<D3D12_CPU_DESCRIPTOR_HANDLE> handlesIn(UINT rangeCount, const D3D12_CPU_DESCRIPTOR_HANDLE* starts,
                                                   const UINT* sizes, UINT increment);

} // namespace dmlref::d3d12
