// A dispatch of a compiled graph as one case. `bound` has one address per port of the program.
#pragma once

#include "format/case.h"
#include "runtime/program.h"

namespace dmlref::runtime {

/// Before the dispatch: the graph, with names that a file can hold, and all that it reads.
void addGraphTo(format::Case& captured, const Program& program, std::span<std::byte* const> bound);

/// After it: the outputs, as expected values.
void addOutputsTo(format::Case& captured, const Program& program, std::span<std::byte* const> bound);

} // namespace dmlref::runtime
