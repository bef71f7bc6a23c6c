// A number that carries its error. Writing a GPU's formula with it bounds that formula:
//
//     const Estimate x = given(value, arithmetic);
//     const Estimate y = x / (1 + abs(x));    // y.error covers an addition and a division
#pragma once

#include "core/function_ref.h"
#include "oracle/model/error.h"
#include "oracle/model/format.h"

namespace dmlref::oracle {

/// An infinity or a NaN follows IEEE 754 exactly: its error is zero, or else unbounded.
struct Estimate {
    /// What the formula gives without rounding.
    double value;
    Error error;
    /// What operations on it round to. A constant has none, and is converted to that of the other operand.
    const Format* format = nullptr;

    Estimate(double constant = 0) : value(constant) {}
    Estimate(double exact, const Error& withError, const Format* in) : value(exact), error(withError), format(in) {}

    double limit() const { return error.limit(); }
    /// The largest magnitude that a backend can hold here.
    double reach() const { return std::abs(value) + limit(); }
    Estimate plus(const Error& more) const { return {value, error + more, format}; }
    Estimate unbounded() const { return plus(Error::unbounded()); }
};

/// An input element, converted for arithmetic.
Estimate given(double value, const Arithmetic& arithmetic);

/// The error of rounding x to `format` in either direction, overflow aside.
Error conversionError(const Estimate& x, const Format& format);

/// x after it may have been stored in the tensors' own type, between two stages of an operator.
Estimate narrowed(const Estimate& x, const Arithmetic& arithmetic);

Estimate operator-(Estimate x);
Estimate operator+(Estimate a, Estimate b);
Estimate operator-(const Estimate& a, const Estimate& b);
Estimate operator*(Estimate a, Estimate b);
Estimate operator/(Estimate a, Estimate b);

/// DirectML does not say what these make of a NaN, so they are then unbounded.
Estimate max(Estimate a, Estimate b);
Estimate min(const Estimate& a, const Estimate& b);

/// x > threshold ? then : otherwise. Either is legal where the errors leave the comparison open.
Estimate ifAbove(Estimate x, Estimate threshold, const Estimate& then, const Estimate& otherwise);

using RealFunction = FunctionRef<double(double)>;

/// A continuous function of x, whose own error at a result y is at most absolute + relative * |y|.
Estimate approximate(RealFunction function, Estimate x, double relative, double absolute = 0);

/// A function with jumps, such as floor, that is itself exact.
Estimate stepwise(RealFunction function, const Estimate& x);

} // namespace dmlref::oracle
