// Traces that one shortcut leaves in a result, and that a bug does not. Each is absent where it could not be told.
#pragma once

#include "oracle/comparison.h"
#include "oracle/graph_limits.h"

namespace dmlref::oracle {

/// Whether the errors follow the change that rounding or truncating the inputs to `format` makes in the true values.
std::optional<bool> showsCutOperands(const GraphLimits& limits, std::size_t graphOutput, const Comparison& output,
                                     const NumberFormat& format);

/// Whether the sums that a result gives away have no more bits than `format`.
std::optional<bool> showsShortSums(const GraphLimits& limits, const Comparison& output, const NumberFormat& format);

/// Whether the error of a scan of that format grows in steps no larger than its roundings. A lost term makes it jump.
std::optional<bool> showsShortScan(const GraphLimits& limits, const Comparison& output, const NumberFormat& format);

} // namespace dmlref::oracle
