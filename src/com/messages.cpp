#include "com/messages.h"

#include "com/platform.h"
#include "core/console.h"
#include "core/error.h"
#include "core/settings.h"

#include <atomic>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <mutex>

#ifndef _WIN32
#include <dlfcn.h>
#endif

namespace dmlref::com {
namespace {

constexpr int fatalStatus = 70;

std::atomic<Listener> currentListener = nullptr;
std::mutex handlerMutex;
DmlrefMessageHandler currentHandler = nullptr;
void* handlerContext = nullptr;

/// Null until libdirectml is in the process.
void* findInDirectMl(const char* name) {
#ifdef _WIN32
    for (const wchar_t* file : {L"dmlref-DirectML.dll", L"DirectML.dll"}) {
        if (const HMODULE library = GetModuleHandleW(file)) {
            return reinterpret_cast<void*>(GetProcAddress(library, name));
        }
    }
    return nullptr;
#else
    void* library = dlopen("libdirectml.so", RTLD_LAZY | RTLD_NOLOAD);
    void* address = library != nullptr ? dlsym(library, name) : nullptr;
    if (library != nullptr) {
        dlclose(library);
    }
    return address;
#endif
}

bool offerToDirectMl(const Message& message) {
    const auto offer = reinterpret_cast<decltype(&offerToHandler)>(findInDirectMl("dmlrefOfferMessage"));
    return offer != nullptr && offer(message.where, message.text);
}

std::string lineOf(const Message& message) {
    return fmt::format("dmlref: {}: {}\n", message.where, message.text);
}

std::ofstream openLog(const std::string& path) {
    return std::ofstream(std::filesystem::path(std::u8string(path.begin(), path.end())),
                         std::ios::app | std::ios::binary);
}

/// Each line is one write to the end of the file, so threads, libraries and processes can share it.
void log(const Message& message) noexcept {
    try {
        if (const std::string path = environmentVariable("DMLREF_LOG"); !path.empty()) {
            openLog(path) << lineOf(message);
        }
    } catch (const std::exception&) {
        std::fputs("dmlref: DMLREF_LOG: a message could not be written\n", stderr);
    }
}

void print(const Message& message) noexcept {
    try {
        const std::string line = lineOf(message);
        writeText(stderr, line);
#ifdef _WIN32
        if (IsDebuggerPresent()) {
            OutputDebugStringW(toWide(line).c_str());
        }
#endif
    } catch (const std::exception&) {
        std::fprintf(stderr, "dmlref: %s: %s\n", message.where, message.text);
    }
    std::fflush(stderr);
}

/// Whether it went to stderr.
bool deliver(const Message& message) noexcept {
    log(message);
    const Listener listener = currentListener;
    if ((listener != nullptr && !listener(message)) || offerToHandler(message.where, message.text) ||
        offerToDirectMl(message)) {
        return false;
    }
    print(message);
    return true;
}

} // namespace

void report(const Message& message) noexcept {
    deliver(message);
}

void report(const char* where, const char* text) noexcept {
    deliver({where, text});
}

void report(std::string_view where, std::string_view text) noexcept {
    try {
        report(std::string(where).c_str(), std::string(text).c_str());
    } catch (const std::bad_alloc&) {
        report("a message", "out of memory");
    }
}

void reportAndExit(const Message& message) noexcept {
    if (!deliver(message)) {
        print(message);
    }
    exitBecause("DMLREF_DEBUG is fatal");
}

void exitBecause(const char* reason) noexcept {
    std::fflush(stdout);
    print({"the process ends", reason});
    std::_Exit(fatalStatus);
}

void requireWritableLog() {
    const std::string path = environmentVariable("DMLREF_LOG");
    if (!path.empty() && !openLog(path)) {
        refuse("DMLREF_LOG", '"' + path + '"', "that file cannot be written: {}", std::strerror(errno));
    }
}

void setListener(Listener listener) noexcept {
    currentListener = listener;
}

void setHandler(DmlrefMessageHandler handler, void* context) noexcept {
    const std::lock_guard lock(handlerMutex);
    currentHandler = handler;
    handlerContext = context;
}

bool offerToHandler(const char* where, const char* text) noexcept {
    const std::lock_guard lock(handlerMutex);
    if (currentHandler != nullptr) {
        currentHandler(handlerContext, where, text);
    }
    return currentHandler != nullptr;
}

} // namespace dmlref::com
