#include "oracle/model/estimate.h"

namespace dmlref::oracle {
namespace {

/// WGSL's figure. It covers Direct3D's reciprocal followed by a multiplication.
constexpr double divisionUlps = 2.5;

/// Makes x an operand in `format`. A value that may have overflowed on its way here can lead to anything.
void prepare(Estimate& x, const Format* format) {
    if (format == nullptr) {
        return;
    }
    if (x.format == nullptr) {
        x = {x.value, x.error + conversionError(x, *format), format};
    }
    if (std::isfinite(x.value) && x.reach() > format->largest) {
        x.error = Error::unbounded();
    }
}

void prepare(Estimate& a, Estimate& b) {
    const Format* format = a.format != nullptr ? a.format : b.format;
    prepare(a, format);
    prepare(b, format);
}

/// Settles the error of a special value, and adds that of underflow to a tiny one.
Estimate finished(Estimate x) {
    if (!std::isfinite(x.value)) {
        x.error = x.error.worst == 0 ? Error{} : Error::unbounded();
    } else if (x.format != nullptr && x.reach() > 0 && std::abs(x.value) - x.limit() < x.format->smallestNormal) {
        const double flushed = flushes(*x.format) ? std::min(std::abs(x.value), x.format->smallestNormal) : 0;
        x.error += Error::upTo(flushed + (x.error.worst > 0 ? x.format->ulp(0) : 0));
    }
    return x;
}

/// The result of an operation that rounds within `ulps`, and not at all when the exact result fits.
Estimate rounded(Estimate x, double ulps) {
    const bool isExact = x.format == nullptr || (x.error.worst == 0 && x.format->holds(x.value));
    return finished(isExact ? x : x.plus(Error::upTo(ulps * x.format->ulp(x.reach()))));
}

bool mayBeZero(const Estimate& x) {
    return x.limit() > 0 && x.limit() >= std::abs(x.value);
}

/// An operation with an infinity, a NaN or a divisor of 0 has one result, unless an operand is in doubt.
Estimate special(double value, const Estimate& a, const Estimate& b, bool signsMatter) {
    const bool isOpen = !a.error.isBounded() || !b.error.isBounded() || (signsMatter && (mayBeZero(a) || mayBeZero(b)));
    return {value, isOpen ? Error::unbounded() : Error{}, a.format};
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

Error conversionError(const Estimate& x, const Format& format) {
    const bool isExact = !std::isfinite(x.value) || (x.error.worst == 0 && format.holds(x.value));
    return isExact ? Error{} : Error::upTo(format.ulp(x.reach()));
}

Estimate given(double value, const Arithmetic& arithmetic) {
    Estimate x(value);
    prepare(x, arithmetic.steps);
    return x;
}

Estimate narrowed(const Estimate& x, const Arithmetic& arithmetic) {
    if (!arithmetic.narrows() || !std::isfinite(x.value)) {
        return x;
    }
    return x.reach() > float16.largest ? x.unbounded() : x.plus(conversionError(x, float16));
}

Estimate operator-(Estimate x) {
    x.value = -x.value;
    return x;
}

Estimate operator+(Estimate a, Estimate b) {
    prepare(a, b);
    const double sum = a.value + b.value;
    if (!std::isfinite(sum)) {
        return special(sum, a, b, false);
    }
    return rounded({sum, a.error + b.error, a.format}, 0.5);
}

Estimate operator-(const Estimate& a, const Estimate& b) {
    return a + -b;
}

Estimate operator*(Estimate a, Estimate b) {
    prepare(a, b);
    const double product = a.value * b.value;
    if (!std::isfinite(product)) {
        return special(product, a, b, true);
    }
    return rounded({product, a.error * b.reach() + b.error * a.value, a.format}, 0.5);
}

Estimate operator/(Estimate a, Estimate b) {
    prepare(a, b);
    const double quotient = a.value / b.value;
    if (!std::isfinite(quotient) || std::isinf(b.value)) {
        return special(quotient, a, b, true);
    }
    const Format& format = a.format != nullptr ? *a.format : float64;
    const bool reciprocalIsLost =
        std::abs(b.value) * format.largest < 1 || (flushes(format) && b.reach() * format.smallestNormal > 1);
    if (mayBeZero(b) || reciprocalIsLost) {
        return {quotient, Error::unbounded(), a.format};
    }
    Estimate result{quotient, (a.error + b.error * quotient) * (1 / (std::abs(b.value) - b.limit())), a.format};
    if (result.reach() > 0) {
        const double subnormalReciprocal = b.reach() * format.smallestNormal > 1 ? format.ulp(0) * a.reach() : 0;
        result.error += Error::upTo(divisionUlps * format.ulp(result.reach()) + subnormalReciprocal);
    }
    return finished(result);
}

Estimate max(Estimate a, Estimate b) {
    prepare(a, b);
    if (std::isnan(a.value) || std::isnan(b.value)) {
        return {std::fmax(a.value, b.value), Error::unbounded(), a.format};
    }
    if (a.value < b.value) {
        std::swap(a, b);
    }
    const bool isClear = b.error.isBounded() && b.value + b.limit() <= a.value - a.limit();
    return isClear ? a : Estimate{a.value, eitherOf(a.error, b.error), a.format};
}

Estimate min(const Estimate& a, const Estimate& b) {
    return -max(-a, -b);
}

Estimate ifAbove(Estimate x, Estimate threshold, const Estimate& then, const Estimate& otherwise) {
    prepare(x, threshold);
    Estimate result = x.value > threshold.value ? then : otherwise;
    result.format = x.format;
    const double doubt = x.limit() + threshold.limit();
    if (doubt > 0 && !(std::abs(x.value - threshold.value) > doubt)) {
        result.error = eitherOf(then.error, otherwise.error) + Error::upTo(std::abs(then.value - otherwise.value));
    }
    return result;
}

Estimate approximate(RealFunction function, Estimate x, double relative, double absolute) {
    prepare(x, x.format);
    Estimate y{function(x.value), {}, x.format};
    if (x.limit() > 0) {
        // The slope of the secant, which unlike the derivative also holds for large errors.
        y.error = x.error * (largestChange(function, x, y.value) / x.limit());
    }
    if (std::isfinite(y.value)) {
        y.error += Error::upTo(absolute + (y.reach() > 0 ? relative * y.reach() : 0));
    }
    return finished(y);
}

Estimate stepwise(RealFunction function, const Estimate& x) {
    const double y = function(x.value);
    return {y, Error::upTo(x.limit() > 0 ? largestChange(function, x, y) : 0), x.format};
}

} // namespace dmlref::oracle
