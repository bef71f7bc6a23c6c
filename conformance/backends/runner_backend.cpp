#include "backends/runner_backend.h"

#include "backends/process.h"
#include "command/terminal.h"
#include "format/json_text.h"
#include "format/names.h"
#include "format/result_file.h"

#include <atomic>
#include <condition_variable>
#include <random>
#include <thread>

namespace dmlref::conformance {
namespace {

namespace fs = std::filesystem;
using format::Case;
using format::FormatError;
using format::Json;
using format::Result;

/// Loading a framework is slow, however short the limit for a case.
constexpr double leastStartSeconds = 120;
constexpr double exitSeconds = 5;
/// After so many failed starts in a row, the runner counts as dead.
constexpr int mostFailedStarts = 3;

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

/// For the .npy files of one case, in both directions.
class TemporaryFolder {
public:
    TemporaryFolder() {
        std::random_device random;
        std::error_code error;
        const format::Path parent = fs::temp_directory_path(error);
        path_ = fs::absolute(parent / fmt::format("dmlref-{:08x}{:08x}", random(), random()));
        if (error || !fs::create_directory(path_, error)) {
            throw FormatError("cannot make a temporary folder (TMPDIR): " + error.message());
        }
        fs::permissions(path_, fs::perms::owner_all, error);
    }
    TemporaryFolder(const TemporaryFolder&) = delete;
    TemporaryFolder& operator=(const TemporaryFolder&) = delete;

    ~TemporaryFolder() {
        std::error_code ignored;
        fs::remove_all(path_, ignored);
    }

    const format::Path& path() const { return path_; }

private:
    format::Path path_;
};

/// The case without its answer.
std::string requestFor(const Case& testCase, const std::optional<TemporaryFolder>& folder) {
    std::string request = format::caseJson(
        {.name = testCase.name,
         .desc = testCase.desc,
         .graph = testCase.graph,
         .executionFlags = testCase.executionFlags,
         .inputs = testCase.inputs,
         .bindingOffsets = testCase.bindingOffsets,
         .inPlace = testCase.inPlace},
        folder ? format::NpyPlacement{folder->path() / "inputs", runnerNpyFromElements, true} : format::NpyPlacement());
    if (folder) {
        request.insert(request.size() - 1, R"(, "npyFolder": )" + format::jsonString(folder->path().string()));
    }
    return request + '\n';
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

    ~RunnerBackend() override { endProcess(); }

    std::string description() const override { return description_; }
    std::string declaredProfile() const override { return profile_; }
    std::string close() override { return endProcess(); }

    Result run(const Case& testCase) override {
        if (!testCase.inputs.empty() || !testCase.expected.empty()) {
            requireInputs(testCase);
        }
        std::optional<TemporaryFolder> folder;
        std::string_view trouble = notRun;
        try {
            restartIfEnded();
            if (takesNpy_) {
                folder.emplace();
            }
            const std::string request = requestFor(testCase, folder);
            trouble = runnerFailed;
            const std::string line = exchange(request, timeoutSeconds_);
            return format::within("the runner's answer", [&] {
                const Json answer = Json::parse(line);
                if (answer["name"].text() != testCase.name) {
                    answer["name"].refuse("it must be that of the case");
                }
                return format::readResult(answer, testCase, "");
            });
        } catch (const FormatError& error) {
            process_.reset(); // it may be out of step
            return {.name = testCase.name, .error = std::string(trouble), .message = error.what()};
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
            profile_ = greeting.find("profile") ? greeting["profile"].text() : "";
            takesNpy_ = greeting.find("npy") && greeting["npy"].flag();
        });
    }

    void restartIfEnded() {
        if (process_) {
            return;
        }
        if (failedStarts_ == mostFailedStarts) {
            throw FormatError(fmt::format("the runner is dead: it failed to start {} times in a row", failedStarts_));
        }
        ++failedStarts_;
        format::within("the runner could not be started again", [&] { start(); });
        failedStarts_ = 0;
    }

    /// Heap corruption and a driver's errors often show only now.
    std::string endProcess() {
        if (!process_) {
            return "";
        }
        std::string trouble;
        {
            const Watchdog watchdog(*process_, exitSeconds);
            process_->closeInput();
            const Process::End end = process_->wait();
            if (watchdog.hasKilled() && !wasInterrupted()) {
                warn(fmt::format("the runner was stopped, as it still ran {} s after its input ended", exitSeconds));
            } else if (!end.isSuccess && !wasInterrupted()) {
                trouble = fmt::format("the runner ended with {} after its last answer", end.text);
            }
        }
        process_.reset();
        return trouble;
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
            if (line->starts_with("\xff\xfe")) {
                format::requireUtf8(*line);
            }
            if (!line->empty()) {
                warn("runner: " + *line);
            }
        }
        const std::string end = process_->wait().text;
        throwIfInterrupted();
        throw FormatError(watchdog.hasKilled()
                              ? fmt::format("the runner did not answer within {} s (--timeout)", seconds)
                              : fmt::format("the runner ended with {} before it answered", end));
    }

    std::string command_;
    double timeoutSeconds_;
    std::string description_;
    std::string profile_;
    bool takesNpy_ = false;
    int failedStarts_ = 0;
    std::optional<Process> process_;
    std::string unread_;
};

} // namespace

std::unique_ptr<Backend> makeRunnerBackend(std::string command, double timeoutSeconds) {
    return std::make_unique<RunnerBackend>(std::move(command), timeoutSeconds);
}

} // namespace dmlref::conformance
