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
    const auto isGone = [](const auto& entry) {
        const auto other = entry.second.heap.lock();
        return !other || other->identity->isReleased();
    };
    std::erase_if(byCpu_, isGone);
    std::erase_if(byGpu_, isGone);
    byCpu_[start.cpu] = {start.increment, heap};
    if (desc.Flags & D3D12_DESCRIPTOR_HEAP_FLAG_SHADER_VISIBLE) {
        byGpu_[start.gpu] = {start.increment, heap};
    }
    return heap;
}

interop::Descriptors HeapRegistry::locate(const Entries& entries, uint64_t handle, uint32_t count,
                                          std::string_view field) const {
    std::shared_ptr<interop::DescriptorHeap> heap;
    uint64_t offset = 0;
    uint32_t increment = 0;
    {
        const std::lock_guard lock(mutex_);
        const auto after = entries.upper_bound(handle);
        if (after != entries.begin()) {
            offset = handle - std::prev(after)->first;
            increment = std::prev(after)->second.increment;
            heap = std::prev(after)->second.heap.lock();
        }
    }
    if (!heap || heap->identity->isReleased()) {
        return {};
    }
    const uint64_t first = offset / increment;
    if (first >= heap->slots.size()) {
        return {};
    }
    if (offset % increment != 0) {
        refuse(field, hex(handle), "it must be a multiple of {} bytes past the start of {}", increment,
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
    return locate(byCpu_, handle.ptr, count, field);
}

interop::Descriptors HeapRegistry::find(D3D12_CPU_DESCRIPTOR_HANDLE handle, uint32_t count,
                                        std::string_view field) const {
    interop::Descriptors found = tryFind(handle, count, field);
    requireFound(found, handle.ptr, field);
    return found;
}

void HeapRegistry::copy(std::span<const D3D12_CPU_DESCRIPTOR_HANDLE> to,
                        std::span<const D3D12_CPU_DESCRIPTOR_HANDLE> from, bool mustBeKnown) const {
    require(from.size() == to.size(), "the number of source descriptors", from.size(),
            "it must be that of the destination, {}", to.size());
    const auto finder = mustBeKnown ? &HeapRegistry::find : &HeapRegistry::tryFind;
    for (size_t i = 0; i < to.size(); ++i) {
        const interop::Descriptors source = (this->*finder)(from[i], 1, "a source descriptor");
        if (const interop::Descriptors target = (this->*finder)(to[i], 1, "a destination descriptor"); target.heap) {
            target.store(source.heap ? source.load() : nullptr);
        }
    }
}

interop::DescriptorTable HeapRegistry::findTable(D3D12_CPU_DESCRIPTOR_HANDLE cpu, D3D12_GPU_DESCRIPTOR_HANDLE gpu,
                                                 uint32_t count) const {
    const auto requireViews = [](const interop::Descriptors& found, const char* field) {
        if (found.heap->desc.Type != D3D12_DESCRIPTOR_HEAP_TYPE_CBV_SRV_UAV) {
            refuse(field, "in " + found.heap->identity->describe(), "the heap must be of type CBV_SRV_UAV");
        }
    };
    interop::DescriptorTable table{find(cpu, count, "CPUDescriptorHandle"),
                                   locate(byGpu_, gpu.ptr, count, "GPUDescriptorHandle")};
    requireViews(table.written, "CPUDescriptorHandle");
    if (!table.read.heap) {
        refuse("GPUDescriptorHandle", hex(gpu.ptr),
               "it must point into a living descriptor heap of this device that has "
               "D3D12_DESCRIPTOR_HEAP_FLAG_SHADER_VISIBLE");
    }
    requireViews(table.read, "GPUDescriptorHandle");
    return table;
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
