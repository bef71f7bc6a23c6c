// What the host device needs of the operating system.
#pragma once

#include "com/platform.h"

#include <cstddef>
#include <memory>

namespace dmlref::d3d12::host {

/// Zeroed bytes at a multiple of 256. Large blocks take no memory until they are touched.
std::shared_ptr<std::byte> allocateZeroed(uint64_t size);
/// Zeroed bytes in pages of their own.
std::shared_ptr<std::byte> allocatePages(uint64_t size);

/// A Win32 event; on Linux an eventfd, as under WSL. It stays valid if the program closes its handle.
class Event {
public:
    explicit Event(HANDLE handle);
    Event(const Event&) = delete;
    Event& operator=(const Event&) = delete;
    ~Event();

    /// False if the handle was not valid.
    bool set() const;

private:
    intptr_t copy_ = -1;
};

/// QueryPerformanceCounter; on Linux, the nanoseconds of the monotonic clock.
uint64_t performanceCounter();

} // namespace dmlref::d3d12::host
