// The operations that run for every element are flattened, which keeps their numbers in registers.
#include "model/estimate.h"

namespace dmlref::model {
namespace {

Error conversionError(const Estimate& x, const NumberFormat& format, bool flushes) {
    const double size = std::abs(x.value);
    if (!std::isfinite(size)) {
        return {};
    }
    const bool mayFlush = flushes && size - x.limit() < format.smallestNormal;
    const Error flush = Error::rounding(mayFlush ? std::min(x.reach(), format.smallestNormal) : 0);
    const bool isHeld = x.isExact() && format.rounded(size) == size;
    return isHeld ? flush : flush + Error::narrowing(format.ulp(x.reach()));
}

/// x as an operand. A value that may have overflowed on its way here can lead to anything.
Estimate prepared(Estimate x, const Arithmetic* arithmetic) {
    if (arithmetic == nullptr) {
        return x;
    }
    if (x.arithmetic == nullptr) {
        x = {x.value, x.error + conversionError(x, arithmetic->steps, arithmetic->hasNarrowSteps()), arithmetic};
    }
    return mayOverflow(x, arithmetic->steps) ? x.unbounded() : x;
}

Estimate preparedFor(const Estimate& x, const Estimate& other) {
    return prepared(x, x.arithmetic != nullptr ? x.arithmetic : other.arithmetic);
}

/// Settles the error of a special value, and adds that of underflow to a tiny one.
Estimate finished(Estimate x) {
    if (!std::isfinite(x.value)) {
        x.error = x.isExact() ? Error{} : Error::unbounded();
    } else if (x.arithmetic != nullptr && std::abs(x.value) - x.limit() < x.format().smallestNormal && x.reach() > 0) {
        const bool flushes = x.arithmetic->flushes(x.format());
        const double flushed = flushes ? std::min(std::abs(x.value), x.format().smallestNormal) : 0;
        x.error += Error::rounding(flushed + (x.isExact() ? 0 : x.format().smallestSubnormal()));
    }
    return x;
}

/// The result of an addition or a multiplication, which does not round when the exact result fits.
Estimate rounded(Estimate x) {
    if (x.arithmetic != nullptr && !(x.isExact() && x.format().rounded(x.value) == x.value)) {
        x.error += Error::rounding(x.format().ulp(x.reach()) * (x.arithmetic->truncatesSteps() ? 1 : 0.5));
    }
    return finished(x);
}

bool mayBeZero(const Estimate& x) {
    return x.limit() > 0 && x.limit() >= std::abs(x.value);
}

/// An operation with an infinity, a NaN or a divisor of 0 has one result, unless an operand is in doubt.
Estimate special(double value, const Estimate& a, const Estimate& b, bool signsMatter) {
    const bool isOpen = !a.error.isBounded() || !b.error.isBounded() || (signsMatter && (mayBeZero(a) || mayBeZero(b)));
    return {value, isOpen ? Error::unbounded() : Error{}, a.arithmetic};
}

/// The most that a function changes while its argument stays within its limit; infinite if it leaves its domain.
double largestChange(RealFunction function, const Estimate& x, double y) {
    double change = 0;
    for (const double end : {x.value - x.limit(), x.value + x.limit()}) {
        const double there = function(end);
        if (there != y && !(std::isnan(there) && std::isnan(y))) {
            change = std::isnan(there - y) ? INFINITY : std::max(change, std::abs(there - y));
        }
    }
    return x.error.isBounded() ? change : INFINITY;
}

} // namespace

bool mayOverflow(const Estimate& x, const NumberFormat& format) {
    // Masks are often the lowest finite number, which stays that when a score is added, although it then has an error.
    const double size = std::abs(x.value);
    return size + x.error.worst > format.largest && std::isfinite(size) &&
           (!std::isfinite(format.rounded(size)) || x.reach() > format.largest * (1 + 4 * format.epsilon));
}

Error conversionError(const Estimate& x, const NumberFormat& format) {
    return conversionError(x, format, x.arithmetic != nullptr && x.arithmetic->flushes(format));
}

[[gnu::flatten]] Estimate given(double value, const Arithmetic& arithmetic, const Error& error) {
    // What an earlier node hands on is a float32 at the widest.
    const bool isHeld = error.worst != 0 || arithmetic.steps.rounded(value) == value;
    return isHeld && !arithmetic.hasNarrowSteps() ? Estimate{value, error, &arithmetic}
                                                  : prepared({value, error, nullptr}, &arithmetic);
}

[[gnu::flatten]] Estimate narrowed(const Estimate& x, const NumberFormat& format) {
    return mayOverflow(x, format) ? x.unbounded() : x.withError(independently(x.error, conversionError(x, format)));
}

Estimate narrowed(const Estimate& x) {
    return x.arithmetic->intermediates ? narrowed(x, *x.arithmetic->intermediates) : x;
}

[[gnu::flatten]] Estimate operator+(const Estimate& left, const Estimate& right) {
    const Estimate a = preparedFor(left, right);
    const Estimate b = preparedFor(right, left);
    const double sum = a.value + b.value;
    if (!std::isfinite(sum)) {
        return special(sum, a, b, false);
    }
    if (b.value == 0 && b.isExact()) {
        return finished({sum, a.error, a.arithmetic});
    }
    return rounded({sum, (a.error + b.error).ofAnySign(), a.arithmetic});
}

[[gnu::flatten]] Estimate operator-(const Estimate& left, const Estimate& right) {
    return left + -right;
}

[[gnu::flatten]] Estimate operator*(const Estimate& left, const Estimate& right) {
    const Estimate a = preparedFor(left, right);
    const Estimate b = preparedFor(right, left);
    const double product = a.value * b.value;
    if (!std::isfinite(product)) {
        return special(product, a, b, true);
    }
    const Estimate result{product, a.error * b.reach() + b.error * a.value, a.arithmetic};
    const auto onlyScales = [](const Estimate& x) { return x.isExact() && isPowerOfTwo(x.value); };
    return onlyScales(a) || onlyScales(b) ? finished(result) : rounded(result);
}

double reciprocalError(const Arithmetic& arithmetic) {
    // WGSL allows a float16 division 2.5 ULP, and x86's rcpps is within 1.5 * 2^-12.
    return std::max((arithmetic.hasNarrowSteps() ? 2 : instructionEpsilons) * arithmetic.steps.epsilon,
                    arithmetic.allows(Allowance::ApproximateDivision) ? approximationError : 0);
}

/// As a reciprocal and a multiplication.
[[gnu::flatten]] Estimate operator/(const Estimate& left, const Estimate& right) {
    const Estimate a = preparedFor(left, right);
    const Estimate b = preparedFor(right, left);
    const double quotient = a.value / b.value;
    if (!std::isfinite(quotient) || std::isinf(b.value)) {
        return special(quotient, a, b, true);
    }
    if (mayBeZero(b)) {
        return {quotient, Error::unbounded(), a.arithmetic};
    }
    Estimate result{quotient, (a.error + b.error * quotient) * (1 / (std::abs(b.value) - b.limit())), a.arithmetic};
    if (a.arithmetic == nullptr || result.reach() == 0) {
        return result;
    }
    const NumberFormat& format = a.format();
    if (std::abs(b.value) * format.largest < 1) {
        return result.unbounded();
    }
    const bool isReciprocalTiny = b.reach() * format.smallestNormal > 1;
    const double lost = isReciprocalTiny ? std::min(result.reach(), a.arithmetic->underflow(format) * a.reach()) : 0;
    return rounded(result.plus(Error::rounding(reciprocalError(*a.arithmetic) * result.reach() + lost)));
}

Estimate scaledDown(const Estimate& a, const Estimate& b) {
    return b.isExact() && isPowerOfTwo(b.value) ? a * (1 / b.value) : a / b;
}

Estimate max(Estimate a, Estimate b) {
    a = preparedFor(a, b);
    b = preparedFor(b, a);
    if (std::isnan(a.value) || std::isnan(b.value)) {
        return {std::fmax(a.value, b.value), Error::unbounded(), a.arithmetic};
    }
    if (a.value < b.value) {
        std::swap(a, b);
    }
    const bool isClear = b.error.isBounded() && b.value + b.limit() <= a.value - a.limit();
    return isClear ? a : a.orAs(b);
}

Estimate min(const Estimate& a, const Estimate& b) {
    return -max(-a, -b);
}

Estimate ifAbove(Estimate x, Estimate threshold, const Estimate& then, const Estimate& otherwise) {
    x = preparedFor(x, threshold);
    threshold = preparedFor(threshold, x);
    Estimate result = x.value > threshold.value ? then : otherwise;
    result.arithmetic = x.arithmetic;
    const double doubt = x.limit() + threshold.limit();
    if (doubt > 0 && !(std::abs(x.value - threshold.value) > doubt)) {
        result.error = eitherOf(then.error, otherwise.error) + Error::upTo(std::abs(then.value - otherwise.value));
    }
    return result;
}

[[gnu::flatten]] Estimate approximate(RealFunction function, const Estimate& argument, double relative,
                                      double absolute) {
    const Estimate x = prepared(argument, argument.arithmetic);
    Estimate y{function(x.value), {}, x.arithmetic};
    if (x.limit() > 0) {
        // The slope of the secant, which unlike the derivative also holds for large errors.
        y.error = x.error.ofAnySign() * (largestChange(function, x, y.value) / x.limit());
    }
    if (std::isfinite(y.value)) {
        y.error += Error::upTo(absolute) + Error::rounding(y.reach() > 0 ? relative * y.reach() : 0);
    }
    return finished(y);
}

Estimate stepwise(RealFunction function, const Estimate& x) {
    const double y = function(x.value);
    return {y, Error::upTo(x.limit() > 0 ? largestChange(function, x, y) : 0), x.arithmetic};
}

} // namespace dmlref::model
