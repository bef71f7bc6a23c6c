// Rounding to whole numbers that is the same with every C library.
#pragma once

#include <cmath>
#include <concepts>

namespace dmlref {

/// What std::round is meant to be: mingw's takes the number just below a half to 1.
template <std::floating_point T>
T roundHalfAway(T value) {
    const T whole = std::trunc(value);
    return std::abs(value - whole) >= T{0.5} ? whole + std::copysign(T{1}, value) : whole;
}

} // namespace dmlref
