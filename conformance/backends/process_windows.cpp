#ifdef _WIN32

#include "backends/process.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <utility>

#define WIN32_LEAN_AND_MEAN
#include <windows.h>

namespace dmlref::conformance {

struct Process::Handles {
    HANDLE job = nullptr;
    HANDLE process = nullptr;
    HANDLE input = nullptr;
    HANDLE output = nullptr;

    ~Handles() {
        for (const HANDLE handle : {input, output, process, job}) {
            if (handle != nullptr) {
                CloseHandle(handle);
            }
        }
    }
};

Process::Process(const std::string& command) : handles_(std::make_unique<Handles>()) {
    Handles childEnds;
    STARTUPINFOW startup{.cb = sizeof startup};
    PROCESS_INFORMATION child{};
    std::wstring line = L"cmd.exe /d /s /c \"" + std::filesystem::path(command).wstring() + L'"';
    // A job lets kill reach whatever the shell starts.
    handles_->job = CreateJobObjectW(nullptr, nullptr);
    const auto start = [&] {
        startup.dwFlags = STARTF_USESTDHANDLES;
        startup.hStdInput = childEnds.input;
        startup.hStdOutput = childEnds.output;
        startup.hStdError = GetStdHandle(STD_ERROR_HANDLE);
        for (const HANDLE handle : {startup.hStdInput, startup.hStdOutput, startup.hStdError}) {
            SetHandleInformation(handle, HANDLE_FLAG_INHERIT, HANDLE_FLAG_INHERIT);
        }
        return CreateProcessW(nullptr, line.data(), nullptr, nullptr, TRUE, CREATE_SUSPENDED, nullptr, nullptr,
                              &startup, &child);
    };
    if (!CreatePipe(&childEnds.input, &handles_->input, nullptr, 0) ||
        !CreatePipe(&handles_->output, &childEnds.output, nullptr, 0) || !start()) {
        throw std::system_error(static_cast<int>(GetLastError()), std::system_category(), "cannot start cmd.exe");
    }
    handles_->process = child.hProcess;
    AssignProcessToJobObject(handles_->job, child.hProcess);
    ResumeThread(child.hThread);
    CloseHandle(child.hThread);
}

Process::~Process() {
    kill();
}

void Process::write(std::string_view bytes) {
    constexpr std::size_t blockBytes = 1 << 20;
    DWORD count = 0;
    while (!bytes.empty() && WriteFile(handles_->input, bytes.data(),
                                       static_cast<DWORD>(std::min(bytes.size(), blockBytes)), &count, nullptr)) {
        bytes.remove_prefix(count);
    }
}

std::string Process::read() {
    char block[1 << 16];
    DWORD count = 0;
    while (ReadFile(handles_->output, block, sizeof block, &count, nullptr) && count == 0) {
    }
    return {block, count};
}

void Process::closeInput() {
    if (handles_->input != nullptr) {
        CloseHandle(std::exchange(handles_->input, nullptr));
    }
}

void Process::kill() {
    TerminateJobObject(handles_->job, 1);
}

Process::End Process::wait() {
    WaitForSingleObject(handles_->process, INFINITE);
    DWORD status = 0;
    GetExitCodeProcess(handles_->process, &status);
    return {status == 0,
            status < 256 ? fmt::format("exit status {}", status) : fmt::format("exit status 0x{:08X}", status)};
}

} // namespace dmlref::conformance

#endif
