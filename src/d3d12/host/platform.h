// What the host device needs of the operating system.
#pragma once

#include "com/platform.h"

#include <cstddef>
#include <memory>

namespace dmlref::d3d12::host {

/// Zeroed bytes at a multiple of 256. Large blocks take no memory until they are touched.
std::shared_ptr<std::byte> allocateZeroed(uint64_t size);

/// Sets a Win32 event; on Linux the handle is an eventfd, as under WSL. False if the handle is not valid.
bool setEvent(HANDLE event);

/// QueryPerformanceCounter; on Linux, the nanoseconds of the monotonic clock.
uint64_t performanceCounter();

} // namespace dmlref::d3d12::host
