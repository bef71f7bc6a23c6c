#include "check/interrupt_deadline.h"

#include "command/command.h"
#include "command/terminal.h"
#include "model/stop.h"

#include <cstdlib>

namespace dmlref::conformance {

InterruptDeadline::InterruptDeadline(std::function<void()> lastWords)
    : lastWords_(std::move(lastWords)), thread_([this] { watch(); }) {}

InterruptDeadline::~InterruptDeadline() {
    {
        const std::lock_guard lock(mutex_);
        isDone_ = true;
    }
    done_.notify_one();
    thread_.join();
}

void InterruptDeadline::watch() {
    const auto isDone = [this] { return isDone_; };
    std::unique_lock lock(mutex_);
    while (!wasInterrupted()) {
        if (done_.wait_for(lock, std::chrono::milliseconds(100), isDone)) {
            return;
        }
    }
    model::requestStop();
    if (done_.wait_for(lock, std::chrono::seconds(1), isDone)) {
        return;
    }
    try {
        lastWords_();
    } catch (const std::exception& error) {
        warn(error.what());
    }
    std::_Exit(exitInterrupted);
}

} // namespace dmlref::conformance
