// Every quantized operator gives the results of double in both precisions: that holds all their integer sums exactly.
#pragma once

#include "simd/lanes.h"

#include <optional>

namespace dmlref::ops {

class Registry;
void addIntegerProductOperators(Registry& registry);

/// round(x / scale) + zeroPoint, with halves to even. Storing it clamps it to the output's range, which also hides that
/// a quotient beyond 2^51 is rounded coarsely.
inline double quantized(double x, double scale, double zeroPoint) {
    constexpr double rounder = 0x1.8p52;
    return x / scale + rounder - rounder + zeroPoint;
}

inline void quantize(simd::Block<double> values, double scale, double zeroPoint) {
    simd::transform([=](double x) { return quantized(x, scale, zeroPoint); }, values);
}

/// An optional zero point or bias, or else a single 0.
Tensor orZero(const std::optional<Tensor>& parameter);

/// The one element of a parameter.
double valueOf(const std::optional<Tensor>& parameter);

void requireOneElement(const std::optional<Tensor>& parameter);

} // namespace dmlref::ops
