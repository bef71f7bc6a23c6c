#include "backends/runner_backend.h"

#include "backends/process.h"
#include "command/terminal.h"
#include "format/names.h"
#include "format/result_file.h"

#include <atomic>
#include <condition_variable>
#include <thread>

namespace dmlref::conformance {
namespace {

using format::Case;
using format::FormatError;
using format::Json;
using format::Result;

/// Loading a framework is slow, however short the limit for a case.
constexpr double leastStartSeconds = 120;
constexpr double exitSeconds = 5;

/// While it lives, kills a process when the time is up or the user interrupts. That ends any read or write.
class Watchdog {
public:
    Watchdog(Process& process, double seconds) : thread_([&process, seconds, this] { watch(process, seconds); }) {}
    Watchdog(const Watchdog&) = delete;
    Watchdog& operator=(const Watchdog&) = delete;

    ~Watchdog() {
        {
            const std::lock_guard lock(mutex_);
            isDone_ = true;
        }
        done_.notify_one();
        thread_.join();
    }

    bool hasKilled() const { return hasKilled_; }

private:
    void watch(Process& process, double seconds) {
        const auto start = std::chrono::steady_clock::now();
        std::unique_lock lock(mutex_);
        while (!done_.wait_for(lock, std::chrono::milliseconds(50), [&] { return isDone_; })) {
            if (wasInterrupted() || std::chrono::steady_clock::now() - start > std::chrono::duration<double>(seconds)) {
                hasKilled_ = true;
                return process.kill();
            }
        }
    }

    std::mutex mutex_;
    std::condition_variable done_;
    bool isDone_ = false;
    std::atomic<bool> hasKilled_ = false;
    std::thread thread_;
};

/// The case without its answer.
std::string requestFor(const Case& testCase) {
    return format::caseJson({.name = testCase.name,
                             .desc = testCase.desc,
                             .graph = testCase.graph,
                             .executionFlags = testCase.executionFlags,
                             .inputs = testCase.inputs,
                             .bindingOffsets = testCase.bindingOffsets,
                             .inPlace = testCase.inPlace}) +
           '\n';
}

class RunnerBackend : public Backend {
public:
    RunnerBackend(std::string command, double timeoutSeconds)
        : command_(std::move(command)), timeoutSeconds_(timeoutSeconds) {
        try {
            start();
        } catch (const FormatError& error) {
            refuse("--backend", shellQuoted(command_), "{}{}", error.what(),
                   format::didYouMean(command_, {"reference", "directml"}));
        }
    }

    ~RunnerBackend() override {
        if (process_) {
            const Watchdog watchdog(*process_, exitSeconds);
            process_->closeInput();
            process_->wait();
        }
    }

    std::string description() const override { return description_; }

    Result run(const Case& testCase) override {
        if (!testCase.inputs.empty() || !testCase.expected.empty()) {
            requireInputs(testCase);
        }
        try {
            if (!process_) {
                start();
            }
            const std::string line = exchange(requestFor(testCase), timeoutSeconds_);
            return format::within("the runner's answer", [&] {
                const Json answer = Json::parse(line);
                if (answer["name"].text() != testCase.name) {
                    answer["name"].refuse("it must be that of the case");
                }
                return format::readResult(answer, testCase, "");
            });
        } catch (const FormatError& error) {
            process_.reset(); // it may be out of step
            return {.name = testCase.name, .error = std::string(runnerFailed), .message = error.what()};
        }
    }

private:
    void start() {
        process_.emplace(command_);
        unread_.clear();
        const std::string line = exchange("", std::max(leastStartSeconds, timeoutSeconds_));
        format::within("the runner's greeting", [&] {
            const Json greeting = Json::parse(line);
            if (greeting["format"].text() != runnerTag) {
                greeting["format"].refuse(fmt::format("it must be \"{}\"", runnerTag));
            }
            description_ = greeting.find("backend") ? greeting["backend"].text() : command_;
        });
    }

    std::optional<std::string> readLine() {
        std::size_t end = unread_.find('\n');
        while (end == std::string::npos) {
            const std::string block = process_->read();
            if (block.empty()) {
                return std::nullopt;
            }
            unread_ += block;
            end = unread_.find('\n', unread_.size() - block.size());
        }
        std::string line = unread_.substr(0, end);
        unread_.erase(0, end + 1);
        return line.substr(0, line.find_last_not_of('\r') + 1);
    }

    /// The next line that is a JSON object. Others, such as a library's banner, are passed on to the user.
    std::string exchange(const std::string& request, double seconds) {
        const Watchdog watchdog(*process_, seconds);
        process_->write(request);
        while (std::optional<std::string> line = readLine()) {
            if (line->starts_with('{') || line->starts_with("\xef\xbb\xbf{")) {
                return std::move(*line);
            }
            if (!line->empty()) {
                warn("runner: " + *line);
            }
        }
        const std::string end = process_->wait();
        throwIfInterrupted();
        throw FormatError(watchdog.hasKilled()
                              ? fmt::format("the runner did not answer within {} s (--timeout)", seconds)
                              : fmt::format("the runner ended with {} before it answered", end));
    }

    std::string command_;
    double timeoutSeconds_;
    std::string description_;
    std::optional<Process> process_;
    std::string unread_;
};

} // namespace

std::unique_ptr<Backend> makeRunnerBackend(std::string command, double timeoutSeconds) {
    return std::make_unique<RunnerBackend>(std::move(command), timeoutSeconds);
}

} // namespace dmlref::conformance
