#include "interop/descriptors.h"

#include <fmt/format.h>

#include <algorithm>

namespace dmlref::interop {
namespace {

std::span<DescriptorHeap::Slot> slotsOf(const Descriptors& descriptors) {
    return std::span(descriptors.heap->slots).subspan(descriptors.first, descriptors.count);
}

} // namespace

void Descriptors::store(const std::shared_ptr<const Bindings>& bindings) const {
    std::shared_ptr<Flight> disturbed;
    {
        const std::lock_guard lock(heap->mutex);
        for (DescriptorHeap::Slot& slot : slotsOf(*this)) {
            if (slot.lastUse && slot.lastUse->hasLanded()) {
                slot.lastUse.reset();
            } else if (slot.lastUse && !(slot.bindings && bindings && haveSameRanges(*slot.bindings, *bindings))) {
                disturbed = std::move(slot.lastUse);
            }
            slot.bindings = bindings;
        }
    }
    if (disturbed) {
        disturbed->reporter->warn(com::Finding::DescriptorsOverwritten,
                                  fmt::format("{} were overwritten while in use: wait on a fence for the dispatch that "
                                              "reads them, or bind to other descriptors",
                                              describe()));
    }
}

std::shared_ptr<const Bindings> Descriptors::load() const {
    const std::lock_guard lock(heap->mutex);
    const std::span slots = slotsOf(*this);
    const auto isIntact = [&](const DescriptorHeap::Slot& slot) { return slot.bindings == slots.front().bindings; };
    return std::all_of(slots.begin(), slots.end(), isIntact) ? slots.front().bindings : nullptr;
}

void Descriptors::markInUse(const std::shared_ptr<Flight>& flight) const {
    const std::lock_guard lock(heap->mutex);
    for (DescriptorHeap::Slot& slot : slotsOf(*this)) {
        slot.lastUse = flight;
    }
}

std::string Descriptors::describe() const {
    return fmt::format("descriptors {} to {} of {}", first, first + count - 1, heap->identity->describe());
}

bool haveSameRanges(const Bindings& a, const Bindings& b) {
    const auto isSame = [](const Range& x, const Range& y) {
        return x.buffer == y.buffer && x.offset == y.offset && x.size == y.size;
    };
    return &a == &b || std::equal(a.ranges.begin(), a.ranges.end(), b.ranges.begin(), b.ranges.end(), isSame);
}

} // namespace dmlref::interop
