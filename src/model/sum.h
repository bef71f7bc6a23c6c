// The error of adding terms in any order that a kernel can choose without looking at them. docs/error-bounds.md has
// the derivation.
#pragma once

#include "model/estimate.h"
#include "model/orders.h"

#include <vector>

namespace dmlref::model {

/// How closely sums are studied. Each depth only ever adds to a limit, so what passes at one passes in full. Floors are
/// lower bounds that cost next to nothing; few definitions have them.
enum class Depth { Floors, Moments, Orders };

/// In a random order, as with atomics, partial sums stray from their straight line as a Brownian bridge does: their
/// mean square is V / 6, where V is the terms' sum of squares about their mean. Some orders stray much further, and it
/// takes 4.8 times that mean for six deviations to be as rare as they are for a normal distribution.
inline constexpr double strayingShare = 4.8 / 6;

/// The largest power of two of which x is a whole multiple; infinite for 0.
double grainOf(double x);

/// What is known of the terms of one sum.
struct Terms {
    /// Of those that are not 0.
    double count = 0;
    double sum = 0;
    double squares = 0;
    /// At least the sum of their magnitudes.
    double magnitude = 0;
    /// All are multiples of this.
    double grain = INFINITY;
    /// How many additions round in full: one whose term is below the accumulator's grid loses no more than that term.
    double roundings = INFINITY;
    /// Whether they are the products of a matrix product.
    bool areProducts = false;
    /// Whether a backend has these very values, apart from the scale. In a softmax it may have any multiple of them.
    bool hasKnownSize = false;
    /// What they bring along, added up.
    Error inherited;
    Orders orders;

    void add(double term);

    /// The error of rounding every term `times` more, each time by at most `relative` of it.
    Error ofRoundingEach(double times, double relative) const;

    /// scale * sum. A backend may apply the scale to each term instead.
    Estimate total(const Arithmetic& arithmetic, double scale = 1) const;
};

/// No more than the limit that Terms::total gives `count` or more products that round, in units of their accumulator.
/// An addend may count in `sum` without counting in `squares`.
inline double floorOfAdding(double count, double sum, double squares) {
    const double partialSquares = std::max(count - 2, 0.0) * (sum * sum / 3 + strayingShare * squares);
    const double worst = std::max(count - 1, 0.0) * (std::sqrt(count * squares) + std::abs(sum)) / 2;
    return std::min(worst, deviationsAllowed * std::sqrt(partialSquares / 3));
}

/// Adds up errors that come from different roundings. Their biases may all go up, or all go outward.
class InheritedErrors {
public:
    void add(const Estimate& term);
    Error total(double repeats) const;

private:
    double worst_ = 0;
    double upward_ = 0;
    double outward_ = 0;
    double variance_ = 0;
};

/// Collects terms, in the order of their positions.
class Sum {
public:
    /// `strides` are those of the axes that the terms lie along.
    Sum(const Arithmetic& arithmetic, Depth depth, const Dims& strides = {})
        : arithmetic_(arithmetic), depth_(depth), strides_(strides) {}

    void add(const Estimate& term) {
        values_.push_back(term.value);
        if (!term.isExact()) {
            inherited_.add(term);
        }
    }

    /// For terms that a backend may hold as any multiple of these.
    void leaveSizeOpen() { hasKnownSize_ = false; }

    Estimate total(double scale = 1) const;
    /// total / divisor, by a division or by the rounded reciprocal.
    Estimate dividedBy(double divisor) const;

private:
    const Arithmetic& arithmetic_;
    Depth depth_;
    Dims strides_;
    bool hasKnownSize_ = true;
    std::vector<double> values_;
    InheritedErrors inherited_;
};

/// Calls `prefix(n, sum)` with the sum of the first n terms, for each n from 1 on, in linear time. A scan adds only
/// neighbouring terms, serially, in blocks or in a tree.
void forEachPrefixSum(std::span<const Estimate> terms, FunctionRef<void(Index, const Estimate&)> prefix);

/// The worst case alone, for a few terms whose magnitudes add up to `magnitude`.
Error worstCaseOfSum(Index steps, double magnitude, const Arithmetic& arithmetic);

} // namespace dmlref::model
