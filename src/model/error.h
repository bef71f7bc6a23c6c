#pragma once

#include <algorithm>
#include <cmath>
#include <numbers>

namespace dmlref::model {

/// One element may lie this many standard deviations out. Rounding errors are bounded, so their sums have lighter tails
/// than a normal distribution, which goes further once in 500 million draws.
inline constexpr double deviationsAllowed = 6;

/// How far a legal computation can be from the exact value.
struct Error {
    /// If every rounding goes the same way. Infinite or NaN when any result is legal.
    double worst = 0;
    /// The part that need not average out.
    double systematic = 0;
    /// The standard deviation of the rest.
    double deviation = 0;
    /// Like `systematic`, but where it does not average out it follows the value's sign, as truncation does. So it
    /// cancels in a sum of terms of both signs.
    double proportional = 0;

    /// Any error of at most `size`.
    static constexpr Error upTo(double size) { return {size, size, 0, 0}; }
    /// A rounding that loses at most `size`.
    static constexpr Error rounding(double size) { return {size, 0, 0, size}; }
    /// Rounding to nearest or toward zero, on a grid of this spacing.
    static constexpr Error narrowing(double ulp) { return {ulp, 0, ulp / 2 * std::numbers::inv_sqrt3, ulp / 2}; }
    /// Rounding to nearest only.
    static constexpr Error toNearest(double ulp) { return {ulp / 2, 0, ulp / 2 * std::numbers::inv_sqrt3, 0}; }
    static constexpr Error unbounded() { return upTo(INFINITY); }

    bool isBounded() const { return worst < INFINITY; }
    double bias() const { return systematic + proportional; }
    double limit() const { return isBounded() ? std::min(worst, bias() + deviationsAllowed * deviation) : INFINITY; }
    /// What it adds to the variance of a sum, in which its bias has a sign of its own.
    double variance() const {
        return std::max(deviation * deviation, proportional * proportional / 3) + systematic * systematic / 3;
    }

    /// For an error that many elements have in common, so that none of it averages out among them.
    Error shared() const { return upTo(limit()); }
    /// For the result of an operation, whose sign says nothing about that of its operand.
    Error ofAnySign() const { return {worst, bias(), deviation, 0}; }

    /// For a narrowing that may be the same for all elements: numbers on one grid, plus one offset, round alike. With a
    /// bias of half the spacing, truncation exceeds it by half the variance.
    Error alike() const { return {worst, bias(), deviation / std::numbers::sqrt2, 0}; }

    /// For roundings that are known to be to nearest.
    Error unbiased() const { return {worst, systematic, deviation, 0}; }

    /// Deviations add in full, which holds however the two errors are correlated.
    Error& operator+=(const Error& other) {
        worst += other.worst;
        systematic += other.systematic;
        deviation += other.deviation;
        proportional += other.proportional;
        return *this;
    }
};

inline Error operator+(Error a, const Error& b) {
    return a += b;
}

inline Error operator*(const Error& error, double factor) {
    const double size = std::abs(factor);
    return error.worst == 0
               ? error
               : Error{error.worst * size, error.systematic * size, error.deviation * size, error.proportional * size};
}

/// The sum of two errors that come from different roundings.
inline Error independently(const Error& a, const Error& b) {
    return {a.worst + b.worst, a.systematic + b.systematic,
            std::sqrt(a.deviation * a.deviation + b.deviation * b.deviation), a.proportional + b.proportional};
}

/// Covers a backend that makes one error or the other.
inline Error eitherOf(const Error& a, const Error& b) {
    if (!a.isBounded() || !b.isBounded()) {
        return Error::unbounded();
    }
    const double systematic = std::max(a.systematic, b.systematic);
    return {std::max(a.worst, b.worst), systematic, std::max(a.deviation, b.deviation),
            std::max(a.bias(), b.bias()) - systematic};
}

} // namespace dmlref::model
