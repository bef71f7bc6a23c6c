// Single functions, with Direct3D's accuracy where it states one and WGSL's or a common formula's elsewhere.
#pragma once

#include "model/estimate.h"

namespace dmlref::model {

/// Absolute, from WGSL.
inline constexpr double tanhError = 1e-5;

/// The relative error of exp at an argument of this magnitude. It is computed as exp2(x * log2(e)), so the product's
/// error, which grows with x, becomes a relative one.
inline double expError(double magnitude, const Arithmetic& arithmetic) {
    return (instructionEpsilons + 2 * magnitude) * arithmetic.steps.epsilon +
           (arithmetic.allows(Allowance::ApproximateExp) ? approximationError : 0);
}

Estimate abs(const Estimate& x);
Estimate sqrt(const Estimate& x);
Estimate rsqrt(const Estimate& x);
/// For a sum of squares or the like, which no rounding can make negative.
Estimate sqrtOfNonNegative(const Estimate& x);

Estimate exp(const Estimate& x);
Estimate log(const Estimate& x);
Estimate pow(const Estimate& base, const Estimate& exponent);

Estimate sin(const Estimate& x);
Estimate cos(const Estimate& x);
Estimate asin(const Estimate& x);
Estimate acos(const Estimate& x);
Estimate atan(const Estimate& x);
Estimate atan2(const Estimate& y, const Estimate& x);

Estimate tanh(const Estimate& x);
Estimate erf(const Estimate& x);
/// 1 / (1 + exp(-x))
Estimate sigmoid(const Estimate& x);
/// log(1 + exp(x))
Estimate softplus(const Estimate& x);

Estimate floor(const Estimate& x);
Estimate ceil(const Estimate& x);
Estimate trunc(const Estimate& x);

} // namespace dmlref::model
