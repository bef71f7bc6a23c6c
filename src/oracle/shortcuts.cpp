#include "oracle/shortcuts.h"

#include "oracle/doubt.h"
#include "oracle/statistics.h"
#include "oracle/traces.h"

namespace dmlref::oracle {
namespace {

using enum model::Allowance;
using model::Allowances;

/// What the errors of a result look like under the limits of some declaration.
struct Pattern {
    /// The median error, as a share of its limit.
    double typical;
    /// The largest share over the median one. It is 5 or so for rounding errors, 1 where all elements have one error in
    /// common, and far more where a fault touches only some.
    double unevenness;
    /// From -1, when all elements are too near 0, to 1, when all are too far. 0 when too few are independent to tell.
    double outward;
    std::size_t elements;
    /// Whether all errors come from the sums of a few rows.
    bool hasFewRows;

    bool within(double least, double most) const { return typical >= least && typical <= most; }
    bool isScattered() const { return unevenness >= 1.5 && unevenness <= 14 && std::abs(outward) < 0.9; }
};

// A limit holds for the worst order and six deviations, so real errors take a small share of it. These shares are those
// of real and of emulated kernels. They decide which shortcut is named, never whether a result passes.

/// Operands are rounded to nearest, or all truncated.
bool likeCutOperands(const Pattern& pattern) {
    return pattern.outward <= -0.5 ? pattern.within(0.04, 0.34) && pattern.unevenness <= 5
                                   : pattern.within(0.01, 0.06) && pattern.isScattered() && pattern.unevenness >= 3;
}

/// A kernel that works on one long row adds it in parallel, and so stays far below the limit of a serial sum. The
/// row's elements then share one error. A lone number shows no such pattern: a lost term would look the same.
bool likeNarrowAccumulator(const Pattern& pattern) {
    return pattern.unevenness < 1.5 ? pattern.elements > 1 && pattern.within(0.0008, 0.004)
                                    : pattern.within(0.001, 0.07) && pattern.isScattered() && !pattern.hasFewRows;
}

bool likeSerialSum(const Pattern& pattern) {
    return pattern.within(0.01, 0.07) && pattern.isScattered() && pattern.unevenness >= 3.5 && pattern.unevenness <= 9;
}

bool likeFewRoundings(const Pattern& pattern) {
    return pattern.within(0.02, 0.6) && pattern.isScattered();
}

/// A wrong epsilon or count moves all rows alike, where a cancellation leaves each its own error.
bool likeCancellation(const Pattern& pattern) {
    return pattern.typical >= 0.003 && pattern.isScattered();
}

bool likeTruncation(const Pattern& pattern) {
    return pattern.typical >= 0.02 && pattern.unevenness <= 14 && pattern.outward < -0.3;
}

/// The error of a transform depends on the place in the tile, and that of a weight on the slope.
bool likeMixing(const Pattern& pattern) {
    return pattern.typical >= 0.0002 && pattern.unevenness <= 200;
}

/// Hardware is often far better than it promises.
bool likeApproximation(const Pattern& pattern) {
    return pattern.typical >= 0.0005 && pattern.unevenness <= 25;
}

bool likeCoarseFunction(const Pattern& pattern) {
    return pattern.typical >= 0.02 && pattern.unevenness <= 14;
}

/// The limit is the very difference between two formulas.
bool likeOtherFormula(const Pattern& pattern) {
    return pattern.typical >= 0.25;
}

struct Shortcut {
    bool applies;
    Allowances allowances;
    bool (*fits)(const Pattern&);
};

/// What backends are known to do. Of one kind the narrower comes first, and otherwise the more common. `factor` is what
/// all elements of some output are off by, if they agree on one.
std::vector<Shortcut> shortcutsFor(const GraphLimits& limits, std::optional<double> factor) {
    // Rounding leaves each element an error of its own. Cutting can shrink them all alike.
    const bool mayRound = !factor;
    const bool mayCut = !factor || *factor < 1;
    const bool cutsProducts = mayCut && limits.multipliesMatrices();
    const bool roundsProducts = mayRound && limits.multipliesMatrices();
    const bool roundsSums = mayRound && limits.sums();
    const bool hasSteps = !limits.sums() || limits.intermediateElements() > 0;
    const bool roundsSteps = mayRound && hasSteps;
    const bool isBfloat16 = contains(limits.types(), DataType::Bfloat16);
    const bool isFloat32 = contains(limits.types(), DataType::Float32);
    const bool hasFloat8 = (limits.types() & typeSet({DataType::Float8E4m3fn, DataType::Float8E5m2})) != 0;
    const auto method = [&](bool applies, model::Allowance allowance, bool (*fits)(const Pattern&)) {
        return Shortcut{applies && limits.askedAbout().has(allowance), {allowance}, fits};
    };
    std::vector<Shortcut> shortcuts{
        {cutsProducts && hasFloat8, {AccumulatorFloat8Runs}, likeApproximation},
        {cutsProducts && hasFloat8, {AccumulatorFloat8Unit}, likeApproximation},
        {cutsProducts && isFloat32, {OperandsTf32}, likeCutOperands},
        {cutsProducts && isFloat32, {OperandsBfloat16}, likeCutOperands},
        method(mayRound, TanhGelu, likeOtherFormula),
        {roundsSums, {AccumulatorFloat16}, likeNarrowAccumulator},
        method(mayRound, Winograd2, likeMixing),
        method(mayRound, Winograd4, likeMixing),
        method(mayRound, Winograd6, likeMixing),
        method(mayRound, Fft, likeMixing),
        {cutsProducts && isFloat32, {OperandsTf32x3}, likeCutOperands},
        method(mayRound, ApproximateTanh, likeApproximation),
        method(mayRound, OnePassVariance, likeCancellation),
        method(mayRound, FixedPointWeights, likeMixing),
        method(roundsSteps, ApproximateExp, likeCoarseFunction),
        method(hasSteps, ApproximateDivision, likeCoarseFunction),

        {roundsProducts, {PartialsFloat16}, likeFewRoundings},
        {roundsProducts, {PartialsBfloat16}, likeFewRoundings},
        {roundsSteps && isFloat32, {IntermediatesFloat16}, likeFewRoundings},
        {roundsSteps && !isBfloat16, {IntermediatesBfloat16}, likeFewRoundings},
        {mayCut, {Truncation}, likeTruncation},
        {roundsSteps, {isBfloat16 ? StepsBfloat16 : StepsFloat16}, likeFewRoundings},
        {roundsSums && isBfloat16, {AccumulatorBfloat16}, likeSerialSum},
        {roundsSums && !isBfloat16, model::halfPrecision, likeSerialSum},
    };
    std::erase_if(shortcuts, [](const Shortcut& shortcut) { return !shortcut.applies; });
    // Each try runs a graph's earlier nodes again.
    const Index affordable = std::max<Index>((1 << 22) / (limits.intermediateElements() + 1), 3);
    shortcuts.erase(shortcuts.begin() + std::min(std::ssize(shortcuts), affordable), shortcuts.end());
    return shortcuts;
}

/// The failing output, as it stood under the arithmetic in force.
struct Failure {
    /// Among the present outputs, and among all of the graph.
    std::size_t output = 0;
    std::size_t graphOutput = 0;
    Index worst = 0;
    /// How many times worse the very worst is.
    double shortfall = 1;
    double worstDistance = 0;
    double worstLimit = 0;
    std::vector<double> sampleLimits;

    Failure(const GraphLimits& limits, const Examination& examination) {
        const std::span<const Comparison> all = examination.outputs();
        while (!all[output].fails()) {
            ++output;
        }
        while (limits.output(graphOutput) != &all[output].limits()) {
            ++graphOutput;
        }
        worst = all[output].worst();
        // A recurrence is run up to the element, so an early one that is nearly as bad stands in.
        const double largest = all[output].ratioAt(worst);
        for (Index i = 0; limits.isRecurrentOutput(graphOutput) && i < worst; ++i) {
            if (const double ratio = all[output].ratioAt(i); ratio > std::max(largest / 4, 1.0)) {
                worst = i;
                shortfall = largest / ratio;
            }
        }
        worstDistance = all[output].missAt(worst).distance;
        worstLimit = all[output].widthAt(worst);
        for (const Index i : all[output].sample()) {
            sampleLimits.push_back(all[output].widthAt(i));
        }
    }
};

/// A shortcut touches all elements, so it does not take some far out and leave the whole sample within its limits.
bool isConfined(const Comparison& output) {
    const auto passes = [&](Index i) { return output.ratioAt(i) <= 1; };
    const std::span<const Index> sample = output.sample();
    return output.ratioAt(output.worst()) > 32 && !output.failsAsAWhole() &&
           std::all_of(sample.begin(), sample.end(), passes);
}

/// The worst element's error as a share of its new limit; nothing if the limit has not grown to hold it.
std::optional<double> shareOfWorst(GraphLimits& limits, const Failure& failure) {
    for (std::size_t index = 0; index < limits.outputCount(); ++index) {
        if (limits.output(index) != nullptr) {
            limits.output(index)->wantNone();
        }
    }
    ops::Limits& output = *limits.output(failure.graphOutput);
    output.want(failure.worst);
    limits.bound(model::Depth::Orders);
    const double limit = limitOf(output, failure.worst, limits.roundsOutput(failure.graphOutput));
    const bool holds = limit > 1.05 * failure.worstLimit && limit >= failure.worstDistance && std::isfinite(limit);
    return holds ? std::optional(failure.shortfall * failure.worstDistance / limit) : std::nullopt;
}

/// Over the elements of the sample whose limits have grown.
std::optional<Pattern> patternOf(const Comparison& output, const Failure& failure, double worstShare) {
    std::vector<double> shares;
    double signs = 0;
    for (std::size_t k = 0; k < failure.sampleLimits.size(); ++k) {
        const Index i = output.sample()[k];
        if (const double limit = output.widthAt(i); limit > 1.05 * failure.sampleLimits[k]) {
            worstShare = std::max(worstShare, shares.emplace_back(output.missAt(i).distance / limit));
            const double outward = (output.actualAt(i) - output.exactAt(i)) * output.exactAt(i);
            signs += outward > 0 ? 1 : outward < 0 ? -1 : 0;
        }
    }
    if (shares.empty()) {
        return std::nullopt;
    }
    std::set<Index> rows;
    for (const ops::RowMember& member : output.limits().rowMembers) {
        // Errors with a deviation of their own are independent within a row too.
        rows.insert(member.own.deviation > 0 ? member.element : member.row);
    }
    const bool hasEnough = (rows.empty() ? shares.size() : rows.size()) >= 4;
    const double typical = quantileOf(shares, 0.5);
    return Pattern{typical, worstShare / typical, hasEnough ? signs / static_cast<double>(shares.size()) : 0,
                   shares.size(), !rows.empty() && !hasEnough};
}

/// A trace, where there is one to look for, says more than a pattern.
std::optional<bool> traceOf(Allowances shortcut, const GraphLimits& limits, const Failure& failure,
                            const Comparison& output) {
    if (shortcut == Allowances{OperandsTf32} || shortcut == Allowances{OperandsBfloat16}) {
        return showsCutOperands(limits, failure.graphOutput, output, shortcut.has(OperandsTf32) ? tf32 : bfloat16);
    }
    if (shortcut == Allowances{AccumulatorFloat16} || shortcut == Allowances{AccumulatorBfloat16}) {
        const NumberFormat& format = shortcut.has(AccumulatorFloat16) ? float16 : bfloat16;
        const std::optional<bool> inScan = showsShortScan(limits, output, format);
        return inScan ? inScan : showsShortSums(limits, output, format);
    }
    return std::nullopt;
}

} // namespace

std::optional<Profile> shortcutThatExplains(GraphLimits& limits, const Examination& examination,
                                            std::span<const Tensor> actual) {
    const Failure failure(limits, examination);
    const Comparison& failing = examination.outputs()[failure.output];
    if (isFarAt(failing, failing.worst()) || isConfined(failing)) {
        return std::nullopt;
    }
    std::optional<double> factor;
    for (const Comparison& output : examination.outputs()) {
        factor = factor ? factor : commonFactorOf(output);
    }
    const Profile inForce = limits.profile();
    for (const Shortcut& shortcut : shortcutsFor(limits, factor)) {
        limits.allow(inForce | Profile(shortcut.allowances));
        const std::optional<double> worstShare = shareOfWorst(limits, failure);
        // No shortcut leaves so small a share of its limit.
        if (!worstShare || *worstShare < 0.00002) {
            continue;
        }
        Examination again(limits, actual);
        again.rateSample();
        const std::optional<Pattern> pattern = patternOf(again.outputs()[failure.output], failure, *worstShare);
        if (!again.anyFails() && pattern &&
            traceOf(shortcut.allowances, limits, failure, again.outputs()[failure.output])
                .value_or(shortcut.fits(*pattern))) {
            again.rateRest();
            if (!again.anyFails()) {
                return Distance(again.outputs()[failure.output]).isFar ? std::nullopt : std::optional(limits.profile());
            }
        }
    }
    return std::nullopt;
}

} // namespace dmlref::oracle
