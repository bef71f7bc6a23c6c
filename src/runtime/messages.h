#pragma once

#include <dmlref/messages.h>

namespace dmlref::runtime {

void setMessageHandler(DmlrefMessageHandler handler, void* context);

/// To the program's handler, or else to stderr. Allocates nothing, so it can report a lack of memory.
void deliver(const char* where, const char* message) noexcept;

} // namespace dmlref::runtime
