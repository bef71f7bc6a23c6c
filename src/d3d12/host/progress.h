// How far the program knows each queue to have come. Only the debug layer counts this.
#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>

namespace dmlref::d3d12::host {

/// Guards what the debug layer knows of all queues and memory, since host devices can use each other's objects.
std::unique_lock<std::recursive_mutex> lockDebugState();

class QueueProgress {
public:
    /// As com::Flight::lastLanded.
    const std::shared_ptr<std::atomic<uint64_t>>& landed() const { return landed_; }

    /// Numbers must not fall from one call to the next.
    void onLanding(uint64_t number, std::function<void()> task);
    /// The program has waited for the flights up to this one.
    void land(uint64_t number);

private:
    std::shared_ptr<std::atomic<uint64_t>> landed_ = std::make_shared<std::atomic<uint64_t>>(0);
    std::deque<std::pair<uint64_t, std::function<void()>>> tasks_;
};

/// For each queue, its last flight that comes before some point.
using Clock = std::map<std::shared_ptr<QueueProgress>, uint64_t>;

void advance(Clock& clock, const Clock& other);
bool hasLanded(const Clock& clock);

} // namespace dmlref::d3d12::host
