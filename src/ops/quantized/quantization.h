// Every quantized operator computes in double in both precisions: that holds all their integer sums exactly.
#pragma once

#include "simd/block.h"

#include <optional>

namespace dmlref::ops {

class Registry;
void addIntegerProductOperators(Registry& registry);

/// x = round(x / scale) + zeroPoint, with halves to even. Storing it clamps it to the output's range.
inline void quantize(simd::Block<double> x, simd::Operand<double> scale, simd::Operand<double> zeroPoint) {
    x /= scale;
    simd::apply(simd::Unary::RoundToEven, x);
    x += zeroPoint;
}

/// x = (x - zeroPoint) * scale
inline void dequantize(simd::Block<double> x, simd::Operand<double> scale, simd::Operand<double> zeroPoint) {
    x -= zeroPoint;
    x *= scale;
}

/// An optional zero point or bias, or else a single 0.
Tensor orZero(const std::optional<Tensor>& parameter);

/// The one element of a parameter.
double valueOf(const std::optional<Tensor>& parameter);

void requireOneElement(const std::optional<Tensor>& parameter);

} // namespace dmlref::ops
