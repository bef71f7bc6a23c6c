#include "d3d12/host/memory.h"

#include "com/errors.h"
#include "d3d12/host/page_guard.h"
#include "d3d12/host/platform.h"
#include "d3d12/host/progress.h"

#include <algorithm>
#include <utility>

namespace dmlref::d3d12::host {
namespace {

using com::Finding;

std::byte poisonAt(uint64_t offset) {
    return offset % 2 == 0 ? std::byte{0xfb} : std::byte{0x7f};
}

bool isInFlight(const SharedAccess& access) {
    return access && !access->flight->hasLanded();
}

/// By their first byte: every memory that has had a guarded page.
std::map<const std::byte*, Memory*>& guardedMemories() {
    static auto& memories = *new std::map<const std::byte*, Memory*>;
    return memories;
}

} // namespace

Memory::Memory(const D3D12_HEAP_PROPERTIES& heapProperties, D3D12_HEAP_FLAGS heapFlags, uint64_t size,
               std::shared_ptr<debug::Layer> layer)
    : properties(heapProperties), flags(heapFlags), size_(size), layer_(std::move(layer)),
      hasOwnPages_(layer_->isOn() && isMappable() && properties.Type != D3D12_HEAP_TYPE_UPLOAD),
      bytes_(hasOwnPages_ ? allocatePages(size) : allocateZeroed(size)) {
    if ((flags & D3D12_HEAP_FLAG_CREATE_NOT_ZEROED) != 0 && layer_->looksFor(Finding::UnwrittenRead)) {
        poison({0, size});
        history.assign({0, size}, {Contents::NeverWritten});
    }
}

Memory::~Memory() {
    if (wasGuarded_) {
        const auto lock = lockDebugState();
        guardedMemories().erase(bytes());
        unguard({0, size_});
    }
}

bool Memory::isMappable() const {
    return properties.Type != D3D12_HEAP_TYPE_DEFAULT &&
           properties.CPUPageProperty != D3D12_CPU_PAGE_PROPERTY_NOT_AVAILABLE;
}

void Memory::map(Interval toRead) {
    wasMapped_ = true;
    ++mapCount_;
    if (!isWatched_) {
        return;
    }
    const auto lock = lockDebugState();
    holdWhatIsInFlight();
    // Mapping early is allowed, and so is asking for more than one reads.
    bool isAllInFlight = toRead.begin < toRead.end;
    for (uint64_t at = toRead.begin; isAllInFlight && at < toRead.end;) {
        const auto next = holds_.upper_bound(at);
        isAllInFlight = next != holds_.end() && next->second.interval.begin <= at && !next->second.result.empty();
        at = isAllInFlight ? next->first : at;
    }
    mappedEarly_ = isAllInFlight ? toRead : Interval();
}

void Memory::unmap() {
    for (int count = mapCount_; count > 0 && !mapCount_.compare_exchange_weak(count, count - 1);) {
    }
    if (isWatched_) {
        const auto lock = lockDebugState();
        if (const Interval early = std::exchange(mappedEarly_, {}); early.size() != 0) {
            reportEarlyAccess(holds_.upper_bound(early.begin)->second);
        }
    }
}

void Memory::poison(Interval interval) {
    std::byte* first = bytes() + interval.begin;
    const uint64_t seeded = std::min<uint64_t>(interval.size(), 2);
    for (uint64_t i = 0; i < seeded; ++i) {
        first[i] = poisonAt(interval.begin + i);
    }
    for (uint64_t done = seeded; done < interval.size(); done *= 2) {
        std::copy_n(first, std::min(done, interval.size() - done), first + done);
    }
}

bool Memory::holdsPoison(Interval interval) const {
    const std::byte* first = bytes() + interval.begin;
    if (interval.size() < 2) {
        return interval.size() == 0 || *first == poisonAt(interval.begin);
    }
    return first[0] == poisonAt(interval.begin) && first[1] == poisonAt(interval.begin + 1) &&
           std::memcmp(first, first + 2, interval.size() - 2) == 0;
}

void Memory::endWork() {
    --queuesAtWork_;
    holdWhatIsInFlight();
}

void Memory::open(Interval interval) {
    if (isMappable()) {
        isWatched_ = true;
        release(interval, false);
        unguard(interval);
        unheld_.insert(interval);
    }
}

void Memory::settle(Interval interval) {
    unheld_.erase(interval);
    release(interval, true);
    // A later flight may use the same bytes.
    history.forEach(interval, [&](Interval part, const Cell& cell) {
        if (isInFlight(cell.write) || std::any_of(cell.reads.begin(), cell.reads.end(), isInFlight)) {
            unheld_.insert(part);
        }
    });
    holdWhatIsInFlight();
}

void Memory::holdWhatIsInFlight() {
    if (mapCount_ == 0 || queuesAtWork_ != 0) {
        return;
    }
    std::vector<std::pair<Interval, SharedAccess>> found;
    for (const Interval interval : std::exchange(unheld_, {})) {
        history.forEach(interval, [&](Interval part, const Cell& cell) {
            const auto read = std::find_if(cell.reads.begin(), cell.reads.end(), isInFlight);
            if (isInFlight(cell.write) || read != cell.reads.end()) {
                found.emplace_back(part, isInFlight(cell.write) ? cell.write : *read);
            }
        });
    }
    for (const auto& [part, access] : found) {
        hold(part, access);
    }
}

void Memory::hold(Interval interval, const SharedAccess& access) {
    const bool isRead = access->range.use == interop::Use::Read;
    const auto next = holds_.upper_bound(interval.begin);
    const bool isHeld = next != holds_.end() && next->second.interval.begin < interval.end;
    if (isHeld || !layer_->looksFor(isRead ? Finding::OverwrittenInUse : Finding::EarlyRead)) {
        return;
    }
    unguard(interval);
    if (isRead) {
        holds_.emplace(interval.end, Hold{interval, access, hashOf(interval)});
        return;
    }
    holds_.emplace(interval.end, Hold{interval, access, 0, {bytes() + interval.begin, bytes() + interval.end}});
    poison(interval);
    guard(interval);
}

void Memory::release(Interval interval, bool onlyLanded) {
    for (auto next = holds_.upper_bound(interval.begin);
         next != holds_.end() && next->second.interval.begin < interval.end;) {
        if (onlyLanded && isInFlight(next->second.access)) {
            ++next;
            continue;
        }
        const Hold hold = std::move(next->second);
        next = holds_.erase(next);
        mappedEarly_ = {};
        unguard(hold.interval);
        const bool isIntact = hold.result.empty() ? hashOf(hold.interval) == hold.hash : holdsPoison(hold.interval);
        std::copy(hold.result.begin(), hold.result.end(), bytes() + hold.interval.begin);
        if (!isIntact && !hold.wasReported) {
            layer_->warn(
                Finding::OverwrittenInUse,
                fmt::format("the CPU changed {} while they were in use as {}: wait on a fence for that command "
                            "list first, or write to other bytes",
                            hold.access->describe(hold.interval), hold.access->describe()));
        }
        if (isInFlight(hold.access)) {
            unheld_.insert(hold.interval);
        }
    }
}

size_t Memory::hashOf(Interval interval) const {
    return std::hash<std::string_view>()({reinterpret_cast<const char*>(bytes()) + interval.begin, interval.size()});
}

void Memory::reportEarlyAccess(Hold& hold) {
    if (!std::exchange(hold.wasReported, true)) {
        layer_->warn(Finding::EarlyRead,
                     fmt::format("the CPU used {} while they were still being written as {}: wait on a fence for that "
                                 "command list first",
                                 hold.access->describe(hold.interval), hold.access->describe()));
    }
}

Interval Memory::pagesOf(Interval interval) const {
    const uint64_t page = pageSize();
    return {interval.begin / page * page, (interval.end + page - 1) / page * page};
}

/// A system call fails on a guarded page, so one that holds anything which the program may use stays open.
bool Memory::canGuard(uint64_t page) {
    bool holdsNothingElse = true;
    history.forEach({page, std::min(page + pageSize(), size_)}, [&](Interval, const Cell& cell) {
        holdsNothingElse &= cell.write ? isInFlight(cell.write) : properties.Type == D3D12_HEAP_TYPE_READBACK;
    });
    return holdsNothingElse;
}

void Memory::guard(Interval interval) {
    if (!hasOwnPages_) {
        return;
    }
    Interval pages = pagesOf(interval);
    pages.begin += canGuard(pages.begin) ? 0 : pageSize();
    pages.end -= pages.size() == 0 || canGuard(pages.end - pageSize()) ? 0 : pageSize();
    if (pages.size() != 0) {
        guardedMemories().emplace(bytes(), this);
        wasGuarded_ = true;
        guardPages(bytes() + pages.begin, pages.size(), onFault);
    }
}

void Memory::unguard(Interval interval) {
    if (wasGuarded_) {
        const Interval pages = pagesOf(interval);
        unguardPages(bytes() + pages.begin, pages.size());
    }
}

bool Memory::onFault(const std::byte* address) noexcept {
    const auto lock = lockDebugState();
    const auto after = guardedMemories().upper_bound(address);
    if (after == guardedMemories().begin()) {
        return false;
    }
    Memory& memory = *std::prev(after)->second;
    const auto at = static_cast<uint64_t>(address - memory.bytes());
    if (at >= memory.pagesOf({0, memory.size_}).end) {
        return false;
    }
    memory.unguard({at, at + 1});
    if (const auto next = memory.holds_.upper_bound(at); next != memory.holds_.end()) {
        if (Hold& hold = next->second; hold.interval.begin <= at && !hold.result.empty()) {
            com::guard("debug layer", [&] { memory.reportEarlyAccess(hold); });
            memory.unguard(hold.interval);
        }
    }
    return true;
}

} // namespace dmlref::d3d12::host
