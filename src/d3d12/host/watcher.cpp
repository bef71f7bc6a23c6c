#include "d3d12/host/watcher.h"

#include <algorithm>

namespace dmlref::d3d12::host {
namespace {

using com::Finding;
using interop::Range;
using interop::Use;

std::shared_ptr<Memory> memoryOf(const Range& range) {
    return std::static_pointer_cast<Memory>(range.buffer->memory.lock());
}

bool isUsed(const Range& range) {
    return range.buffer && range.size != 0;
}

/// The runs of poison in an interval. Less than a word of it could be chance.
std::vector<Interval> poisonedParts(const Memory& memory, Interval interval) {
    constexpr uint64_t blockSize = 16;
    std::vector<Interval> parts;
    for (uint64_t at = interval.begin; at + 4 <= interval.end; at += blockSize) {
        const Interval block{at, std::min(at + blockSize, interval.end)};
        if (!memory.holdsPoison(block)) {
            continue;
        }
        if (!parts.empty() && parts.back().end == at) {
            parts.back().end = block.end;
        } else {
            parts.push_back(block);
        }
    }
    return parts;
}

} // namespace

Watcher::Watcher(std::shared_ptr<com::Flight> flight, QueueProgress& progress, const Clock& before)
    : flight_(std::move(flight)), progress_(progress), before_(before) {}

Watcher::~Watcher() {
    const auto lock = lockDebugState();
    for (const auto& memory : memories_) {
        com::guard("debug layer", [&] { memory->endWork(); });
    }
}

void Watcher::beforeTransfer(const Transfer& transfer) {
    if (!isUsed(transfer.destination)) {
        return;
    }
    const auto lock = lockDebugState();
    const auto accessTo = [&](const Range& range) {
        return std::make_shared<const Access>(Access{range, nullptr, transfer.method, flight_});
    };
    const SharedAccess source = isUsed(transfer.source) ? accessTo(transfer.source) : nullptr;
    const std::vector<Gap> gaps = source ? read(source) : std::vector<Gap>();
    write(accessTo(transfer.destination));

    // Copying padding or spare room is harmless, so a gap is only passed on, unless the CPU is to get nothing else.
    Memory& target = *memoryOf(transfer.destination);
    uint64_t gapBytes = 0;
    for (const Gap& gap : gaps) {
        const uint64_t shift = intervalOf(transfer.destination).begin - intervalOf(transfer.source).begin;
        target.history.forEach({gap.interval.begin + shift, gap.interval.end + shift},
                               [&](Interval, Cell& cell) { cell.contents = gap.reason; });
        gapBytes += gap.interval.size();
    }
    if (gapBytes == transfer.destination.size && target.isMappable()) {
        reportGap(*source, gaps.front());
    }
}

void Watcher::beforeDispatch(const interop::Work& work, const interop::Bindings& bindings) {
    const auto lock = lockDebugState();
    const auto accessTo = [&](const Range& range) {
        return std::make_shared<const Access>(Access{range, work.identity, "", flight_});
    };
    for (size_t index = 0; index < bindings.ranges.size(); ++index) {
        const Range& range = bindings.ranges[index];
        if (!isUsed(range) || range.use != Use::Read) {
            continue;
        }
        const SharedAccess input = accessTo(range);
        const std::vector<Gap> gaps = read(input);
        uint64_t gapBytes = 0;
        for (const Gap& gap : gaps) {
            gapBytes += gap.interval.size();
        }
        const bool readsGap =
            gapBytes == range.size ||
            (!gaps.empty() && gaps.front().interval.begin < intervalOf(range).begin + range.surelyRead);
        if (readsGap && !work.ignoresValues(bindings, index)) {
            reportGap(*input, gaps.front());
        }
    }
    for (const Range& range : bindings.ranges) {
        if (isUsed(range) && range.use != Use::Read) {
            write(accessTo(range));
        }
    }
}

void Watcher::afterDispatch(const interop::Bindings& bindings) {
    for (const Range& range : bindings.ranges) {
        if (isUsed(range) && range.use == Use::Scratch) {
            memoryOf(range)->poison(intervalOf(range));
        }
    }
}

Memory& Watcher::begin(const Access& access) {
    const std::shared_ptr<Memory> memory = memoryOf(access.range);
    const Interval interval = intervalOf(access.range);
    if (memories_.insert(memory).second) {
        memory->beginWork();
    }
    if (memory->isMappable()) {
        progress_.onLanding(flight_->number, [weak = std::weak_ptr(memory), interval] {
            if (const auto alive = weak.lock()) {
                alive->settle(interval);
            }
        });
    }
    memory->open(interval);

    bool hasRace = false;
    memory->history.forEach(interval, [&](Interval part, const Cell& cell) {
        const auto check = [&](const SharedAccess& earlier) {
            if (earlier && !comesBefore(*earlier) && !std::exchange(hasRace, true)) {
                flight_->reporter->warn(
                    Finding::QueueRace,
                    fmt::format("{} are {} as {}, and may still be being {} on another queue as {}: have one queue "
                                "Wait for a fence that the other signals",
                                access.describe(part), verbOf(access.range), access.describe(), verbOf(earlier->range),
                                earlier->describe()));
            }
        };
        check(cell.write);
        if (access.range.use != Use::Read) {
            std::for_each(cell.reads.begin(), cell.reads.end(), check);
        }
    });
    return *memory;
}

bool Watcher::comesBefore(const Access& earlier) const {
    const com::Flight& flight = *earlier.flight;
    return flight.hasLanded() || std::any_of(before_.begin(), before_.end(), [&](const auto& entry) {
               return entry.first->landed() == flight.lastLanded && entry.second >= flight.number;
           });
}

std::vector<Watcher::Gap> Watcher::read(const SharedAccess& access) {
    Memory& memory = begin(*access);
    std::vector<Gap> gaps;
    memory.history.forEach(intervalOf(access->range), [&](Interval part, Cell& cell) {
        std::erase_if(cell.reads, [&](const SharedAccess& other) {
            return other->flight->hasLanded() || other->flight->sharesQueueWith(*flight_);
        });
        cell.reads.push_back(access);

        const bool isAliased = cell.write && cell.write->range.buffer != access->range.buffer;
        const Contents reason = cell.contents == Contents::Defined && isAliased ? Contents::Aliased : cell.contents;
        if (reason != Contents::Defined && !memory.wasMapped()) {
            gaps.push_back({part, reason});
        } else if (cell.contents != Contents::Defined) {
            // What the CPU has written is known only by the poison that is left.
            for (const Interval poisoned : poisonedParts(memory, part)) {
                gaps.push_back({poisoned, reason});
            }
        }
    });
    return gaps;
}

void Watcher::write(const SharedAccess& access) {
    const Contents contents = access->range.use == Use::Scratch ? Contents::Temporary : Contents::Defined;
    begin(*access).history.assign(intervalOf(access->range), {contents, access});
}

void Watcher::reportGap(const Access& access, const Gap& gap) const {
    const char* why = gap.reason == Contents::NeverWritten
                          ? "comes from a heap with CREATE_NOT_ZEROED, and was never written"
                      : gap.reason == Contents::Temporary ? "is what a dispatch left in its temporary resource"
                                                          : "was written through another resource that shares the heap";
    flight_->reporter->warn(
        gap.reason == Contents::Aliased ? Finding::AliasedRead : Finding::UnwrittenRead,
        fmt::format("{} are read as {}, but what they hold {}", access.describe(gap.interval), access.describe(), why));
}

} // namespace dmlref::d3d12::host
