#include "oracle/assess.h"

#include "simd/transfer.h"

#include <cfloat>
#include <cstring>

namespace dmlref::oracle {
namespace {

/// A sound backend fails the whole-tensor check at most this often.
constexpr double falseAlarmRate = 1e-6;

bool isInRange(const OutputCheck& check, Index i) {
    const Bound bound = check.boundAt(i);
    return bound.hasRange && check.actualAt(i) >= bound.low && check.actualAt(i) <= bound.high;
}

/// The largest legal distance from the exact result, on the side where the element lies.
double limitAt(const OutputCheck& check, Index i) {
    const Bound bound = check.boundAt(i);
    const double exact = check.exactAt(i);
    const bool isExact = bound.error.worst == 0 && formatOf(check.type()).holds(exact);
    const double limit = isExact ? 0 : check.missAt(i).slack + bound.error.limit();
    // A range counts only once the element has reached it: the gap before it is not legal.
    const double actual = check.actualAt(i);
    const bool reachesRange = bound.hasRange && (actual > exact ? actual >= bound.low : actual <= bound.high);
    return reachesRange ? std::fmax(limit, actual > exact ? bound.high - exact : exact - bound.low) : limit;
}

ElementFacts factsAt(const OutputCheck& check, Index i) {
    const DataType type = check.type();
    const Dims coordinates = coordinatesOf(i, check.sizes());
    ElementFacts facts{.coordinates = {coordinates.begin(), coordinates.end()}, .exact = check.exactAt(i)};
    facts.actual = {type, check.actual().asBits().load<std::uint64_t>(check.offsetOfActual(i))};
    facts.expected = isFloat(type) ? Scalar::of(type, facts.exact) : Scalar::of(type, check.reference().load<Index>(i));
    facts.absoluteError = check.missAt(i).distance;
    if (isFloat(type) && std::isinf(check.actualAt(i)) && facts.absoluteError > 0) {
        facts.absoluteError = INFINITY;
    }
    const bool isOrdinary = facts.absoluteError > 0 && facts.absoluteError < INFINITY;
    facts.relativeError = facts.absoluteError / (isOrdinary ? std::abs(facts.exact) : 1);
    facts.ulpError = facts.absoluteError / (isOrdinary && isFloat(type) ? formatOf(type).ulp(facts.exact) : 1);
    facts.limit = limitAt(check, i);
    facts.errorOverBound = errorOverBound(check, i);
    return facts;
}

/// What the systematic part leaves of an element's error, in standard deviations, squared.
struct Score {
    /// The exact result's significand. Equal results come from equal data, whose rounding errors are equal too.
    double key;
    double square;
};

/// The mean of n squares of independent standard normal values passes this with the false alarm rate (Laurent and
/// Massart's inequality).
double meanSquareLimit(double n) {
    const double t = -std::log(falseAlarmRate);
    return 1 + 2 * std::sqrt(t / n) + 2 * t / n;
}

/// Counts each run of equal keys once, with its mean.
void mergeRepeats(std::vector<Score>& scores) {
    std::sort(scores.begin(), scores.end(), [](const Score& a, const Score& b) { return a.key < b.key; });
    std::size_t kept = 0;
    for (std::size_t first = 0, end = 0; first < scores.size(); first = end) {
        double total = 0;
        for (; end < scores.size() && scores[end].key == scores[first].key; ++end) {
            total += scores[end].square;
        }
        scores[kept++] = {scores[first].key, total / static_cast<double>(end - first)};
    }
    scores.resize(kept);
}

std::optional<Statistic> statisticOf(const OutputCheck& check) {
    std::vector<Score> scores;
    for (Index i = check.nextOpen(0); i < check.count(); i = check.nextOpen(i + 1)) {
        const Error error = check.boundAt(i).error;
        if (error.isBounded() && error.deviation > 0 && std::isfinite(check.exactAt(i))) {
            const double score = std::max(check.missAt(i).excess() - error.systematic, 0.0) / error.deviation;
            int exponent = 0;
            scores.push_back({std::abs(std::frexp(check.exactAt(i), &exponent)), score * score});
        }
    }
    if (scores.empty()) {
        return std::nullopt;
    }
    // Elements that were right without a bound count as scores of 0.
    const double openShare =
        static_cast<double>(check.countOpen()) / static_cast<double>(check.count() - check.countUndefined());
    const double unshared = static_cast<double>(scores.size()) / openShare / static_cast<double>(check.sharing);
    mergeRepeats(scores);
    double total = 0;
    for (const Score& score : scores) {
        total += score.square;
    }
    const auto distinct = static_cast<double>(scores.size());
    const double independent = std::max(std::min(unshared, distinct), 1.0);
    return Statistic{std::sqrt(total / distinct * openShare), std::sqrt(meanSquareLimit(independent))};
}

Index countChanged(Bytes before, Bytes after, std::size_t first, std::size_t end) {
    Index changed = 0;
    for (std::size_t i = first; i < std::min({end, before.size(), after.size()}); ++i) {
        changed += before[i] != after[i] ? 1 : 0;
    }
    return changed;
}

} // namespace

double errorOverBound(const OutputCheck& check, Index i) {
    if (!check.isOpen(i) || !check.boundAt(i).error.isBounded() || isInRange(check, i)) {
        return 0;
    }
    const double distance = check.missAt(i).distance;
    return distance == 0 ? 0 : distance / limitAt(check, i);
}

TensorVerdict assess(const OutputCheck& check) {
    TensorVerdict verdict{
        .name = check.name(), .type = check.type(), .sizes = {check.sizes().begin(), check.sizes().end()}};
    verdict.elements = check.count();
    verdict.unconstrained = check.countUndefined();
    Index worst = 0;
    if (check.anyOpen()) {
        std::vector<float> ratios(check.count());
        check.forEachOpen(32, [&](Index i, const Dims&) {
            const double ratio = errorOverBound(check, i);
            // Narrowing must not move a ratio from above 1 to 1.
            ratios[i] = ratio > 1 ? std::max(static_cast<float>(ratio), 1 + FLT_EPSILON) : static_cast<float>(ratio);
        });
        for (Index i = check.nextOpen(0); i < check.count(); i = check.nextOpen(i + 1)) {
            verdict.failing += ratios[i] > 1 ? 1 : 0;
            verdict.unconstrained += check.boundAt(i).error.isBounded() ? 0 : 1;
            worst = ratios[i] > ratios[worst] ? i : worst;
        }
        verdict.statistic = statisticOf(check);
        if (!verdict.passed()) {
            verdict.errorOverBound = std::move(ratios);
        }
    }
    verdict.worst = factsAt(check, worst);
    return verdict;
}

StrayBytes findStrayBytes(const TensorDesc& tensor, const OutputBuffer& buffer) {
    const auto used = static_cast<std::size_t>(bytesOf(tensor.type, tensor.bufferElements()));
    if (!buffer.checkUntouched || buffer.initial.size() < used) {
        return {};
    }
    StrayBytes stray{.pastEnd = countChanged(buffer.initial, buffer.actual, tensor.totalBytes, SIZE_MAX)};
    const Tensor actual = tensor.view(buffer.actual.data());
    if (actual.count() < tensor.bufferElements()) {
        std::vector<std::byte> expected(buffer.initial.begin(), buffer.initial.begin() + static_cast<Index>(used));
        simd::copy(actual, tensor.view(expected.data()));
        // The spare half of a 4-bit tensor's last byte is padding.
        stray.inGaps = countChanged(expected, buffer.actual, 0, bitsOf(tensor.type) == 4 ? used - 1 : used);
    }
    return stray;
}

} // namespace dmlref::oracle
