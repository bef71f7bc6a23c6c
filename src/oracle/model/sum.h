// The error of adding terms in any order.
#pragma once

#include "oracle/model/estimate.h"

#include <span>
#include <vector>

namespace dmlref::oracle {

/// Studying terms one by one takes some 100 ns each. Beyond this many in one dispatch, bounds study only a part.
inline constexpr Index termsWorthStudying = Index{1} << 21;

/// The least standard deviation that Sum gives to `count` terms, as a share of the sum's magnitude plus the terms'.
double leastDeviationOfSum(Index count, const Format& format);

/// A result may lie this many of those deviations out, and still be within all that Sum allows.
double leastReachOfSum(Index count);

/// The worst case alone, for a few terms whose magnitudes add up to `magnitude`, each with a rounded weight.
Error worstCaseOfSum(Index count, double magnitude, const Format& format);

/// Collects terms. One object can serve for many sums, one after the other.
class Sum {
public:
    /// When `isCoarse`, it gives the worst case alone, which is much quicker.
    explicit Sum(const Arithmetic& arithmetic, bool isCoarse = false) : arithmetic_(arithmetic), isCoarse_(isCoarse) {}

    /// An input element.
    void add(double term);
    void add(const Estimate& term);
    /// a * b * scale, as a term of a matrix product.
    void addProduct(double a, double b, double scale = 1);

    /// Ends the sum. It covers two roundings of each term, for a product and a scale factor.
    Estimate total();
    Estimate totalOf(std::span<const double> terms);

private:
    Error roundingError(double positive, double negative);
    double drift(double grid) const;

    Arithmetic arithmetic_;
    bool isCoarse_;
    std::vector<double> terms_;
    /// What the terms bring along.
    Error inherited_;
    bool hasProducts_ = false;
    /// Of the errors from cutting operands short.
    double cutTotal_ = 0;
    double cutSquares_ = 0;
    /// How many terms share a term's rounding error, on average.
    double repetition_ = 1;
};

} // namespace dmlref::oracle
