#include "d3d12/host/page_guard.h"

#include <atomic>

#ifdef _WIN32
#include <windows.h>
#else
#include <csignal>

#include <sys/mman.h>
#include <unistd.h>
#endif

namespace dmlref::d3d12::host {
namespace {

std::atomic<FaultHandler> faultHandler = nullptr;

#ifdef _WIN32

LONG CALLBACK onException(EXCEPTION_POINTERS* exception) {
    const EXCEPTION_RECORD& record = *exception->ExceptionRecord;
    const bool isOurs = record.ExceptionCode == EXCEPTION_ACCESS_VIOLATION &&
                        faultHandler.load()(reinterpret_cast<const std::byte*>(record.ExceptionInformation[1]));
    return isOurs ? EXCEPTION_CONTINUE_EXECUTION : EXCEPTION_CONTINUE_SEARCH;
}

#else

struct sigaction formerAction;

void onSignal(int signal, siginfo_t* info, void* context) {
    const bool isFault = info->si_code > 0;
    if (isFault && faultHandler.load()(static_cast<const std::byte*>(info->si_addr))) {
        return;
    }
    if (formerAction.sa_handler == SIG_DFL || formerAction.sa_handler == SIG_IGN) {
        std::signal(signal, SIG_DFL);
        std::raise(signal);
    } else if ((formerAction.sa_flags & SA_SIGINFO) != 0) {
        formerAction.sa_sigaction(signal, info, context);
    } else {
        formerAction.sa_handler(signal);
    }
}

#endif

} // namespace

#ifdef _WIN32

uint64_t pageSize() {
    SYSTEM_INFO info;
    GetSystemInfo(&info);
    return info.dwPageSize;
}

void guardPages(std::byte* first, uint64_t size, FaultHandler handler) {
    if (faultHandler.exchange(handler) == nullptr) {
        AddVectoredExceptionHandler(1, onException);
    }
    DWORD former = 0;
    VirtualProtect(first, size, PAGE_NOACCESS, &former);
}

void unguardPages(std::byte* first, uint64_t size) {
    DWORD former = 0;
    VirtualProtect(first, size, PAGE_READWRITE, &former);
}

#else

uint64_t pageSize() {
    return sysconf(_SC_PAGESIZE);
}

void guardPages(std::byte* first, uint64_t size, FaultHandler handler) {
    faultHandler = handler;
    // Test frameworks replace the handler for each test, so it is checked each time.
    struct sigaction action {};
    sigaction(SIGSEGV, nullptr, &action);
    if (action.sa_sigaction != onSignal) {
        formerAction = action;
        action.sa_sigaction = onSignal;
        action.sa_flags = SA_SIGINFO | SA_ONSTACK;
        sigaction(SIGSEGV, &action, nullptr);
    }
    mprotect(first, size, PROT_NONE);
}

void unguardPages(std::byte* first, uint64_t size) {
    mprotect(first, size, PROT_READ | PROT_WRITE);
}

#endif

} // namespace dmlref::d3d12::host
