#pragma once

#include "oracle/comparison.h"
#include "oracle/graph_limits.h"

namespace dmlref::oracle {

/// The likely cause for a lone GEMM whose errors follow the same few terms in all sums, as when a tail is skipped or a
/// tile is stale. No rounding does that. Empty for anything else.
std::string termsBehind(const Problem& problem, const Comparison& output);

} // namespace dmlref::oracle
