#include "oracle/model/sum.h"

#include <utility>

namespace dmlref::oracle {
namespace {

/// The roundings of a term before it is added: its product, and a scale factor.
constexpr double roundingsPerTerm = 2;

/// Terms within one step of the accumulator's grid round alike, so a run of m of them has the variance of m^2 others.
/// Terms below the grid are left to the drift, and terms of a sum that needs no rounding have nothing to repeat.
double repetitionOf(std::span<const double> sorted, double grid, bool isExact) {
    double squares = 0;
    for (std::size_t first = 0, end = 0; first < sorted.size(); first = end) {
        while (end < sorted.size() && sorted[end] - sorted[first] <= grid / 2) {
            ++end;
        }
        const auto run = static_cast<double>(end - first);
        squares += isExact || std::abs(sorted[first]) < grid / 2 ? run : run * run;
    }
    return squares / static_cast<double>(sorted.size());
}

/// x, to the nearest multiple of a power of two that is not far below it.
double onGrid(double x, double grid) {
    const double shift = 0x1.8p52 * grid;
    return (x + shift) - shift;
}

} // namespace

double leastDeviationOfSum(Index count, const Format& format) {
    // Partial sums of sorted terms grow at least evenly up to (|sum| + magnitude) / 2.
    return format.unit() * std::sqrt(static_cast<double>(count - 1)) / 6;
}

double leastReachOfSum(Index count) {
    return std::clamp(std::sqrt(static_cast<double>(count - 1)), 1.0, deviationsAllowed);
}

Error worstCaseOfSum(Index count, double magnitude, const Format& format) {
    if (!(magnitude <= format.largest)) {
        return Error::unbounded();
    }
    const double steps = static_cast<double>(count) + roundingsPerTerm;
    return magnitude == 0 ? Error{} : Error::upTo(steps * (format.unit() * magnitude + underflow(format)));
}

void Sum::add(double term) {
    terms_.push_back(term);
    if (arithmetic_.operands == &float16) {
        inherited_ += given(term, arithmetic_).error;
    }
}

void Sum::add(const Estimate& term) {
    terms_.push_back(term.value);
    inherited_ += term.error;
}

void Sum::addProduct(double a, double b, double scale) {
    const double term = a * b * scale;
    terms_.push_back(term);
    hasProducts_ = true;
    if (const Format* cut = arithmetic_.operands; cut != nullptr && std::isfinite(term)) {
        const double loss = (cut->ulp(a) * std::abs(b) + cut->ulp(b) * std::abs(a)) * std::abs(scale);
        cutTotal_ += std::max(std::abs(a), std::abs(b)) > cut->largest ? INFINITY : loss;
        cutSquares_ += loss * loss;
    }
    if (std::isfinite(term) && std::abs(a * b) > arithmetic_.steps->largest) {
        inherited_ = Error::unbounded();
    }
}

/// While a partial sum stays between two powers of two, each term is in effect rounded to that range's grid. Those
/// errors are known, and need not cancel: think of small terms that a large one absorbs. This adds up their largest run
/// on each grid that is coarse enough to matter, unless it is a run that chance explains: the deviation covers those.
double Sum::drift(double grid) const {
    double total = 0;
    for (std::size_t fineness = 1; fineness * fineness <= terms_.size(); fineness *= 2, grid /= 2) {
        double running = 0;
        double lowest = 0;
        double highest = 0;
        for (const double term : terms_) {
            running += onGrid(term, grid) - term;
            lowest = std::min(lowest, running);
            highest = std::max(highest, running);
        }
        const double byChance = grid * std::sqrt(static_cast<double>(terms_.size())) / 2;
        total += std::clamp(2 * (highest - lowest - byChance), 0.0, highest - lowest);
    }
    return total;
}

/// In any order of summation, the m-th smallest partial sum has at most m + 1 terms, so it is at most the total of the
/// m + 1 largest terms of one sign.
Error Sum::roundingError(double positive, double negative) {
    const Format& format = *arithmetic_.steps;
    const double largestPartial = std::max(positive, negative);
    if (isCoarse_) {
        return Error::upTo(static_cast<double>(terms_.size() - 1) * format.unit() * largestPartial);
    }
    const double grid = format.ulp(largestPartial);
    const double drifted = drift(grid);
    std::sort(terms_.begin(), terms_.end(), [](double a, double b) { return a < b; });
    // Float16 values that lie on the grid add up exactly. Other values may have been scaled first.
    const auto isOnGrid = [grid](double term) { return onGrid(term, grid) == term; };
    const bool isExact =
        !hasProducts_ && arithmetic_.stored == &float16 && std::all_of(terms_.begin(), terms_.end(), isOnGrid);
    repetition_ = repetitionOf(terms_, grid, isExact);

    // An addition is off by no more than its smaller operand, so terms below the grid make up only part of one.
    double roundings = 0;
    for (const double term : terms_) {
        roundings += std::min(std::abs(term) * (2 / grid), 1.0);
    }

    double low = std::max(-terms_.front(), 0.0);
    double high = std::max(terms_.back(), 0.0);
    double partials = 0;
    double squares = 0;
    for (std::size_t m = 1; m < terms_.size(); ++m) {
        low += std::max(-terms_[m], 0.0);
        high += std::max(terms_[terms_.size() - 1 - m], 0.0);
        const double partial = std::max(low, high);
        partials += partial;
        squares += static_cast<double>(terms_.size() - 1 - m) < roundings ? partial * partial : 0;
    }
    const double worst = format.unit() * partials;
    const double least = leastDeviationOfSum(std::ssize(terms_), format) * 2 * largestPartial;
    return {worst, std::min(drifted, worst), std::max(least, format.unit() * std::sqrt(repetition_ * squares / 3))};
}

Estimate Sum::total() {
    const Format& format = *arithmetic_.steps;
    double positive = 0;
    double negative = 0;
    double special = 0;
    for (const double term : terms_) {
        (!std::isfinite(term) ? special : term > 0 ? positive : negative) += term;
    }
    negative = -negative;
    Estimate sum{positive - negative + special, std::exchange(inherited_, {}), &format};
    repetition_ = 1;

    if (std::max(positive, negative) > format.largest || !sum.error.isBounded() || cutTotal_ == INFINITY) {
        sum.error = Error::unbounded();
    } else if (special != 0) {
        sum.error = {};
    } else if (positive + negative > 0) {
        Error rounding = roundingError(positive, negative);
        if (hasProducts_ && arithmetic_.truncatesSums()) {
            // Twice the worst case, and a loss on average: matrix units truncate once for a few terms together.
            rounding += Error{rounding.worst, rounding.worst / 2, 0};
        }
        if (cutTotal_ > 0) {
            // Truncation shrinks every term, and so the sum, by up to an epsilon for each operand.
            const double shrinkage = 2 * arithmetic_.operands->epsilon * std::abs(sum.value);
            rounding += isCoarse_ ? Error::upTo(cutTotal_)
                                  : Error{cutTotal_, shrinkage, std::sqrt(repetition_ * cutSquares_ / 3)};
        }
        // Earlier errors enlarge the partial sums, which shows in float16.
        const auto count = static_cast<double>(terms_.size());
        rounding.worst *= 1 + count * format.unit();
        const double ofTerms = roundingsPerTerm * (format.unit() * (positive + negative) + count * underflow(format));
        sum.error += rounding + Error::upTo(ofTerms);
    }
    terms_.clear();
    hasProducts_ = false;
    cutTotal_ = cutSquares_ = 0;
    return sum;
}

Estimate Sum::totalOf(std::span<const double> terms) {
    for (const double term : terms) {
        add(term);
    }
    return total();
}

} // namespace dmlref::oracle
