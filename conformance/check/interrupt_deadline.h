#pragma once

#include <condition_variable>
#include <functional>
#include <thread>

namespace dmlref::conformance {

/// Passes an interrupt on to the oracle. A kernel or a driver cannot be asked to stop: if this object still lives a
/// second later, it calls `lastWords` on a thread of its own, and ends the program.
class InterruptDeadline {
public:
    explicit InterruptDeadline(std::function<void()> lastWords);
    InterruptDeadline(const InterruptDeadline&) = delete;
    InterruptDeadline& operator=(const InterruptDeadline&) = delete;
    ~InterruptDeadline();

private:
    void watch();

    std::function<void()> lastWords_;
    std::mutex mutex_;
    std::condition_variable done_;
    bool isDone_ = false;
    std::thread thread_;
};

} // namespace dmlref::conformance
