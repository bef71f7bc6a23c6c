// Pages that the program must not touch for now, and what happens if it does.
#pragma once

#include <cstddef>
#include <cstdint>

namespace dmlref::d3d12::host {

uint64_t pageSize();

/// Returns whether the address is in a guarded page. It must then lift the guard, and the access is tried again.
using FaultHandler = bool (*)(const std::byte* address) noexcept;

/// Other faults go to the handler that the process had. `first` and `size` are multiples of the page size.
void guardPages(std::byte* first, uint64_t size, FaultHandler handler);
void unguardPages(std::byte* first, uint64_t size);

} // namespace dmlref::d3d12::host
