#ifndef _WIN32

#include "backends/process.h"

#include <fmt/core.h>

#include <csignal>
#include <cstring>
#include <system_error>
#include <utility>

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

namespace dmlref::conformance {

struct Process::Handles {
    pid_t id = -1;
    int input = -1;
    int output = -1;
};

Process::Process(const std::string& command) : handles_(std::make_unique<Handles>()) {
    int input[2];
    int output[2];
    if (pipe2(input, O_CLOEXEC) != 0 || pipe2(output, O_CLOEXEC) != 0) {
        throw std::system_error(errno, std::generic_category(), "cannot make a pipe");
    }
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
}

Process::~Process() {
    closeInput();
    close(handles_->output);
    kill();
    waitpid(handles_->id, nullptr, 0);
}

void Process::write(std::string_view bytes) {
    const auto previous = std::signal(SIGPIPE, SIG_IGN);
    while (!bytes.empty()) {
        const ssize_t count = ::write(handles_->input, bytes.data(), bytes.size());
        bytes.remove_prefix(count < 0 ? bytes.size() : count);
    }
    std::signal(SIGPIPE, previous);
}

std::string Process::read() {
    char block[1 << 16];
    const ssize_t count = ::read(handles_->output, block, sizeof block);
    return {block, block + std::max<ssize_t>(0, count)};
}

void Process::closeInput() {
    if (handles_->input >= 0) {
        close(std::exchange(handles_->input, -1));
    }
}

void Process::kill() {
    ::kill(-handles_->id, SIGKILL);
}

std::string Process::wait() {
    // Only the destructor reaps, so that the id cannot pass to another process while kill may use it.
    siginfo_t end{};
    waitid(P_PID, handles_->id, &end, WEXITED | WNOWAIT);
    constexpr int shellSignalBase = 128;
    if (end.si_code == CLD_EXITED &&
        (end.si_status <= shellSignalBase || end.si_status >= shellSignalBase + SIGRTMIN)) {
        return fmt::format("exit status {}", end.si_status);
    }
    const int number = end.si_status % shellSignalBase;
    return fmt::format("signal {} ({})", number, strsignal(number));
}

} // namespace dmlref::conformance

#endif
