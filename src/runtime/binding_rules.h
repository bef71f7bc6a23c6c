// The rules for buffer ranges. Each function throws InvalidArgument, which names the port and the resource.
#pragma once

#include "core/function_ref.h"
#include "interop/work.h"
#include "runtime/port.h"

#include <DirectML.h>

namespace dmlref::runtime {

/// The binding's size, alignment and heap. Only an initializer's input may lie in an upload heap.
void requireFit(const Port& port, const DML_BUFFER_BINDING& binding, const interop::Buffer& buffer, bool allowsUpload);

// The rest take one range per port.

void requireAllBound(std::span<const Port> ports, std::span<const interop::Range> ranges);

/// What is written shares no byte with anything, but for an input that starts there too and `mayShare`.
void requireNoOverlap(std::span<const Port> ports, std::span<const interop::Range> ranges,
                      FunctionRef<bool(std::size_t inputPort, std::size_t outputPort)> mayShare);

/// No resource holds both an input and an output.
void requireSeparateResources(std::span<const Port> ports, std::span<const interop::Range> ranges);

} // namespace dmlref::runtime
