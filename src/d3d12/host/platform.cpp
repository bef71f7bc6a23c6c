#include "d3d12/host/platform.h"

#include <cstring>
#include <ctime>
#include <new>

#ifndef _WIN32
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>
#endif

namespace dmlref::d3d12::host {
namespace {

constexpr uint64_t smallestMappedSize = 256 * 1024;
constexpr std::align_val_t alignment{256};

} // namespace

std::shared_ptr<std::byte> allocatePages(uint64_t size) {
#ifdef _WIN32
    void* pages = VirtualAlloc(nullptr, size, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE);
    const bool failed = pages == nullptr;
    const auto unmap = [](std::byte* first) { VirtualFree(first, 0, MEM_RELEASE); };
#else
    void* pages = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    const bool failed = pages == MAP_FAILED;
    const auto unmap = [size](std::byte* first) { munmap(first, size); };
#ifdef MADV_HUGEPAGE
    // Kernels stride through buffers, and with small pages most of those steps miss the TLB. This is only advice.
    if (!failed) {
        madvise(pages, size, MADV_HUGEPAGE);
    }
#endif
#endif
    if (failed) {
        throw std::bad_alloc();
    }
    return {static_cast<std::byte*>(pages), unmap};
}

std::shared_ptr<std::byte> allocateZeroed(uint64_t size) {
    if (size >= smallestMappedSize) {
        return allocatePages(size);
    }
    return {static_cast<std::byte*>(std::memset(operator new(size, alignment), 0, size)),
            [](std::byte* first) { operator delete(first, alignment); }};
}

#ifdef _WIN32

Event::Event(HANDLE handle) {
    HANDLE copy = nullptr;
    DuplicateHandle(GetCurrentProcess(), handle, GetCurrentProcess(), &copy, 0, FALSE, DUPLICATE_SAME_ACCESS);
    copy_ = reinterpret_cast<intptr_t>(copy);
}

Event::~Event() {
    if (copy_ != 0) {
        CloseHandle(reinterpret_cast<HANDLE>(copy_));
    }
}

bool Event::set() const {
    return SetEvent(reinterpret_cast<HANDLE>(copy_)) != 0;
}

#else

Event::Event(HANDLE handle) : copy_(fcntl(static_cast<int>(reinterpret_cast<intptr_t>(handle)), F_DUPFD_CLOEXEC, 0)) {}

Event::~Event() {
    if (copy_ >= 0) {
        close(static_cast<int>(copy_));
    }
}

bool Event::set() const {
    const uint64_t one = 1;
    return write(static_cast<int>(copy_), &one, sizeof one) == sizeof one;
}

#endif

uint64_t performanceCounter() {
#ifdef _WIN32
    LARGE_INTEGER count;
    QueryPerformanceCounter(&count);
    return count.QuadPart;
#else
    timespec now{};
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * uint64_t{1'000'000'000} + now.tv_nsec;
#endif
}

} // namespace dmlref::d3d12::host
