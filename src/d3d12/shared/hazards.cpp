#include "d3d12/shared/hazards.h"

#include <algorithm>

namespace dmlref::d3d12 {
namespace {

using com::Finding;
using interop::Range;
using interop::Use;

std::string nameOf(D3D12_RESOURCE_STATES state) {
    switch (state) {
    case D3D12_RESOURCE_STATE_COMMON:
        return "COMMON";
    case D3D12_RESOURCE_STATE_UNORDERED_ACCESS:
        return "UNORDERED_ACCESS";
    case D3D12_RESOURCE_STATE_NON_PIXEL_SHADER_RESOURCE:
        return "NON_PIXEL_SHADER_RESOURCE";
    case D3D12_RESOURCE_STATE_COPY_DEST:
        return "COPY_DEST";
    case D3D12_RESOURCE_STATE_COPY_SOURCE:
        return "COPY_SOURCE";
    case D3D12_RESOURCE_STATE_GENERIC_READ:
        return "GENERIC_READ";
    default:
        return fmt::format("{:#x}", static_cast<unsigned>(state));
    }
}

const void* memoryOf(const interop::Buffer& buffer) {
    return buffer.heap != nullptr ? buffer.heap : &buffer;
}

bool conflict(const Range& a, const Range& b) {
    const uint64_t startA = a.buffer->heapOffset + a.offset;
    const uint64_t startB = b.buffer->heapOffset + b.offset;
    return (a.use != Use::Read || b.use != Use::Read) && startA < startB + b.size && startB < startA + a.size;
}

/// Upload and readback buffers never leave their one state.
bool hasStates(const Range& range) {
    return range.buffer && range.buffer->heapType != D3D12_HEAP_TYPE_UPLOAD &&
           range.buffer->heapType != D3D12_HEAP_TYPE_READBACK;
}

} // namespace

std::string Hazards::Access::describe() const {
    return d3d12::describe(*range, work != nullptr ? work->identity->describe() : method);
}

void Hazards::add(const Barrier& barrier) {
    if (!barrier.buffer) {
        pending_.clear();
        return;
    }
    std::erase_if(pending_[memoryOf(*barrier.buffer)],
                  [&](const Access& access) { return access.range->buffer == barrier.buffer; });
    if (barrier.type != D3D12_RESOURCE_BARRIER_TYPE_TRANSITION) {
        return;
    }
    Tracked& tracked = buffers_[barrier.buffer.get()];
    if (tracked.monitor != nullptr && tracked.state != D3D12_RESOURCE_STATE_COMMON && tracked.state != barrier.before) {
        tracked.monitor->warn(Finding::ResourceState,
                              fmt::format("{} is in the state {}, but a transition barrier has the StateBefore {}",
                                          barrier.buffer->identity->describe(), nameOf(tracked.state),
                                          nameOf(barrier.before)));
    }
    tracked.state = barrier.after;
}

void Hazards::add(const Transfer& transfer) {
    if (hasStates(transfer.source)) {
        requireState({&transfer.source, nullptr, transfer.method}, D3D12_RESOURCE_STATE_COPY_SOURCE);
    }
    if (hasStates(transfer.destination)) {
        const Access access{&transfer.destination, nullptr, transfer.method};
        requireState(access, transfer.destinationState);
        if (transfer.destinationState == D3D12_RESOURCE_STATE_UNORDERED_ACCESS) {
            requireOrdered(access);
            pending_[memoryOf(*access.range->buffer)].push_back(access);
        }
    }
}

void Hazards::add(const interop::Work& work, const interop::Bindings& bindings) {
    // All are checked before any is pending, since a dispatch that runs in place does not race with itself.
    for (const Range& range : bindings.ranges) {
        if (hasStates(range)) {
            buffers_[range.buffer.get()].monitor = work.monitor.get();
            requireState({&range, &work}, D3D12_RESOURCE_STATE_UNORDERED_ACCESS);
            requireOrdered({&range, &work});
        }
    }
    for (const Range& range : bindings.ranges) {
        if (hasStates(range)) {
            pending_[memoryOf(*range.buffer)].push_back({&range, &work});
        }
    }
}

void Hazards::requireState(const Access& access, D3D12_RESOURCE_STATES needed) {
    Tracked& tracked = buffers_[access.range->buffer.get()];
    if (tracked.state & needed) {
        return;
    }
    // From COMMON, the first use promotes a buffer to whatever it needs.
    if (tracked.state != D3D12_RESOURCE_STATE_COMMON && tracked.monitor != nullptr) {
        tracked.monitor->warn(Finding::ResourceState,
                              fmt::format("{} is in the state {}, but {} needs {}: add a transition barrier",
                                          access.range->buffer->identity->describe(), nameOf(tracked.state),
                                          access.describe(), nameOf(needed)));
    }
    tracked.state = needed;
}

void Hazards::requireOrdered(const Access& access) {
    const Range& range = *access.range;
    std::vector<Access>& pending = pending_[memoryOf(*range.buffer)];
    const auto conflicts = [&](const Access& earlier) {
        return (access.work != nullptr || earlier.work != nullptr) && conflict(*earlier.range, range);
    };
    const auto earlier = std::find_if(pending.rbegin(), pending.rend(), conflicts);
    if (earlier == pending.rend()) {
        return;
    }
    const bool isAliased = earlier->range->buffer != range.buffer;
    (access.work != nullptr ? access.work : earlier->work)
        ->monitor->warn(
            Finding::MissingBarrier,
            fmt::format("missing {} barrier on {}: bytes {} to {} are {} as {}, and may still be being {} as {}{}",
                        isAliased ? "aliasing" : "UAV", range.buffer->identity->describe(), range.offset,
                        range.offset + range.size - 1, verbOf(range), access.describe(), verbOf(*earlier->range),
                        earlier->describe(),
                        isAliased ? ", through " + earlier->range->buffer->identity->describe() : ""));
    // One message for each barrier that is missing.
    std::erase_if(pending, conflicts);
}

} // namespace dmlref::d3d12
