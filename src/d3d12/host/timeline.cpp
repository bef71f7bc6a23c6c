#include "d3d12/host/timeline.h"

#include <algorithm>

namespace dmlref::d3d12::host {

void Timeline::signal(uint64_t value, const Clock& clock) {
    std::vector<std::function<void()>> ready;
    {
        const std::lock_guard lock(mutex_);
        // Without the value before it, a wait for that value would take this signal for it.
        if (!clock.empty() && (unobserved_.empty() || unobserved_.back().first != value_)) {
            unobserved_.emplace_back(value_, Clock());
        }
        value_ = isAbandoned_ ? UINT64_MAX : value;
        if (!clock.empty()) {
            unobserved_.emplace_back(value, clock);
        }
        if (isAbandoned_ || hasLanded(clock)) {
            withheld_.clear();
            shown_ = value_;
        } else {
            withheld_.push_back({value, clock});
        }
        while (!waiters_.empty() && waiters_.begin()->first <= value_) {
            ready.push_back(std::move(waiters_.extract(waiters_.begin()).mapped()));
        }
    }
    for (const auto& callback : ready) {
        callback();
    }
}

void Timeline::abandon() {
    {
        const std::lock_guard lock(mutex_);
        isAbandoned_ = true;
    }
    signal(UINT64_MAX);
}

void Timeline::whenReached(uint64_t value, std::function<void()> callback) {
    {
        const std::lock_guard lock(mutex_);
        if (value_ < value) {
            waiters_.emplace(value, std::move(callback));
            return;
        }
    }
    callback();
}

uint64_t Timeline::value() const {
    const std::lock_guard lock(mutex_);
    return value_;
}

uint64_t Timeline::poll() {
    std::unique_lock lock(mutex_);
    for (; !withheld_.empty() && withheld_.front().wasPolled; withheld_.pop_front()) {
        shown_ = withheld_.front().value;
    }
    showLanded();
    for (Withheld& signal : withheld_) {
        signal.wasPolled = true;
    }
    const uint64_t shown = shown_;
    lock.unlock();
    observe(shown);
    return shown;
}

void Timeline::showLanded() {
    for (; !withheld_.empty() && hasLanded(withheld_.front().clock); withheld_.pop_front()) {
        shown_ = withheld_.front().value;
    }
}

Clock Timeline::clockAt(uint64_t value) const {
    const std::lock_guard lock(mutex_);
    Clock clock;
    uint64_t reached = 0;
    for (auto signal = unobserved_.begin(); signal != unobserved_.end(); ++signal) {
        // The signal that first reaches the value counts, even if it goes beyond it.
        if (signal->first <= value || reached < value) {
            advance(clock, signal->second);
        }
        reached = std::max(reached, signal->first);
    }
    return clock;
}

void Timeline::observe(uint64_t value) {
    for (const auto& [queue, number] : clockAt(value)) {
        queue->land(number);
    }
    const std::lock_guard lock(mutex_);
    showLanded();
    // The signal of the value itself stays, or a second wait for it would take the next signal for it.
    while (unobserved_.size() > 1 && unobserved_[1].first <= value) {
        unobserved_.pop_front();
    }
}

void Health::requireAlive() const {
    if (FAILED(reason())) {
        throw com::Error(DXGI_ERROR_DEVICE_REMOVED, "the device was removed earlier, with " + com::describe(reason()));
    }
}

void Health::remove(HRESULT reason) {
    std::vector<std::weak_ptr<Timeline>> timelines;
    {
        const std::lock_guard lock(mutex_);
        if (FAILED(reason_.load())) {
            return;
        }
        reason_ = reason;
        layer_->silence();
        timelines.swap(timelines_);
    }
    for (const auto& each : timelines) {
        if (const auto timeline = each.lock()) {
            timeline->abandon();
        }
    }
}

std::shared_ptr<Timeline> Health::makeTimeline(uint64_t value) {
    auto timeline = std::make_shared<Timeline>(value);
    const std::lock_guard lock(mutex_);
    requireAlive();
    if (timelines_.size() == timelines_.capacity()) {
        std::erase_if(timelines_, [](const auto& each) { return each.expired(); });
    }
    timelines_.push_back(timeline);
    return timeline;
}

void Health::removeOnFailure(const char* method, FunctionRef<void()> body) noexcept {
    const HRESULT code = SUCCEEDED(reason()) ? layer_->guard(method, body) : S_OK;
    if (FAILED(code)) {
        com::report(method, "the Direct3D 12 device is removed");
        com::guard(method, [&] { remove(removalReasonFor(code)); });
    }
}

} // namespace dmlref::d3d12::host
