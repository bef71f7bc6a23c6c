#ifndef _WIN32

#include "backends/process.h"

#include <fmt/format.h>

#include <atomic>
#include <csignal>
#include <cstring>
#include <filesystem>
#include <set>
#include <system_error>
#include <utility>

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

namespace dmlref::conformance {
namespace {

/// Of this program.
std::set<pid_t> children() {
    std::set<pid_t> found;
    if (siginfo_t any{}; waitid(P_ALL, 0, &any, WEXITED | WNOHANG | WNOWAIT) != 0) {
        return found;
    }
    std::error_code error;
    for (std::filesystem::directory_iterator entry("/proc", error), end; entry != end; entry.increment(error)) {
        const pid_t id = std::atoi(entry->path().filename().c_str());
        // Only a child can be waited for.
        if (siginfo_t state{}; id > 0 && waitid(P_PID, id, &state, WEXITED | WNOHANG | WNOWAIT) == 0) {
            found.insert(id);
        }
    }
    return found;
}

/// The shells of all Process objects.
std::set<pid_t> liveShells;

} // namespace

struct Process::Handles {
    pid_t id = -1;
    int input = -1;
    int output = -1;
    std::atomic<bool> isKilled = false;
    /// Those that this program had before, which are not the command's.
    std::set<pid_t> earlierChildren = children();

    /// A detached child may hold a pipe open for ever, so the pipe's own end cannot be relied on. The shell's success
    /// ends nothing, as it may have left the work to such a child.
    bool becomesReady(int pipe, short events) const {
        constexpr int sliceMilliseconds = 50;
        while (!isKilled) {
            siginfo_t end{};
            waitid(P_PID, id, &end, WEXITED | WNOHANG | WNOWAIT);
            const bool hasFailed = end.si_pid != 0 && end.si_status != 0;
            if (pollfd request{pipe, events, 0}; poll(&request, 1, hasFailed ? 0 : sliceMilliseconds) > 0) {
                return true;
            }
            if (hasFailed) {
                break;
            }
        }
        return false;
    }

    /// What left the shell's process group has become our child. Ending one hands us its own children.
    void endOrphans() const {
        for (bool hasEnded = true; std::exchange(hasEnded, false);) {
            for (const pid_t child : children()) {
                if (!earlierChildren.contains(child) && !liveShells.contains(child) && ::kill(child, SIGKILL) == 0) {
                    hasEnded |= waitpid(child, nullptr, 0) == child;
                }
            }
        }
    }
};

Process::Process(const std::string& command) : handles_(std::make_unique<Handles>()) {
    int input[2];
    int output[2];
    if (pipe2(input, O_CLOEXEC) != 0 || pipe2(output, O_CLOEXEC) != 0) {
        throw std::system_error(errno, std::generic_category(), "cannot make a pipe");
    }
    fcntl(input[1], F_SETFL, O_NONBLOCK);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, input[0], STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, output[1], STDOUT_FILENO);
    // A group of its own lets kill reach whatever the shell starts.
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
    const char* const arguments[] = {"sh", "-c", command.c_str(), nullptr};
    const int error =
        posix_spawn(&handles_->id, "/bin/sh", &actions, &attributes, const_cast<char* const*>(arguments), environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    close(input[0]);
    close(output[1]);
    if (error != 0) {
        close(input[1]);
        close(output[0]);
        throw std::system_error(error, std::generic_category(), "cannot start /bin/sh");
    }
    handles_->input = input[1];
    handles_->output = output[0];
    liveShells.insert(handles_->id);
}

Process::~Process() {
    closeInput();
    close(handles_->output);
    kill();
    waitpid(handles_->id, nullptr, 0);
    liveShells.erase(handles_->id);
    handles_->endOrphans();
}

void Process::write(std::string_view bytes) {
    const auto previous = std::signal(SIGPIPE, SIG_IGN);
    while (!bytes.empty() && handles_->becomesReady(handles_->input, POLLOUT)) {
        const ssize_t count = ::write(handles_->input, bytes.data(), bytes.size());
        bytes.remove_prefix(count >= 0 ? count : errno == EAGAIN ? 0 : bytes.size());
    }
    std::signal(SIGPIPE, previous);
}

std::string Process::read() {
    char block[1 << 16];
    const ssize_t count =
        handles_->becomesReady(handles_->output, POLLIN) ? ::read(handles_->output, block, sizeof block) : 0;
    return {block, block + std::max<ssize_t>(0, count)};
}

void Process::closeInput() {
    if (handles_->input >= 0) {
        close(std::exchange(handles_->input, -1));
    }
}

void Process::kill() {
    handles_->isKilled = true;
    ::kill(-handles_->id, SIGKILL);
    ::kill(handles_->id, SIGKILL); // it may have joined another group
}

Process::End Process::wait() {
    // Only the destructor reaps, so that the id cannot pass to another process while kill may use it.
    siginfo_t end{};
    waitid(P_PID, handles_->id, &end, WEXITED | WNOWAIT);
    constexpr int shellSignalBase = 128;
    if (end.si_code == CLD_EXITED &&
        (end.si_status <= shellSignalBase || end.si_status >= shellSignalBase + SIGRTMIN)) {
        return {end.si_status == 0, fmt::format("exit status {}", end.si_status)};
    }
    const int number = end.si_status % shellSignalBase;
    return {false, fmt::format("signal {} ({})", number, strsignal(number))};
}

} // namespace dmlref::conformance

#endif
