// PADDING and DIAGONAL_MATRIX take their value as a FLOAT, whatever the type of the tensor.
#pragma once

#include "core/element.h"

#include <cmath>

namespace dmlref::ops {

/// False when `type` is an integer that cannot hold the truncated value. We saturate; DirectML does not say.
inline bool convertsInRange(float value, DataType type) {
    const double whole = std::trunc(value);
    return isFloat(type) ||
           (whole >= static_cast<double>(lowestOf(type)) && whole < static_cast<double>(highestOf(type)) + 1);
}

} // namespace dmlref::ops
