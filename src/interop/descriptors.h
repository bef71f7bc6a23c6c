#pragma once

#include "interop/work.h"

#include <mutex>

namespace dmlref::interop {

using com::Flight;

/// The contents of a descriptor heap, where bindings outlive their table. Holding this does not keep the heap alive.
struct DescriptorHeap {
    struct Slot {
        std::shared_ptr<const Bindings> bindings;
        std::shared_ptr<Flight> lastUse;
    };

    std::shared_ptr<com::Identity> identity;
    D3D12_DESCRIPTOR_HEAP_DESC desc{};
    std::mutex mutex;
    std::vector<Slot> slots;
};

/// Consecutive descriptors of a heap: at least one, all inside it.
struct Descriptors {
    std::shared_ptr<DescriptorHeap> heap;
    uint32_t first = 0;
    uint32_t count = 0;

    /// The debug layer warns if this changes descriptors that submitted work may still be reading.
    void store(const std::shared_ptr<const Bindings>& bindings) const;
    /// Null if nothing was stored, or if a store to other descriptors has overwritten a part of these.
    std::shared_ptr<const Bindings> load() const;
    void markInUse(const std::shared_ptr<Flight>& flight) const;
    /// As in `descriptors 4 to 7 of descriptor heap "main"`.
    std::string describe() const;
};

/// The descriptors of a binding table. If the two differ, the program copies one to the other.
struct DescriptorTable {
    /// Of the CPU handle.
    Descriptors written;
    /// Of the GPU handle.
    Descriptors read;

    bool isSplit() const { return written.heap != read.heap || written.first != read.first; }
};

/// Whether both name the same bytes, so that replacing one with the other changes nothing for a GPU.
bool haveSameRanges(const Bindings& a, const Bindings& b);

} // namespace dmlref::interop
