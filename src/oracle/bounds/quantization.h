#pragma once

#include "oracle/output_check.h"

namespace dmlref::oracle {

/// Bounds an element that is clamp(round(steps) + zeroPoint): either side of a tie that the error of `steps` reaches.
void boundQuantized(OutputCheck& output, Index i, const Estimate& steps, const Estimate& zeroPoint);

} // namespace dmlref::oracle
