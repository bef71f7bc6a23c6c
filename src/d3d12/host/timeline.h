// Fence values and device removal, without their COM objects.
#pragma once

#include "d3d12/debug/layer.h"
#include "d3d12/host/progress.h"
#include "d3d12/shared/submission.h"

#include <deque>
#include <map>

namespace dmlref::d3d12::host {

/// The value of a fence. Work on the host is usually done before ExecuteCommandLists returns, which a GPU's is not,
/// so for the debug layer it counts as done only when the program has seen a fence value that comes after it.
class Timeline : public std::enable_shared_from_this<Timeline> {
public:
    explicit Timeline(uint64_t value) : value_(value), shown_(value) {}

    /// Runs, on this thread, what waits for the value.
    void signal(uint64_t value, const Clock& clock = {});
    /// Jumps to UINT64_MAX for good, as the fences of a removed device do.
    void abandon();
    /// Calls `callback` at once, or from the signal that reaches the value.
    void whenReached(uint64_t value, std::function<void()> callback);

    uint64_t value() const;
    /// What GetCompletedValue says. A signal after work that has not landed is withheld from the first call that could
    /// show it, as a GPU would still be busy then.
    uint64_t poll();
    /// What comes before the signal that reached the value.
    Clock clockAt(uint64_t value) const;
    /// Notes that the program knows of the value.
    void observe(uint64_t value);

private:
    struct Withheld {
        uint64_t value;
        Clock clock;
        bool wasPolled = false;
    };

    void showLanded();

    mutable std::mutex mutex_;
    uint64_t value_;
    uint64_t shown_;
    std::deque<Withheld> withheld_;
    bool isAbandoned_ = false;
    std::multimap<uint64_t, std::function<void()>> waiters_;
    std::deque<std::pair<uint64_t, Clock>> unobserved_;
};

/// Whether a device was removed. Its children share this.
class Health {
public:
    explicit Health(std::shared_ptr<debug::Layer> layer) : layer_(std::move(layer)) {}

    HRESULT reason() const { return reason_; }
    /// Throws com::Error with DXGI_ERROR_DEVICE_REMOVED.
    void requireAlive() const;
    void remove(HRESULT reason);
    std::shared_ptr<Timeline> makeTimeline(uint64_t value);

    /// Runs the body of a method that cannot return an error: a failure is reported and removes the device.
    void removeOnFailure(const char* method, FunctionRef<void()> body) noexcept;

private:
    std::shared_ptr<debug::Layer> layer_;
    std::atomic<HRESULT> reason_ = S_OK;
    std::mutex mutex_;
    std::vector<std::weak_ptr<Timeline>> timelines_;
};

} // namespace dmlref::d3d12::host
