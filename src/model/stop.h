// Ends long judgements early, for a process that is about to exit.
#pragma once

#include <atomic>
#include <exception>

namespace dmlref::model {

class Stopped : public std::exception {
public:
    const char* what() const noexcept override { return "the judgement was stopped"; }
};

inline std::atomic<bool> isStopRequested = false;

/// From now on every judgement throws Stopped. A signal handler may call this.
inline void requestStop() {
    isStopRequested = true;
}

inline void throwIfStopped() {
    if (isStopRequested.load(std::memory_order_relaxed)) {
        throw Stopped();
    }
}

} // namespace dmlref::model
