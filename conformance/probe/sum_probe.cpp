#include "probe/sum_probe.h"

#include "model/arithmetic.h"

namespace dmlref::probe {
namespace {

using model::Allowance;
using model::Allowances;

/// The exponent of the large term. A float16 stage holds it, and so does a product of two float8 numbers.
constexpr int largeExponent = 14;

double power(int exponent) {
    return std::ldexp(1, exponent);
}

int leastExponentOf(const NumberFormat& format) {
    return std::ilogb(format.smallestNormal);
}

/// A significand with that many fraction bits, the last of them set.
double patternOf(int bits, double fraction) {
    return 1 + (2 * std::floor(fraction * power(bits - 1)) + 1) * power(-bits);
}

/// The allowance for the format with that many bits, or up to two fewer. Any other width is likely a misreading, which
/// must excuse nothing.
Allowances allowanceFor(int bits, std::initializer_list<std::pair<int, Allowance>> byBits) {
    for (const auto& [least, allowance] : byBits) {
        if (bits >= least && bits <= least + 2) {
            return {allowance};
        }
    }
    return {};
}

bool isDirected(const std::string& rounding) {
    return !rounding.empty() && rounding != toNearest;
}

} // namespace

std::string Width::text() const {
    return fmt::format("{}{} bits{}{}", bits, isLimit ? "" : "+", rounding.empty() ? "" : ", ", rounding);
}

SumProbe::SumProbe(Subject& subject, const Summer& summer) : subject_(subject), summer_(summer) {
    const int ofFactors =
        leastExponentOf(summer.formatOf(summer.a)) + (summer.b ? leastExponentOf(summer.formatOf(*summer.b)) : 0);
    const int ofResult = leastExponentOf(summer.formatOf(summer.result)) + std::ilogb(summer.divisor);
    range_ = std::min(largeExponent - std::max(ofFactors, ofResult), float64.fractionBits + 1);
    // Neighbours meet in a plain loop, and distant terms in a vector's lane or a matrix unit's register.
    accumulator_ = widthAt({{0, 1, 2}, {0, 8, 16}, {0, 32, 64}});
    partialSums_ = widthAt({{0, summer.length / 2, summer.length - 1}});
    operands_ = widthOfOperands();
    outputRounding_ = roundingOfOutput();
}

Term SumProbe::term(Index position, double significand, int exponent) const {
    const int ofB = summer_.b ? std::max(exponent / 2, leastExponentOf(summer_.formatOf(*summer_.b))) : 0;
    return {position, significand * power(exponent - ofB), power(ofB)};
}

Sum SumProbe::cancelling(const Triple& at, int below, double small, double sign) const {
    return {term(at[0], sign, largeExponent), term(at[1], sign * small, largeExponent - below),
            term(at[2], -sign, largeExponent)};
}

std::vector<SumProbe::Triple> SumProbe::losing(const std::vector<Triple>& triples, int below) const {
    std::vector<Sum> sums;
    for (const Triple& at : triples) {
        sums.push_back(cancelling(at, below));
    }
    const Values results = compute(sums);
    std::vector<Triple> lost;
    for (std::size_t index = 0; index < triples.size(); ++index) {
        // A mean may be a little off, while a rounded term is 0 or at least twice as large.
        if (!(std::abs(results[index] / power(largeExponent - below) - 1) < 0.25)) {
            lost.push_back(triples[index]);
        }
    }
    return lost;
}

Width SumProbe::widthAt(const std::vector<Triple>& places) const {
    // Whatever the order of summation, in one of these the small term meets the positive large one first.
    std::vector<Triple> triples;
    for (Triple at : places) {
        do {
            triples.push_back(at);
        } while (std::next_permutation(at.begin(), at.end()));
    }
    int kept = 0;
    int lost = range_ + 1;
    std::vector<Triple> witnesses;
    while (lost - kept > 1) {
        const int below = (kept + lost) / 2;
        if (std::vector<Triple> found = losing(triples, below); found.empty()) {
            kept = below;
        } else {
            lost = below;
            witnesses = std::move(found);
        }
    }
    if (witnesses.empty()) {
        return {kept};
    }
    const Values results = compute({cancelling(witnesses[0], lost, 1.5), cancelling(witnesses[0], lost, 1.5, -1)});
    return {kept, true, roundingName(results[0] != 0, results[1] != 0)};
}

Width SumProbe::widthOfOperands() const {
    const int typeBits = summer_.formatOf(summer_.a).fractionBits;
    const auto keeps = [&](int bits) {
        // Dense patterns, as an operand that is split in parts holds 1 + 2^-bits however far apart the two are.
        std::vector<Sum> sums;
        for (const double fraction : {0.3183098861, 0.7071067811, 0.4342944819, 0.5772156649, 0.9999999999}) {
            sums.push_back({{0, patternOf(bits, fraction), 1}});
            if (summer_.b && bits <= summer_.formatOf(*summer_.b).fractionBits) {
                sums.push_back({{0, 1, patternOf(bits, fraction)}});
            }
        }
        const Values results = compute(sums);
        return std::equal(sums.begin(), sums.end(), results.begin(),
                          [](const Sum& sum, double result) { return sum[0].a * sum[0].b == result; });
    };
    // Where the sum is what drops the bits, an operand can still show them by cancelling what the sum holds.
    const auto showsThroughSum = [&](int bits) {
        const double value = 1 + power(-bits);
        const Values results = compute({{term(0, -1, largeExponent), term(1, value, largeExponent)},
                                        {term(1, -1, largeExponent), term(0, value, largeExponent)}});
        return std::count(results.begin(), results.end(), power(largeExponent - bits)) != 0;
    };
    int bits = typeBits;
    while (bits > 0 && !keeps(bits)) {
        --bits;
    }
    const bool isHiddenBySum = bits >= std::min(accumulator_.bits, partialSums_.bits);
    if (bits == typeBits || (isHiddenBySum && showsThroughSum(typeBits))) {
        return {typeBits, true};
    }
    if (bits + 2 > typeBits) {
        return {bits, true};
    }
    const double value = 1 + 0.75 * power(-bits);
    const Values results = compute({{{0, value}}, {{0, -value}}});
    return {bits, true, roundingName(results[0] > 1, results[1] < -1)};
}

std::string SumProbe::roundingOfOutput() const {
    const int bits = summer_.formatOf(summer_.result).fractionBits;
    if (bits + 2 > std::min(accumulator_.bits, partialSums_.bits)) {
        return "";
    }
    const auto sum = [&](double sign) {
        return Sum{term(0, sign, largeExponent), term(1, 1.5 * sign, largeExponent - bits - 1)};
    };
    const Values results = compute({sum(1), sum(-1)});
    return roundingName(results[0] > power(largeExponent), results[1] < -power(largeExponent));
}

std::string SumProbe::multiplyAdd() const {
    if (!summer_.b) {
        return "";
    }
    const int half = accumulator_.bits / 2 + 1;
    if (half > operands_.bits) {
        return "exact";
    }
    // (1 + e)^2 - (1 + 2e) is e^2, unless the square is rounded before it is added.
    const double factor = (1 + power(-half)) * power(largeExponent / 2);
    std::vector<Sum> sums;
    for (Index distance = 1; distance < summer_.length; distance *= 2) {
        sums.push_back({{distance, factor, factor}, term(0, -1 - power(1 - half), largeExponent)});
        sums.push_back({{0, factor, factor}, term(distance, -1 - power(1 - half), largeExponent)});
    }
    const Values results = compute(sums);
    return std::count(results.begin(), results.end(), power(largeExponent - 2 * half)) != 0 ? "fused" : "separate";
}

std::string SumProbe::subnormals() const {
    const double subnormal = summer_.formatOf(summer_.a).smallestNormal / 2;
    if (!summer_.b) {
        Sum sum;
        for (Index position = 0; position < summer_.divisor; ++position) {
            sum.push_back({position, subnormal});
        }
        const bool keeps = compute({sum})[0] != 0;
        return subnormalsName(keeps, keeps);
    }
    const Values results = compute({{{0, subnormal, 16}}, {{0, 16 * subnormal, 1.0 / 16}}});
    const bool isWidened = &summer_.formatOf(summer_.a) != &summer_.formatOf(summer_.result);
    return subnormalsName(results[0] != 0, results[isWidened ? 0 : 1] != 0);
}

Index SumProbe::termsJoinedBy(Index first, Index second) const {
    std::vector<Triple> triples;
    for (Index position = 0; position < summer_.length; ++position) {
        if (position != first && position != second) {
            triples.push_back({first, position, second});
        }
    }
    // A matrix unit has up to two bits more within its block.
    return 2 + std::ssize(losing(triples, std::max(accumulator_.bits, partialSums_.bits) + 3));
}

std::string SumProbe::order() const {
    if (std::max(accumulator_.bits, partialSums_.bits) + 3 > range_) {
        return "";
    }
    const Index length = summer_.length;
    std::map<Index, Index> joined;
    for (Index distance = 1; distance < length; distance *= 2) {
        joined[distance] = termsJoinedBy(0, distance);
    }
    const auto hasFewer = [](const auto& a, const auto& b) { return a.second < b.second; };
    const auto [stride, block] = *std::min_element(joined.begin(), joined.end(), hasFewer);
    if (stride > 1) {
        return stride * block == length && block == 2 ? "tree, by halves" : fmt::format("{} lanes", stride);
    }
    if (block == length) {
        return termsJoinedBy(length - 2, length - 1) < length ? "backwards" : "all at once";
    }
    const Index step = joined[2] == 3 ? 1 : block;
    const std::string atOnce = step > 2 ? fmt::format("{} at once, ", step) : "";
    Index run = 2 * step;
    while (run < length && joined[run] == run + step) {
        run *= 2;
    }
    if (run >= length) {
        return atOnce + "in order";
    }
    const bool isTree = run == 2 * step && joined[length / 2] == length;
    return atOnce + (isTree ? "tree" : fmt::format("in order within runs of {}", run));
}

const NumberFormat& SumProbe::operandFormat() const {
    if (operands_.bits < float16.fractionBits) {
        return operands_.bits >= bfloat16.fractionBits ? bfloat16 : operands_.bits >= 3 ? float8E4m3 : float8E5m2;
    }
    // These two differ only in range.
    const double pastFloat16 = power(20);
    return compute({{{0, pastFloat16, summer_.b ? power(-10) : 1}}})[0] == (summer_.b ? power(10) : pastFloat16)
               ? tf32
               : float16;
}

bool SumProbe::joinsRuns() const {
    constexpr Index run = model::float8Run;
    return summer_.length > 2 * run && widthAt({{0, run, 2 * run}}).bits > accumulator_.bits + 2;
}

Allowances SumProbe::allowances() const {
    using enum Allowance;
    Allowances allowances;
    const auto isShort = [](const Width& width) { return width.isLimit && width.bits < float32.fractionBits; };
    const bool cutsOperands = operands_.bits < summer_.formatOf(summer_.a).fractionBits;
    if (summer_.isMatrixProduct && cutsOperands) {
        const NumberFormat& format = operandFormat();
        allowances = allowanceFor(operands_.bits, {{2 * tf32.fractionBits, OperandsTf32x3},
                                                   {10, &format == &tf32 ? OperandsTf32 : OperandsFloat16},
                                                   {7, OperandsBfloat16},
                                                   {3, OperandsFloat8E4m3},
                                                   {2, OperandsFloat8E5m2}});
    }
    if (isShort(accumulator_)) {
        const Allowance unit = joinsRuns() ? AccumulatorFloat8Runs : AccumulatorFloat8Unit;
        allowances = allowances |
                     allowanceFor(accumulator_.bits, {{13, unit}, {10, AccumulatorFloat16}, {7, AccumulatorBfloat16}});
    }
    if (isShort(partialSums_) && partialSums_.bits < accumulator_.bits) {
        allowances = allowances | allowanceFor(partialSums_.bits, {{10, PartialsFloat16}, {7, PartialsBfloat16}});
    }
    // A matrix unit, which takes only narrow operands, truncates its own sums in any case.
    const bool isMatrixUnit =
        summer_.isMatrixProduct && operands_.bits < float32.fractionBits && accumulator_.bits > float16.fractionBits;
    if (isDirected(outputRounding_) || (isDirected(accumulator_.rounding) && !isMatrixUnit)) {
        allowances = allowances | Allowances{Truncation};
    }
    return allowances;
}

} // namespace dmlref::probe
