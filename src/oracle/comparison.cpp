#include "oracle/comparison.h"

#include "core/parallel.h"
#include "oracle/statistics.h"
#include "simd/transfer.h"

#include <cfloat>
#include <cstring>

namespace dmlref::oracle {
namespace {

using simd::Block;
using simd::blockLength;

bool isSame(double a, double b) {
    return a == b || (std::isnan(a) && std::isnan(b));
}

Miss missOf(double actual, double exact, const NumberFormat& format, bool isRounded, bool roundsEitherWay) {
    if (isSame(actual, exact)) {
        return {};
    }
    // A format without infinities overflows to NaN, or saturates.
    if (!format.hasInfinity && !std::isnan(exact)) {
        actual = std::isnan(actual) ? std::copysign(INFINITY, exact) : actual;
        exact = std::clamp(exact, -2 * format.largest, 2 * format.largest);
    }
    if (std::isnan(actual) || !std::isfinite(exact)) {
        return {INFINITY};
    }
    // An infinity stands for all numbers from the one that would follow the largest.
    const double size = std::min(std::abs(actual), format.largest + format.ulp(format.largest));
    const double outward = (actual == 0 ? std::abs(exact) : std::copysign(1.0, actual) * exact) - size;
    if ((std::isinf(actual) || (isRounded && size == format.largest)) && outward >= 0) {
        return {};
    }
    if (!isRounded) {
        return {std::abs(outward)};
    }
    // Outward, the last number before the next one of the format still truncates to this one.
    const double tiny = (format.epsilon > float32.epsilon && !roundsEitherWay ? float32 : float64).ulp(size);
    const double inward = format.ulp(size - tiny);
    const double slacks[] = {roundsEitherWay ? inward - tiny : inward / 2, format.ulp(size) - tiny};
    return {std::abs(outward), slacks[outward >= 0 ? 1 : 0]};
}

/// Marks the elements of one block that differ from their true values, rounded. Returns whether any does.
template <ComputeType T>
bool markDiffering(const Tensor& exact, const Tensor& actual, bool isPacked, Index first, Index count,
                   std::uint8_t* marks) {
    alignas(8) std::byte bytes[8 * blockLength];
    bytes[bytesOf(actual.type, count) - 1] = {}; // the spare half of a 4-bit tensor's last byte
    const Tensor rounded = Tensor::over(bytes, actual.type, {count});
    T expected[blockLength];
    simd::read(exact, first, Block<T>(expected, count));
    simd::write(rounded, 0, Block<T>(expected, count));
    if (isPacked && std::memcmp(bytes, actual.data + bytesOf(actual.type, first), bytesOf(actual.type, count)) == 0) {
        return false;
    }
    T found[blockLength];
    simd::read(rounded, 0, Block<T>(expected, count));
    simd::read(actual, first, Block<T>(found, count));
    bool any = false;
    for (Index i = 0; i < count; ++i) {
        const bool counts = exact.undefined[first + i] == 0 && !(std::isnan(found[i]) && std::isnan(expected[i]));
        marks[first + i] = static_cast<std::uint8_t>(found[i] != expected[i]) & static_cast<std::uint8_t>(counts);
        any |= marks[first + i] != 0;
    }
    return any;
}

} // namespace

double limitOf(const ops::Limits& limits, Index i, bool isRounded) {
    const model::Error error = errorWithAlternatives(limits, i);
    const double exact = limits.exactAt(i);
    const NumberFormat& format = formatOf(limits.type());
    if (!isFloat(limits.type()) || !std::isfinite(exact) || (error.worst == 0 && format.holds(exact))) {
        return error.limit();
    }
    const double ulp = format.ulp(std::abs(exact) + error.limit() + format.ulp(exact));
    return isRounded && isRoundedWhenStored(limits) ? error.limit() + ulp
                                                    : std::max(error.limit(), std::abs(format.rounded(exact) - exact));
}

Comparison::Comparison(ops::Limits& limits, const Tensor& actual, bool isRounded, std::vector<Index> sample)
    : limits_(limits), actual_(actual), isPacked_(actual.isPacked()), isRounded_(isRounded), sample_(std::move(sample)),
      differs_(limits.count()), worst_(sample_.front()) {
    findDiffering();
}

void Comparison::findDiffering() {
    std::atomic<bool> any = false;
    parallelForEach(ceilDivide(count(), blockLength), 4 * blockLength, [&](Index block) {
        const auto mark = isFloat(actual_.type) ? markDiffering<double> : markDiffering<std::int64_t>;
        const Index first = block * blockLength;
        if (mark(limits_.exact(), actual_, isPacked_, first, std::min(blockLength, count() - first), differs_.data())) {
            any = true;
        }
    });
    ratios_.resize(any ? count() : 0);
}

Index Comparison::wantDiffering() {
    if (ratios_.empty()) {
        return 0;
    }
    limits_.wantMarked(differs_.data());
    Index wanted = ops::countMarks({differs_.data(), static_cast<std::size_t>(count())});
    for (const Index i : sample_) {
        limits_.dropWanted(i);
        wanted -= differs_[i];
    }
    return wanted;
}

void Comparison::forEachDistances(Index begin, Index end, FunctionRef<void(Index, Block<double>)> body) const {
    double actual[blockLength];
    double exact[blockLength];
    for (Index first = begin; first < end; first += blockLength) {
        const Block<double> distances(actual, std::min(blockLength, end - first));
        simd::read(actual_, first, distances);
        simd::read(limits_.exact(), first, Block<double>(exact, distances.size()));
        distances -= Block<double>(exact, distances.size());
        simd::apply(simd::Unary::Abs, distances);
        body(first, distances);
    }
}

void Comparison::forEachOffBy(double least, FunctionRef<void(Index)> body) const {
    forEachDistances(0, std::ssize(ratios_), [&](Index first, Block<double> distances) {
        for (Index k = 0; k < distances.size(); ++k) {
            if (!(distances[k] < least) && differs_[first + k] != 0) {
                body(first + k);
            }
        }
    });
}

void Comparison::settleByFloors() {
    // Below the worst by more than the roundings of floors and ratios.
    const double harmless = std::min(ratioAt(worst_), 1.0) * (1 - 0x1p-10);
    parallelFor(std::ssize(ratios_), 2, [&](Index begin, Index end) {
        forEachDistances(begin, end, [&](Index first, Block<double> distances) {
            for (Index i = first; i < first + distances.size(); ++i) {
                const double ratio = distances[i - first] / limits_.errors()[i].limit();
                if (limits_.isWanted(i) && ratio < harmless) {
                    ratios_[i] = static_cast<float>(ratio);
                    limits_.dropWanted(i);
                }
            }
        });
    });
}

Index Comparison::wantFailing() {
    Index wanted = 0;
    for (Index i = 0, next = 0; ratioAt(worst_) > 1 && i < count(); ++i) {
        if (next < std::ssize(sample_) && sample_[next] == i) {
            ++next;
        } else if (ratios_[i] > 1) {
            limits_.want(i);
            ++wanted;
        }
    }
    return wanted;
}

Miss Comparison::missAt(Index i) const {
    const DataType type = actual_.type;
    if (isFloat(type)) {
        return missOf(actualAt(i), exactAt(i), formatOf(type), isRounded_ && isRoundedWhenStored(limits_),
                      limits_.roundsEitherWay);
    }
    const auto actual = actual_.load<std::uint64_t>(offsetOfActual(i));
    const auto exact = limits_.exact().load<std::uint64_t>(i);
    const bool isAbove =
        isSignedInteger(type) ? std::bit_cast<Index>(actual) > std::bit_cast<Index>(exact) : actual > exact;
    return {static_cast<double>(isAbove ? actual - exact : exact - actual)};
}

bool Comparison::isAlternative(Index i) const {
    const std::span<const ops::Alternative> others = limits_.alternativesAt(i);
    return std::any_of(others.begin(), others.end(), [&](const ops::Alternative& other) {
        return std::isnan(other.low) ? std::isnan(actualAt(i)) : actualAt(i) >= other.low && actualAt(i) <= other.high;
    });
}

/// The largest legal distance from the true value, on the side where the element lies.
double Comparison::limitAt(Index i, const Miss& miss) const {
    const model::Error error = limits_.errorAt(i);
    const double exact = exactAt(i);
    const bool isExact = error.worst == 0 && formatOf(actual_.type).holds(exact);
    double limit = isExact ? 0 : miss.slack + error.limit();
    // An alternative counts only once the element has reached it: the gap before it is not legal.
    for (const ops::Alternative& other : limits_.alternativesAt(i)) {
        const double actual = actualAt(i);
        if (actual > exact ? actual >= other.low : actual <= other.high) {
            limit = std::fmax(limit, actual > exact ? other.high - exact : exact - other.low);
        }
    }
    return limit;
}

[[gnu::flatten]] double Comparison::errorOverBound(Index i) const {
    if (differs_[i] == 0 || !limits_.errorAt(i).isBounded() || isAlternative(i)) {
        return 0;
    }
    const Miss miss = missAt(i);
    return miss.distance == 0 ? 0 : miss.distance / limitAt(i, miss);
}

void Comparison::rate() {
    if (!ratios_.empty()) {
        parallelFor(count(), 16, [&](Index begin, Index end) {
            for (Index i = limits_.nextWanted(begin, end); i < end; i = limits_.nextWanted(i + 1, end)) {
                const double ratio = errorOverBound(i);
                // Narrowing must not move a ratio from above 1 to 1.
                ratios_[i] = std::max(static_cast<float>(ratio), ratio > 1 ? 1 + FLT_EPSILON : 0);
            }
        });
        findWorst();
    }
}

void Comparison::findWorst() {
    if (!ratios_.empty()) {
        const float largest = simd::maximum(Block<float>(ratios_.data(), count()));
        worst_ = std::find(ratios_.begin(), ratios_.end() - 1, largest) - ratios_.begin();
    }
}

void Comparison::takeBetterOf(const Comparison& other) {
    for (Index i = 0; i < std::ssize(ratios_); ++i) {
        ratios_[i] = other.ratioAt(i) <= 1 ? std::min(ratios_[i], static_cast<float>(other.ratioAt(i))) : ratios_[i];
    }
    findWorst();
    if (failsAsAWhole() && !other.failsAsAWhole()) {
        statistic_ = other.statistic_;
        rowDisagreement_ = other.rowDisagreement_;
    }
}

void Comparison::rateSample() {
    if (!ratios_.empty()) {
        statistic_ = statisticOf(*this);
        rowDisagreement_ = rowDisagreementOf(*this);
    }
}

ElementFacts Comparison::factsAt(Index i) const {
    const DataType type = actual_.type;
    const Dims coordinates = coordinatesOf(i, actual_.sizes);
    ElementFacts facts{.coordinates = {coordinates.begin(), coordinates.end()}, .exact = exactAt(i)};
    facts.actual = {type, actual_.asBits().load<std::uint64_t>(offsetOfActual(i))};
    facts.expected = isFloat(type) ? Scalar::of(type, facts.exact) : Scalar::of(type, limits_.exact().load<Index>(i));
    facts.absoluteError = missAt(i).distance;
    if (isFloat(type) && !std::isfinite(actualAt(i)) && facts.absoluteError > 0) {
        facts.absoluteError = INFINITY;
    }
    const bool isOrdinary = facts.absoluteError > 0 && facts.absoluteError < INFINITY;
    facts.relativeError = facts.absoluteError / (isOrdinary ? std::abs(facts.exact) : 1);
    facts.ulpError = facts.absoluteError / (isOrdinary && isFloat(type) ? formatOf(type).ulp(facts.exact) : 1);
    facts.limit = limitAt(i, missAt(i));
    facts.errorOverBound = ratioAt(i) > 1 ? errorOverBound(i) : ratioAt(i);
    return facts;
}

TensorVerdict Comparison::verdict() const {
    TensorVerdict verdict{
        .type = actual_.type, .sizes = {actual_.sizes.begin(), actual_.sizes.end()}, .elements = count()};
    verdict.failing = std::count_if(ratios_.begin(), ratios_.end(), [](float ratio) { return ratio > 1; });
    verdict.unconstrained = unconstrainedIn(*this);
    verdict.resolution = resolutionOf(*this);
    verdict.worst = factsAt(worst());
    verdict.statistic = statistic_;
    verdict.rowDisagreement = rowDisagreement_;
    if (verdict.failed()) {
        verdict.errorOverBound = ratios_;
    }
    return verdict;
}

} // namespace dmlref::oracle
