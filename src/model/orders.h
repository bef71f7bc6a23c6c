// What the order of a sum's terms does to it. A kernel chooses an order from their positions, never from their values.
#pragma once

#include "core/number_format.h"

#include <span>
#include <vector>

namespace dmlref::model {

/// Terms of the same value have the same rounding errors.
struct Repeats {
    /// How many other terms have a term's value, on average.
    double others = 0;
    /// How many terms have such another.
    double terms = 0;
    /// Those of them that were drawn, each of which stands for `terms` / `values.size()`.
    std::vector<double> values = {};
};

/// All zeros for terms that have not been studied.
struct Orders {
    /// The sum of the squares of all partial sums, in the order where that is largest.
    double partialSquares = 0;
    /// The largest partial sum.
    double peak = 0;
    /// The largest error along the way when the terms are added forward, backward, and in the worst lanes.
    double serialError = 0;
    Repeats repeats;
    /// How far one sign outnumbers the other, from 0 to 1.
    double imbalance = 0;
    /// The same as the first, where the sum starts again after each run. Set only for arithmetic that does so.
    double squaresInRuns = 0;
};

/// Tries the orders forward and backward, and lanes whose stride is a power of two, 3, 9 or one of `strides`. Trees,
/// blocks and split sums have smaller partial sums than these. The terms must be finite.
Orders studyOrders(std::span<const double> terms, const NumberFormat& accumulator, const Dims& strides);

/// Orders::squaresInRuns
double partialSquaresInRuns(std::span<const double> terms, Index run);

/// Values less than `grid` apart may round alike.
Repeats repeatsAmong(std::span<const double> values, double grid);

/// Adds terms as a serial kernel does, but without overflow, beside their exact sum.
class SerialSum {
public:
    explicit SerialSum(const NumberFormat& accumulator) : splitter_(accumulator.epsilon * 0x1p52 + 1) {}

    void add(double term) {
        exact += term;
        partialSquares += exact * exact;
        peak = std::max(peak, std::abs(exact));
        // Veltkamp's splitting keeps the leading bits.
        const double unrounded = rounded_ + term;
        const double spread = unrounded * splitter_;
        rounded_ = spread - (spread - unrounded);
        largestError = std::max(largestError, std::abs(rounded_ - exact));
    }

    double exact = 0;
    double partialSquares = 0;
    double peak = 0;
    double largestError = 0;

private:
    double splitter_;
    double rounded_ = 0;
};

} // namespace dmlref::model
