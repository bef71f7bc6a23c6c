#pragma once

#include "d3d12/debug/layer.h"
#include "d3d12/host/history.h"

#include <set>

namespace dmlref::d3d12::host {

/// The memory of a heap, or of a committed resource.
///
/// Work is done before ExecuteCommandLists returns. So under the debug layer, while this is mapped, it holds what
/// flights use until they land: it takes a hash of what they read, and replaces what they wrote with poison, in pages
/// that are guarded where nothing else is in them. Apart from `map` and `unmap`, that needs lockDebugState.
class Memory {
public:
    Memory(const D3D12_HEAP_PROPERTIES& properties, D3D12_HEAP_FLAGS flags, uint64_t size,
           std::shared_ptr<debug::Layer> layer);
    Memory(const Memory&) = delete;
    Memory& operator=(const Memory&) = delete;
    ~Memory();

    std::byte* bytes() const { return bytes_.get(); }
    bool isMappable() const;
    /// Whether the CPU may have written to it, which the history does not show.
    bool wasMapped() const { return wasMapped_; }
    void map(Interval toRead);
    void unmap();

    /// Poison is a NaN in every floating-point type.
    void poison(Interval interval);
    bool holdsPoison(Interval interval) const;

    /// Between these two a queue is using the memory, and nothing new is held.
    void beginWork() { ++queuesAtWork_; }
    void endWork();
    /// A command is about to use the interval.
    void open(Interval interval);
    /// A flight that used the interval has landed.
    void settle(Interval interval);

    const D3D12_HEAP_PROPERTIES properties;
    const D3D12_HEAP_FLAGS flags;
    History history;

private:
    struct Hold {
        Interval interval;
        SharedAccess access;
        /// Of a read.
        size_t hash = 0;
        /// Of a write.
        std::vector<std::byte> result;
        bool wasReported = false;
    };
    /// By their end. No two overlap.
    using Holds = std::map<uint64_t, Hold>;

    void holdWhatIsInFlight();
    void hold(Interval interval, const SharedAccess& access);
    void release(Interval interval, bool onlyLanded);
    size_t hashOf(Interval interval) const;
    void reportEarlyAccess(Hold& hold);

    Interval pagesOf(Interval interval) const;
    bool canGuard(uint64_t page);
    void guard(Interval interval);
    void unguard(Interval interval);
    static bool onFault(const std::byte* address) noexcept;

    const uint64_t size_;
    const std::shared_ptr<debug::Layer> layer_;
    const bool hasOwnPages_;
    const std::shared_ptr<std::byte> bytes_;
    std::atomic<int> mapCount_ = 0;
    std::atomic<bool> wasMapped_ = false;
    /// Whether a queue has used it under the debug layer.
    std::atomic<bool> isWatched_ = false;
    bool wasGuarded_ = false;
    int queuesAtWork_ = 0;
    Holds holds_;
    /// What flights may be using, and is not held.
    std::set<Interval> unheld_;
    /// What the last Map asked to read, if all of it was being written then.
    Interval mappedEarly_;
};

} // namespace dmlref::d3d12::host
