#include "d3d12/shared/heap_registry.h"

#include "d3d12/shared/child.h"

namespace dmlref::d3d12 {
namespace {

std::string hex(uint64_t handle) {
    return fmt::format("{:#x}", handle);
}

void requireFound(const interop::Descriptors& found, uint64_t handle, std::string_view field) {
    if (!found.heap) {
        refuse(field, hex(handle), "it must point into a living descriptor heap created through this device");
    }
}

} // namespace

std::shared_ptr<interop::DescriptorHeap> HeapRegistry::add(std::shared_ptr<com::Identity> identity,
                                                           const D3D12_DESCRIPTOR_HEAP_DESC& desc, Handles start) {
    auto heap = std::make_shared<interop::DescriptorHeap>();
    heap->identity = std::move(identity);
    heap->desc = desc;
    heap->slots.resize(desc.NumDescriptors);

    const std::lock_guard lock(mutex_);
    // A real device gives the handles of released heaps to new ones.
    std::erase_if(entries_, [](const auto& entry) {
        const auto other = entry.second.heap.lock();
        return !other || other->identity->isReleased();
    });
    entries_[start.cpu] = {start, heap};
    return heap;
}

interop::Descriptors HeapRegistry::locate(uint64_t handle, uint32_t count, std::string_view field,
                                          Handles& start) const {
    std::shared_ptr<interop::DescriptorHeap> heap;
    {
        const std::lock_guard lock(mutex_);
        const auto after = entries_.upper_bound(handle);
        if (after != entries_.begin()) {
            start = std::prev(after)->second.start;
            heap = std::prev(after)->second.heap.lock();
        }
    }
    if (!heap || heap->identity->isReleased()) {
        return {};
    }
    const uint64_t first = (handle - start.cpu) / start.increment;
    if (first >= heap->slots.size()) {
        return {};
    }
    if ((handle - start.cpu) % start.increment != 0) {
        refuse(field, hex(handle), "it must be a multiple of {} bytes past the start of {}", start.increment,
               heap->identity->describe());
    }
    if (first + count > heap->slots.size()) {
        refuse(field, fmt::format("descriptor {} of {}", first, heap->identity->describe()),
               "{} descriptors are needed from there on, and the heap has {} in all", count, heap->slots.size());
    }
    return {std::move(heap), static_cast<uint32_t>(first), count};
}

interop::Descriptors HeapRegistry::tryFind(D3D12_CPU_DESCRIPTOR_HANDLE handle, uint32_t count,
                                           std::string_view field) const {
    Handles start;
    return locate(handle.ptr, count, field, start);
}

interop::Descriptors HeapRegistry::find(D3D12_CPU_DESCRIPTOR_HANDLE handle, uint32_t count,
                                        std::string_view field) const {
    interop::Descriptors found = tryFind(handle, count, field);
    requireFound(found, handle.ptr, field);
    return found;
}

interop::Descriptors HeapRegistry::findVisible(D3D12_CPU_DESCRIPTOR_HANDLE cpu, D3D12_GPU_DESCRIPTOR_HANDLE gpu,
                                               uint32_t count) const {
    Handles start;
    interop::Descriptors found = locate(cpu.ptr, std::max(count, 1u), "CPUDescriptorHandle", start);
    requireFound(found, cpu.ptr, "CPUDescriptorHandle");
    const D3D12_DESCRIPTOR_HEAP_DESC& desc = found.heap->desc;
    if (desc.Type != D3D12_DESCRIPTOR_HEAP_TYPE_CBV_SRV_UAV ||
        !(desc.Flags & D3D12_DESCRIPTOR_HEAP_FLAG_SHADER_VISIBLE)) {
        refuse("CPUDescriptorHandle", "in " + found.heap->identity->describe(),
               "the heap must be of type CBV_SRV_UAV and have D3D12_DESCRIPTOR_HEAP_FLAG_SHADER_VISIBLE");
    }
    if (gpu.ptr - start.gpu != cpu.ptr - start.cpu) {
        refuse("GPUDescriptorHandle", hex(gpu.ptr), "it must be {}, the descriptor that CPUDescriptorHandle names",
               hex(start.gpu + (cpu.ptr - start.cpu)));
    }
    return found;
}

std::vector<D3D12_CPU_DESCRIPTOR_HANDLE> handlesIn(UINT rangeCount, const D3D12_CPU_DESCRIPTOR_HANDLE* starts,
                                                   const UINT* sizes, UINT increment) {
    std::vector<D3D12_CPU_DESCRIPTOR_HANDLE> handles;
    for (const auto& start : arrayOf(starts, rangeCount, "the array of range starts")) {
        const size_t size = sizes == nullptr ? 1 : sizes[&start - starts];
        for (size_t i = 0; i < size; ++i) {
            handles.push_back({start.ptr + i * increment});
        }
    }
    return handles;
}

} // namespace dmlref::d3d12
