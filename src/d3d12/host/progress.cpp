#include "d3d12/host/progress.h"

#include <algorithm>

namespace dmlref::d3d12::host {

std::unique_lock<std::recursive_mutex> lockDebugState() {
    // Never destroyed: a program's own static destructors may still use a device.
    static std::recursive_mutex& mutex = *new std::recursive_mutex;
    return std::unique_lock(mutex);
}

void QueueProgress::onLanding(uint64_t number, std::function<void()> task) {
    const auto lock = lockDebugState();
    tasks_.emplace_back(number, std::move(task));
}

void QueueProgress::land(uint64_t number) {
    const auto lock = lockDebugState();
    *landed_ = std::max(landed_->load(), number);
    for (; !tasks_.empty() && tasks_.front().first <= number; tasks_.pop_front()) {
        tasks_.front().second();
    }
}

void advance(Clock& clock, const Clock& other) {
    for (const auto& [queue, number] : other) {
        clock[queue] = std::max(clock[queue], number);
    }
}

bool hasLanded(const Clock& clock) {
    return std::all_of(clock.begin(), clock.end(),
                       [](const auto& entry) { return *entry.first->landed() >= entry.second; });
}

} // namespace dmlref::d3d12::host
