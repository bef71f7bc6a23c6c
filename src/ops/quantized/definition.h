#pragma once

#include "ops/definition.h"

namespace dmlref::ops {

inline constexpr const char* nearTies =
    "Exact, except that either side is legal where float arithmetic can reach a tie. A tie that is exact, as with a "
    "scale that is a power of two, must go to the even side.";

/// Sets an element that is clamp(round(steps) + zeroPoint): either side of a tie that the error of `steps` reaches.
void setQuantized(Limits& output, Index i, const Estimate& steps, const Estimate& zeroPoint);

/// An element of a scale, zero point or bias that has one element, or one for each position of some axis; 0 if absent.
Estimate parameterAt(const std::optional<Tensor>& parameter, Index position, const Bounding& on);

} // namespace dmlref::ops
