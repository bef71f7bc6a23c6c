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
    /// As interop::Device::findDescriptors.
    interop::Descriptors findVisible(D3D12_CPU_DESCRIPTOR_HANDLE cpu, D3D12_GPU_DESCRIPTOR_HANDLE gpu,
                                     uint32_t count) const;

private:
    struct Entry {
        Handles start;
        std::weak_ptr<interop::DescriptorHeap> heap;
    };

    interop::Descriptors locate(uint64_t handle, uint32_t count, std::string_view field, Handles& start) const;

    mutable std::mutex mutex_;
    std::map<uint64_t, Entry> entries_;
};

/// The handles of the ranges that CopyDescriptors takes, one by one. Null `sizes` means ranges of one.
std::vector<D3D12_CPU_DESCRIPTOR_HANDLE> handlesIn(UINT rangeCount, const D3D12_CPU_DESCRIPTOR_HANDLE* starts,
                                                   const UINT* sizes, UINT increment);

} // namespace dmlref::d3d12
