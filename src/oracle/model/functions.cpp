#include "oracle/model/functions.h"

namespace dmlref::oracle {
namespace {

/// Direct3D's absolute error of sin and cos, and the range in which it promises that.
constexpr double sineError = 0.0008;
constexpr double sineRange = 100 * std::numbers::pi;

double epsilons(double count, const Estimate& x) {
    return count * x.format->epsilon;
}

bool isHalf(const Estimate& x) {
    return x.format == &float16;
}

/// As exp2(x * log2(e)): the product's error, which grows with x, becomes a relative one.
double expError(const Estimate& x) {
    return std::isfinite(x.value) ? epsilons(instructionEpsilons + 2 * x.reach(), x) : 0;
}

Estimate wave(double (*function)(double), const Estimate& x) {
    const double y = function(x.value);
    if (!std::isfinite(x.value) || !x.error.isBounded()) {
        return {y, x.error, x.format};
    }
    const double anywhere = 1 + std::abs(y);
    const double near = x.limit() + std::max(sineError, isHalf(x) ? 0x1p-7 + epsilons(x.reach(), x) : 0);
    return {y, Error::upTo(x.reach() <= sineRange ? std::min(near, anywhere) : anywhere), x.format};
}

// WGSL's figures.
double arcsineError(const Estimate& x) {
    return isHalf(x) ? 3.9e-3 : 6.8e-5;
}
double arctangentError(const Estimate& x) {
    return epsilons(isHalf(x) ? 5 : 4096, x);
}

} // namespace

Estimate abs(const Estimate& x) {
    return std::signbit(x.value) ? -x : x;
}

Estimate sqrt(const Estimate& x) {
    return approximate([](double v) { return std::sqrt(v); }, x, epsilons(1, x));
}

Estimate rsqrt(const Estimate& x) {
    return approximate([](double v) { return 1 / std::sqrt(v); }, x, epsilons(instructionEpsilons, x));
}

Estimate sqrtOfNonNegative(const Estimate& x) {
    return approximate([](double v) { return v < 0 ? 0 : std::sqrt(v); }, x, epsilons(1, x));
}

Estimate exp(const Estimate& x) {
    return approximate([](double v) { return std::exp(v); }, x, expError(x));
}

Estimate log(const Estimate& x) {
    const bool isNearOne = x.value + x.limit() >= 0.5 && x.value - x.limit() <= 2;
    return approximate([](double v) { return std::log(v); }, x, epsilons(instructionEpsilons + 1, x),
                       isNearOne ? epsilons(instructionEpsilons, x) : 0);
}

Estimate pow(const Estimate& base, const Estimate& exponent) {
    const double value = std::pow(base.value, exponent.value);
    const bool isUndocumented = !std::isfinite(base.value) || !std::isfinite(exponent.value) ||
                                (base.value == 0 && exponent.value <= 0) || (base.value < 0 && exponent.limit() > 0);
    const Estimate size = exp(exponent * log(abs(base)));
    if (isUndocumented || !size.error.isBounded()) {
        return {value, Error::unbounded(), base.format};
    }
    return {value, std::isfinite(value) ? size.error : Error{}, base.format};
}

Estimate sin(const Estimate& x) {
    return wave(std::sin, x);
}

Estimate cos(const Estimate& x) {
    return wave(std::cos, x);
}

Estimate asin(const Estimate& x) {
    return approximate([](double v) { return std::asin(v); }, x, epsilons(2, x), arcsineError(x));
}

Estimate acos(const Estimate& x) {
    return approximate([](double v) { return std::acos(v); }, x, epsilons(2, x), arcsineError(x));
}

Estimate atan(const Estimate& x) {
    return approximate([](double v) { return std::atan(v); }, x, arctangentError(x));
}

Estimate atan2(const Estimate& y, const Estimate& x) {
    const double angle = std::atan2(y.value, x.value);
    const bool restsOnSignOfZero = y.value == 0 && std::signbit(y.value) && x.value <= 0;
    if (std::isinf(x.value) || std::isinf(y.value) || restsOnSignOfZero) {
        return {angle, Error::unbounded(), x.format};
    }
    if (std::isnan(angle)) {
        return {angle, {}, x.format};
    }
    // The quotient may overflow without harm, so only its relative error counts.
    const double fromOperands =
        (y.limit() * x.reach() + x.limit() * y.reach()) / std::pow(std::hypot(x.value, y.value), 2);
    const double own = (arctangentError(x) + epsilons(3, x)) * std::abs(angle) + x.format->smallestNormal;
    return {angle, Error::upTo(fromOperands + own), x.format};
}

Estimate tanh(const Estimate& x) {
    return approximate([](double v) { return std::tanh(v); }, x, 0,
                       std::max(tanhError, epsilons(instructionEpsilons, x)));
}

Estimate erf(const Estimate& x) {
    return approximate([](double v) { return std::erf(v); }, x, 0, epsilons(erfEpsilons, x));
}

Estimate sigmoid(const Estimate& x) {
    const auto function = [](double v) { return 1 / (1 + std::exp(-v)); };
    // The exp counts by its share of the sum. Where it overflows, or the reciprocal underflows, the result is 0.
    const double share = function(x.limit() - x.value);
    const bool mayVanish = function(x.value - x.limit()) < x.format->smallestNormal;
    return approximate(function, x, share * expError(x) + epsilons(3, x), mayVanish ? x.format->smallestNormal : 0);
}

Estimate softplus(const Estimate& x) {
    const auto function = [](double v) { return std::max(v, 0.0) + std::log1p(std::exp(-std::abs(v))); };
    // The error of the formula as written, but not its overflow. The exp's relative error becomes an absolute one.
    return approximate(function, x, epsilons(instructionEpsilons + 3, x), epsilons(2 * instructionEpsilons + 1, x));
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

} // namespace dmlref::oracle
