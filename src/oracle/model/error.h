#pragma once

#include <algorithm>
#include <cmath>
#include <numbers>

namespace dmlref::oracle {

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

    /// Any error of at most `size`.
    static constexpr Error upTo(double size) { return {size, size, 0}; }
    /// An error spread evenly between -size and size.
    static constexpr Error uniform(double size) { return {size, 0, size * std::numbers::inv_sqrt3}; }
    static constexpr Error unbounded() { return upTo(INFINITY); }

    bool isBounded() const { return worst < INFINITY; }
    double limit() const {
        return isBounded() ? std::min(worst, systematic + deviationsAllowed * deviation) : INFINITY;
    }

    /// Deviations add in full, which holds however the two errors are correlated.
    Error& operator+=(const Error& other) {
        worst += other.worst;
        systematic += other.systematic;
        deviation += other.deviation;
        return *this;
    }
};

inline Error operator+(Error a, const Error& b) {
    return a += b;
}

inline Error operator*(const Error& error, double factor) {
    const double size = std::abs(factor);
    return error.worst == 0 ? error : Error{error.worst * size, error.systematic * size, error.deviation * size};
}

/// Covers a backend that makes one error or the other.
inline Error eitherOf(const Error& a, const Error& b) {
    if (!a.isBounded() || !b.isBounded()) {
        return Error::unbounded();
    }
    return {std::max(a.worst, b.worst), std::max(a.systematic, b.systematic), std::max(a.deviation, b.deviation)};
}

} // namespace dmlref::oracle
