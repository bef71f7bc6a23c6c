// Single functions, with Direct3D's accuracy where it states one and WGSL's or a common formula's elsewhere.
#pragma once

#include "oracle/model/estimate.h"

namespace dmlref::oracle {

/// The relative error of Direct3D's exp2, log2 and rsqrt, in epsilons: 2^-21 for float32.
inline constexpr double instructionEpsilons = 4;

/// Absolute. The usual 1 - P(t) * exp(-x^2) has its own 1.5e-7, and adds up an exp, a reciprocal and five steps of P.
inline constexpr double erfEpsilons = 16;

/// Absolute, from WGSL.
inline constexpr double tanhError = 1e-5;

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

} // namespace dmlref::oracle
