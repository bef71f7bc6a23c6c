// A number that carries its error. A formula written with it defines an operator and bounds it:
//
//     const Estimate x = given(value, arithmetic);
//     const Estimate y = x / (1 + abs(x));    // y.error covers an addition and a division
#pragma once

#include "core/function_ref.h"
#include "model/arithmetic.h"
#include "model/error.h"

namespace dmlref::model {

/// An infinity or a NaN follows IEEE 754 exactly: its error is zero, or else unbounded.
struct Estimate {
    /// What the formula gives without rounding.
    double value;
    Error error;
    /// What operations on it compute in. A constant has none, and is converted to that of the other operand.
    const Arithmetic* arithmetic = nullptr;

    Estimate(double constant = 0) : value(constant) {}
    Estimate(double exact, const Error& withError, const Arithmetic* in)
        : value(exact), error(withError), arithmetic(in) {}

    const NumberFormat& format() const { return arithmetic->steps; }
    double limit() const { return error.limit(); }
    /// The largest magnitude that a backend can hold here.
    double reach() const { return std::abs(value) + limit(); }
    bool isExact() const { return error.worst == 0; }

    Estimate withError(const Error& other) const { return {value, other, arithmetic}; }
    Estimate plus(const Error& more) const { return withError(error + more); }
    Estimate unbounded() const { return withError(Error::unbounded()); }
    /// For a value that many elements use, such as a mean.
    Estimate shared() const { return withError(error.shared()); }
    /// Where a backend may use another formula for the same value.
    Estimate orAs(const Estimate& other) const { return withError(eitherOf(error, other.error)); }
};

inline bool isPowerOfTwo(double x) {
    return std::isnormal(x) && std::bit_cast<std::uint64_t>(x) << 12 == 0;
}

/// Whether a value, or what a backend holds in its place, can be too large for the format.
bool mayOverflow(const Estimate& x, const NumberFormat& format);

/// The error of storing x in `format`, to nearest or toward zero, overflow aside.
Error conversionError(const Estimate& x, const NumberFormat& format);

/// An input element, converted for arithmetic. In a graph it comes with the error of the nodes before.
Estimate given(double value, const Arithmetic& arithmetic, const Error& error = {});

/// x after it may have been stored in a narrow format.
Estimate narrowed(const Estimate& x, const NumberFormat& format);
/// The same, between two stages of an operator.
Estimate narrowed(const Estimate& x);

inline Estimate operator-(const Estimate& x) {
    return {-x.value, x.error, x.arithmetic};
}
Estimate operator+(const Estimate& left, const Estimate& right);
Estimate operator-(const Estimate& left, const Estimate& right);
Estimate operator*(const Estimate& left, const Estimate& right);
Estimate operator/(const Estimate& left, const Estimate& right);

/// a / b, where a divisor that is a power of two only changes the exponent.
Estimate scaledDown(const Estimate& a, const Estimate& b);

/// DirectML does not say what these make of a NaN, so they are then unbounded.
Estimate max(Estimate a, Estimate b);
Estimate min(const Estimate& a, const Estimate& b);

/// x > threshold ? then : otherwise. Either is legal where the errors leave the comparison open.
Estimate ifAbove(Estimate x, Estimate threshold, const Estimate& then, const Estimate& otherwise);

using RealFunction = FunctionRef<double(double)>;

/// A continuous function of x, whose own error at a result y is at most absolute + relative * |y|.
Estimate approximate(RealFunction function, const Estimate& argument, double relative, double absolute = 0);

/// A function with jumps, such as floor, that is itself exact.
Estimate stepwise(RealFunction function, const Estimate& x);

/// The relative error of Direct3D's rcp, rsq, exp2 and log2, in epsilons: 2^-21 for float32.
inline constexpr double instructionEpsilons = 4;

/// The relative error of a function that is declared approximate: that of PTX's tanh.approx.
inline constexpr double approximationError = 0x1p-11;

/// The relative error of a reciprocal, or of a reciprocal square root.
double reciprocalError(const Arithmetic& arithmetic);

} // namespace dmlref::model
