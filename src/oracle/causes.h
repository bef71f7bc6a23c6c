#pragma once

#include "oracle/comparison.h"

namespace dmlref::oracle {

/// What the wrong values of an output, and their places, suggest. `initial` is as in OutputBuffer.
std::vector<std::string> likelyCauses(const Comparison& check, const TensorVerdict& verdict, Bytes initial);

} // namespace dmlref::oracle
