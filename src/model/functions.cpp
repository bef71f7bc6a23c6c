#include "model/functions.h"

namespace dmlref::model {
namespace {

/// Direct3D's absolute error of sin and cos, and the range in which it promises that.
constexpr double sineError = 0.0008;
constexpr double sineRange = 100 * std::numbers::pi;

/// Beyond that range, x is multiplied by a rounded 1 / (2 pi), and the product may be truncated.
constexpr double reductionEpsilons = 1.5;

/// Absolute. The usual 1 - P(t) * exp(-x^2) has its own 1.5e-7, and adds up an exp, a reciprocal and five steps of P.
constexpr double erfEpsilons = 16;

double epsilons(double count, const Estimate& x) {
    return count * x.format().epsilon;
}

bool isNarrow(const Estimate& x) {
    return x.arithmetic->hasNarrowSteps();
}

double expError(const Estimate& x) {
    return std::isfinite(x.value) ? model::expError(x.reach(), *x.arithmetic) : 0;
}

double approximateTanhError(const Estimate& x) {
    return x.arithmetic->allows(Allowance::ApproximateTanh) ? approximationError : 0;
}

Estimate wave(double (*function)(double), const Estimate& x) {
    const double y = function(x.value);
    if (!std::isfinite(x.value) || !x.error.isBounded()) {
        return {y, x.error, x.arithmetic};
    }
    const double ofReduction = isNarrow(x) || x.reach() > sineRange ? epsilons(reductionEpsilons * x.reach(), x) : 0;
    const double own = std::max(sineError, epsilons(8, x)); // WGSL's 2^-7 in float16
    return {y, Error::upTo(std::min(x.limit() + ofReduction, 1 + std::abs(y)) + own), x.arithmetic};
}

/// WGSL's figure.
double arctangentError(const Estimate& x) {
    return epsilons(isNarrow(x) ? 5 : 4096, x);
}

/// WGSL allows the worse of an absolute error and that of atan2 on x and sqrt(1 - x^2).
Estimate inverseWave(double (*function)(double), const Estimate& x) {
    const Estimate y = approximate(function, x, epsilons(2, x), std::max(6.81e-5, epsilons(4, x)));
    if (!(std::abs(x.value) <= 1)) {
        return y;
    }
    const Estimate other = sqrtOfNonNegative(1 - x * x);
    const double ofFormula =
        x.limit() + other.limit() * std::abs(x.value) + (arctangentError(x) + epsilons(5, x)) * std::abs(y.value);
    return y.withError(eitherOf(y.error, Error::upTo(ofFormula)));
}

} // namespace

Estimate abs(const Estimate& x) {
    return std::signbit(x.value) ? -x : x;
}

Estimate sqrt(const Estimate& x) {
    return approximate([](double v) { return std::sqrt(v); }, x, epsilons(1, x));
}

Estimate rsqrt(const Estimate& x) {
    return approximate([](double v) { return 1 / std::sqrt(v); }, x, reciprocalError(*x.arithmetic));
}

Estimate sqrtOfNonNegative(const Estimate& x) {
    return approximate([](double v) { return v < 0 ? 0 : std::sqrt(v); }, x, epsilons(1, x));
}

Estimate exp(const Estimate& x) {
    // Nothing can come of an argument this far down, even if it overflowed on its way.
    if (x.value + x.limit() < -1000) {
        return {0, {}, x.arithmetic};
    }
    return approximate([](double v) { return std::exp(v); }, x, expError(x));
}

Estimate log(const Estimate& x) {
    const bool isNearOne = x.value + x.limit() >= 0.5 && x.value - x.limit() <= 2;
    return approximate([](double v) { return std::log(v); }, x, epsilons(instructionEpsilons + 1, x),
                       isNearOne ? epsilons(isNarrow(x) ? 8 : instructionEpsilons, x) : 0);
}

Estimate pow(const Estimate& base, const Estimate& exponent) {
    const double value = std::pow(base.value, exponent.value);
    const bool isUndocumented = !std::isfinite(base.value) || !std::isfinite(exponent.value) ||
                                (base.value == 0 && exponent.value <= 0) || (base.value < 0 && exponent.limit() > 0);
    // A base that may be 0 has no logarithm, but a positive power of it is still small.
    if (!isUndocumented && !base.isExact() && base.reach() <= 2 * base.limit() && exponent.value > exponent.limit()) {
        const Estimate largest = pow(Estimate{base.reach(), {}, base.arithmetic}, exponent);
        const bool takesEitherSign = exponent.value == std::trunc(exponent.value);
        return {value, Error::upTo(takesEitherSign ? 2 * largest.reach() : INFINITY), base.arithmetic};
    }
    const Estimate size = exp(exponent * log(abs(base)));
    if (isUndocumented || !size.error.isBounded()) {
        return {value, Error::unbounded(), base.arithmetic};
    }
    return {value, std::isfinite(value) ? size.error : Error{}, base.arithmetic};
}

Estimate sin(const Estimate& x) {
    return wave(std::sin, x);
}

Estimate cos(const Estimate& x) {
    return wave(std::cos, x);
}

Estimate asin(const Estimate& x) {
    return inverseWave(std::asin, x);
}

Estimate acos(const Estimate& x) {
    return inverseWave(std::acos, x);
}

Estimate atan(const Estimate& x) {
    return approximate([](double v) { return std::atan(v); }, x, arctangentError(x));
}

Estimate atan2(const Estimate& y, const Estimate& x) {
    const double angle = std::atan2(y.value, x.value);
    const bool restsOnSignOfZero =
        x.value <= 0 && (y.isExact() ? y.value == 0 && std::signbit(y.value) : std::abs(y.value) <= y.limit());
    if (std::isinf(x.value) || std::isinf(y.value) || restsOnSignOfZero) {
        return {angle, Error::unbounded(), x.arithmetic};
    }
    if (std::isnan(angle)) {
        return {angle, {}, x.arithmetic};
    }
    // The quotient may overflow without harm, so only its relative error counts.
    const double fromOperands =
        (y.limit() * x.reach() + x.limit() * y.reach()) / std::pow(std::hypot(x.value, y.value), 2);
    const double own = (arctangentError(x) + epsilons(5, x)) * std::abs(angle) + x.format().smallestNormal;
    return {angle, Error::upTo(fromOperands + own), x.arithmetic};
}

/// WGSL allows the worse of an absolute error and that of sinh / cosh. Those may not overflow here: past the argument
/// at which they would, the result is 1.
Estimate tanh(const Estimate& x) {
    const bool usesFormula = x.reach() < std::log(x.format().largest);
    const double ofFormula = usesFormula ? 2 * expError(x) + reciprocalError(*x.arithmetic) + epsilons(2, x) : 0;
    return approximate([](double v) { return std::tanh(v); }, x, approximateTanhError(x),
                       std::max({tanhError, ofFormula, epsilons(instructionEpsilons, x)}));
}

Estimate erf(const Estimate& x) {
    return approximate([](double v) { return std::erf(v); }, x, 0, epsilons(erfEpsilons, x));
}

Estimate sigmoid(const Estimate& x) {
    const auto function = [](double v) { return 1 / (1 + std::exp(-v)); };
    const Estimate y = approximate(function, x, 0);
    if (!std::isfinite(y.value)) {
        return y;
    }
    // The exp counts by its share of the sum.
    const double share = std::min(1 - y.value + y.limit(), 1.0);
    const double byExp = (share * expError(x) + reciprocalError(*x.arithmetic) + epsilons(0.5, x)) * y.reach();
    // (1 + tanh(x / 2)) / 2, with a tanh as good as the other instructions.
    const double byTanh = (epsilons(instructionEpsilons + 0.5, x) + approximateTanhError(x)) / 2;
    return y.plus(eitherOf(Error::rounding(byExp), Error::upTo(byTanh)));
}

Estimate softplus(const Estimate& x) {
    const auto function = [](double v) { return std::max(v, 0.0) + std::log1p(std::exp(-std::abs(v))); };
    // The error of the formula as written, but not its overflow. The exp's relative error becomes an absolute one.
    return approximate(function, x, epsilons(instructionEpsilons + 3, x),
                       model::expError(0, *x.arithmetic) + epsilons(instructionEpsilons + 1, x));
}

Estimate floor(const Estimate& x) {
    return stepwise([](double v) { return std::floor(v); }, x);
}

Estimate ceil(const Estimate& x) {
    return stepwise([](double v) { return std::ceil(v); }, x);
}

Estimate trunc(const Estimate& x) {
    return stepwise([](double v) { return std::trunc(v); }, x);
}

} // namespace dmlref::model
