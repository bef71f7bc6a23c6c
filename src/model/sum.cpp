#include "model/sum.h"

namespace dmlref::model {
namespace {

/// A bridge passes this many times sqrt(V) once in 10^13 orders.
constexpr double strayingPeak = 4;

/// With narrow steps, a few additions may be single operations that truncate: those of a tree, or of a short sum.
constexpr double truncatedSteps = 16;

/// Float8 matrix units add at least this many products at once.
constexpr double float8Block = 16;

/// The spacing of the accumulator's numbers at this size, if the terms are scaled first or after, whichever is coarser.
double gridAt(double size, const NumberFormat& format, double scale) {
    return std::max(format.ulp(size), scale == 0 ? 0 : format.ulp(size * scale) / std::abs(scale));
}

/// The most that the repeated terms can lose: each is off by no more than its distance from the coarsest grid.
double lossOfRepeats(const Terms& terms, const NumberFormat& format, double scale) {
    const Repeats& repeats = terms.orders.repeats;
    const double anyValues = format.unit() * std::sqrt(repeats.terms * terms.orders.partialSquares);
    if (!terms.hasKnownSize || terms.inherited.worst > 0 || scale == 0) {
        return anyValues;
    }
    double largest = 0;
    for (const double factor : {1.0, std::abs(scale)}) {
        const double grid = format.ulp(terms.orders.peak * factor * (1 + terms.count * format.unit())) / factor;
        double loss = 0;
        for (const double value : repeats.values) {
            loss += std::abs(std::remainder(value, grid)) + (factor == 1 ? 0 : 2 * format.epsilon * std::abs(value));
        }
        largest = std::max(largest, loss * repeats.terms / static_cast<double>(repeats.values.size()));
    }
    return std::min(anyValues, largest);
}

/// The error of the additions themselves.
Error ofAdding(const Terms& terms, const NumberFormat& format, const Arithmetic& arithmetic, double straying,
               double scale) {
    const double additions = terms.count - 1;
    const double roundings = std::min(additions, terms.roundings);
    const double sumSquared = terms.sum * terms.sum;
    const double inRandomOrder = roundings * (sumSquared / 3 + strayingShare * straying) + 0.75 * sumSquared;
    const double inOwnOrders = std::min(terms.orders.partialSquares, roundings * terms.orders.peak * terms.orders.peak);
    const double partialSquares = std::max(inRandomOrder, inOwnOrders);

    const double unit = format.unit();
    const double oneSided = (terms.magnitude + std::abs(terms.sum)) / 2;
    // No partial sum exceeds the terms of one sign together, so none is rounded on a coarser grid than that total.
    const double coarsest = terms.hasKnownSize
                                ? gridAt(oneSided * (1 + additions * unit) + terms.inherited.worst, format, scale)
                                : INFINITY;
    const double byChance =
        std::min(unit * std::sqrt(partialSquares / 3), coarsest * std::sqrt(std::max(roundings, 1.0) / 12));
    // Where the serial orders err beyond chance, errors drift: a large sum absorbs small terms, say. Other orders can
    // meet the drift of both directions.
    Error error{.worst = additions * unit * oneSided * (1 + additions * unit),
                .systematic = std::max(2 * terms.orders.serialError - byChance, 0.0),
                .deviation = byChance * std::sqrt(1 + terms.orders.repeats.others)};

    const bool isFloat8Unit = format.epsilon != arithmetic.accumulator.epsilon;
    const bool isMatrixUnit = terms.areProducts && arithmetic.hasMatrixUnits && format.epsilon == float32.epsilon;
    double truncations = 0;
    if (isMatrixUnit || arithmetic.allows(Allowance::Truncation)) {
        truncations = additions;
    } else if (isFloat8Unit) {
        // Each product is cut toward zero by itself, so those of opposite signs cancel; the sum is cut once a block.
        const double imbalance = std::max(terms.orders.imbalance, std::abs(terms.sum) / terms.magnitude);
        truncations = additions * std::min(imbalance + 1 / float8Block, 1.0) + 1;
        error.deviation *= 2;
    } else if (arithmetic.hasNarrowSteps() && format.epsilon >= arithmetic.steps.epsilon) {
        truncations = std::min(additions, truncatedSteps);
    }
    if (truncations == 0 && terms.orders.repeats.others > 0) {
        // Where few values repeat, it is less to take each of their roundings at its worst.
        const Error atWorst{error.worst, std::max(lossOfRepeats(terms, format, scale), error.systematic), byChance};
        error = atWorst.limit() < error.limit() ? atWorst : error;
    } else if (truncations > 0) {
        error.worst *= 2;
        error.systematic += truncations * unit * std::sqrt(partialSquares / std::max(roundings, 1.0));
    }
    return error;
}

/// That of an average run, once for each, and that of joining them.
Error ofAddingInRuns(const Terms& terms, const Arithmetic& arithmetic, double straying, double scale) {
    const double runs = terms.count / float8Run;
    Terms run = terms;
    run.count = float8Run;
    run.sum = std::sqrt(terms.sum * terms.sum / runs / runs + straying / runs);
    run.magnitude = terms.magnitude / std::sqrt(runs);
    run.orders.partialSquares = terms.orders.squaresInRuns / runs;
    run.orders.peak = 2 * terms.orders.peak;
    run.orders.serialError = 0;
    run.orders.imbalance = std::max(terms.orders.imbalance, std::abs(terms.sum) / terms.magnitude);
    const Error each = ofAdding(run, arithmetic.productAccumulator, arithmetic, straying / runs, scale);
    const Error ofJoining = Error::upTo(runs * arithmetic.accumulator.epsilon * terms.magnitude);
    return Error{each.worst * runs, each.systematic * runs, each.deviation * std::sqrt(runs)} + ofJoining;
}

/// Terms and partial sums below `lost` may vanish.
Error ofUnderflow(const Terms& terms, double lost) {
    const double most = std::min(terms.count * lost, terms.magnitude);
    const double imbalance = std::max(terms.orders.imbalance, std::abs(terms.sum) / terms.magnitude);
    return {.worst = 2 * most,
            .systematic = most * imbalance,
            .deviation = std::min(lost * std::sqrt(terms.count * (1 + terms.orders.repeats.others)), most)};
}

/// The parts of a split sum are no larger than its partial sums.
Error ofStoringParts(const Terms& terms, const NumberFormat& format) {
    const double squares = std::max({terms.squares, terms.sum * terms.sum, terms.orders.peak * terms.orders.peak});
    return {.worst = format.epsilon * terms.magnitude + terms.count * format.smallestSubnormal(),
            .systematic = format.epsilon * std::abs(terms.sum) + format.smallestSubnormal(),
            .deviation = format.epsilon * std::sqrt(squares / 3)};
}

} // namespace

double grainOf(double x) {
    const auto bits = std::bit_cast<std::uint64_t>(std::abs(x));
    return x == 0 ? INFINITY : std::abs(x) - (bits << 12 == 0 ? 0 : std::bit_cast<double>(bits & (bits - 1)));
}

void Terms::add(double term) {
    count += term != 0 ? 1 : 0;
    sum += term;
    squares += term * term;
    magnitude += std::abs(term);
    grain = std::min(grain, grainOf(term));
}

Error Terms::ofRoundingEach(double times, double relative) const {
    return {.worst = times * relative * magnitude,
            .deviation = relative * std::sqrt(times * squares * (1 + orders.repeats.others) / 3),
            .proportional = times * relative * std::abs(sum)};
}

[[gnu::flatten]] Estimate Terms::total(const Arithmetic& arithmetic, double scale) const {
    const Estimate exact{sum, inherited, &arithmetic};
    if (!std::isfinite(sum) || !inherited.isBounded()) {
        return {sum * scale, inherited.isBounded() ? Error{} : Error::unbounded(), &arithmetic};
    }
    if (magnitude == 0) {
        return exact * scale;
    }
    const NumberFormat& format = areProducts ? arithmetic.productAccumulator : arithmetic.accumulator;
    const NumberFormat& narrowest = areProducts ? arithmetic.narrowestInProducts : arithmetic.narrowestInSums;
    const double oneSided = (magnitude + std::abs(sum)) / 2;
    const double straying = std::max(squares - sum * sum / count, 0.0);
    const double peak = std::max(std::min(oneSided, std::abs(sum) + strayingPeak * std::sqrt(straying)), orders.peak);
    if (!(peak * std::max(std::abs(scale), 1.0) <= narrowest.largest * (1 + narrowest.unit()))) {
        return {sum * scale, Error::unbounded(), &arithmetic};
    }
    const bool isExactInEveryOrder = exact.isExact() && isPowerOfTwo(scale) && oneSided * narrowest.unit() <= grain &&
                                     grain * std::min(std::abs(scale), 1.0) >= narrowest.smallestNormal;
    if (isExactInEveryOrder) {
        return exact * scale;
    }
    const double termRoundings = (areProducts ? 1 : 0) + (isPowerOfTwo(scale) ? 0 : 1);
    const double stepError = arithmetic.steps.unit() * (arithmetic.truncatesSteps() ? 2 : 1);
    const double lost = arithmetic.underflow(narrowest) / (scale == 0 ? 1 : std::min(std::abs(scale), 1.0));
    Error error = ofRoundingEach(termRoundings, stepError);
    if (areProducts && arithmetic.joinsRuns && count > float8Run) {
        error = independently(error, ofAddingInRuns(*this, arithmetic, straying, scale));
    } else if (count > 1) {
        error = independently(error, ofAdding(*this, format, arithmetic, straying, scale));
    }
    if (lost * count > 0x1p-30 * error.worst) {
        error = independently(error, ofUnderflow(*this, lost));
    }
    if (arithmetic.partials) {
        error = independently(error, ofStoringParts(*this, *arithmetic.partials));
    }
    const Estimate result = exact.withError(independently(inherited, error));
    const Estimate operand = arithmetic.steps.epsilon > format.epsilon ? narrowed(result, arithmetic.steps) : result;
    return scale == 1 ? operand : operand * scale;
}

void InheritedErrors::add(const Estimate& term) {
    worst_ += term.limit();
    upward_ += term.error.systematic;
    outward_ += std::copysign(term.error.bias(), term.value);
    variance_ += term.error.variance();
}

Error InheritedErrors::total(double repeats) const {
    return {worst_, std::max(upward_, std::abs(outward_)), std::sqrt(variance_ * (1 + repeats))};
}

Estimate Sum::total(double scale) const {
    Terms terms{.hasKnownSize = hasKnownSize_};
    for (const double value : values_) {
        terms.add(value);
    }
    if (std::isfinite(terms.squares) && terms.count > 1) {
        // No partial sum is smaller than this all along, so the count is not too low.
        const double grid = arithmetic_.accumulator.unit() * std::max(std::abs(terms.sum), std::sqrt(terms.squares));
        const double perSquare = 3 / (grid * grid);
        terms.roundings = 0;
        for (const double value : values_) {
            terms.roundings += std::min(1.0, value * value * perSquare);
        }
        if (depth_ == Depth::Orders) {
            terms.orders = studyOrders(values_, arithmetic_.accumulator, strides_);
        }
    }
    terms.inherited = inherited_.total(terms.orders.repeats.others);
    return terms.total(arithmetic_, scale);
}

Estimate Sum::dividedBy(double divisor) const {
    const Estimate quotient = total(1 / divisor);
    const bool divides = !isPowerOfTwo(divisor) && std::isfinite(quotient.value);
    return divides ? quotient.plus(Error::rounding(reciprocalError(arithmetic_) * quotient.reach())) : quotient;
}

void forEachPrefixSum(std::span<const Estimate> terms, FunctionRef<void(Index, const Estimate&)> prefix) {
    if (terms.empty()) {
        return;
    }
    const Arithmetic& arithmetic = *terms.front().arithmetic;
    std::vector<double> values(terms.size());
    std::transform(terms.begin(), terms.end(), values.begin(), [](const Estimate& term) { return term.value; });
    Terms sofar;
    InheritedErrors inherited;
    SerialSum forward(arithmetic.accumulator);
    double partials = 0;
    double lowest = 0;
    double highest = 0;
    double repeats = 0;
    for (std::size_t n = 1; n <= terms.size(); ++n) {
        const auto count = static_cast<double>(n);
        if (std::has_single_bit(n)) {
            // No prefix has more pairs of repeats than a longer one.
            const std::span<const double> longer = std::span(values).first(std::min(2 * n, values.size()));
            Terms ahead;
            std::for_each(longer.begin(), longer.end(), [&](double value) { ahead.add(value); });
            const double grid = arithmetic.accumulator.ulp(std::abs(ahead.sum) + std::sqrt(ahead.squares));
            repeats = 2 * repeatsAmong(longer, grid).others;
        }
        sofar.add(values[n - 1]);
        inherited.add(terms[n - 1]);
        forward.add(values[n - 1]);
        partials += forward.exact;
        lowest = std::min(lowest, forward.exact);
        highest = std::max(highest, forward.exact);
        const double backward = (count + 1) * sofar.sum * sofar.sum - 2 * sofar.sum * partials + forward.partialSquares;
        sofar.orders = {.partialSquares = std::max(forward.partialSquares, backward),
                        .peak = highest - lowest,
                        .serialError = forward.largestError,
                        .repeats = {std::min(repeats, count - 1), count}};
        sofar.inherited = inherited.total(sofar.orders.repeats.others);
        prefix(static_cast<Index>(n), sofar.total(arithmetic));
    }
}

Error worstCaseOfSum(Index steps, double magnitude, const Arithmetic& arithmetic) {
    const NumberFormat format = coarserOf(arithmetic.steps, arithmetic.accumulator);
    if (!(magnitude <= format.largest)) {
        return Error::unbounded();
    }
    const double each =
        (arithmetic.truncatesSteps() ? 2 : 1) * format.unit() * magnitude + arithmetic.underflow(format);
    return magnitude == 0 ? Error{} : Error::upTo(static_cast<double>(steps) * each);
}

} // namespace dmlref::model
