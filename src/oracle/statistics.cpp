#include "oracle/statistics.h"

#include <cstring>
#include <map>
#include <memory_resource>
#include <unordered_map>

namespace dmlref::oracle {
namespace {

/// A sound backend fails the whole-tensor check at most this often.
constexpr double falseAlarmRate = 1e-6;

/// The mean of n squares of independent standard normal values passes this with the false alarm rate (Laurent and
/// Massart's inequality).
double meanSquareLimit(double n) {
    const double t = -std::log(falseAlarmRate);
    return 1 + 2 * std::sqrt(t / n) + 2 * t / n;
}

/// An element's distance from its true value, and the error that is to explain it.
struct Residual {
    double excess;
    model::Error error;
};

/// For the members of rows, what is left once the common error that fits each row best is taken away.
std::map<Index, Residual> residualsInRows(const Comparison& comparison) {
    struct Fit {
        double weights = 0;
        double errors = 0;
        double biases = 0;
    };
    const auto errorOf = [&](Index i) { return comparison.actualAt(i) - comparison.exactAt(i); };
    std::vector<ops::RowMember> members = comparison.limits().rowMembers;
    std::erase_if(members, [&](auto& member) {
        return !(member.own.deviation > 0 && std::isfinite(member.own.worst + errorOf(member.element)));
    });
    std::sort(members.begin(), members.end(), [](auto& a, auto& b) { return a.element < b.element; });
    std::map<Index, Fit> fits;
    for (const ops::RowMember& member : members) {
        const double weight = member.sensitivity / member.own.deviation / member.own.deviation;
        Fit& fit = fits[member.row];
        fit.weights += weight * member.sensitivity;
        fit.errors += weight * errorOf(member.element);
        fit.biases += std::abs(weight) * (member.own.bias() + comparison.missAt(member.element).slack);
    }
    std::map<Index, Residual> residuals;
    for (const ops::RowMember& member : members) {
        const Fit& fit = fits[member.row];
        const double share = fit.weights > 0 ? member.sensitivity / fit.weights : 0;
        // The biases move the fit too.
        const double unexplained =
            std::abs(errorOf(member.element) - fit.errors * share) - fit.biases * std::abs(share);
        const Miss miss = comparison.missAt(member.element);
        // Either view of an error is one that a sound backend passes, so the sharper may be taken.
        const model::Error whole = comparison.limits().errorAt(member.element);
        if (whole.bias() - member.own.bias() > fit.biases * std::abs(share) + member.own.deviation) {
            residuals[member.element] = {unexplained - 2 * miss.slack, member.own};
        }
    }
    return residuals;
}

} // namespace

double quantileOf(std::vector<double> values, double share) {
    const auto at = values.begin() + static_cast<Index>(share * static_cast<double>(values.size() - 1));
    std::nth_element(values.begin(), at, values.end());
    return *at;
}

std::optional<Statistic> statisticOf(const Comparison& comparison) {
    struct Scores {
        double squares = 0;
        double count = 0;
    };
    // Results with the same leading digits may come from the same data, with the same errors. They count once.
    std::pmr::monotonic_buffer_resource memory;
    std::pmr::unordered_map<Index, Scores> byDigits(comparison.sample().size(), &memory);
    const ops::Limits& limits = comparison.limits();
    const std::map<Index, Residual> residuals = residualsInRows(comparison);
    Index groups = 0;
    Index lastGroup = -1;
    for (const Index i : comparison.sample()) {
        const auto inRow = residuals.find(i);
        const auto [excess, error] =
            inRow != residuals.end() ? inRow->second : Residual{comparison.missAt(i).excess(), limits.errorAt(i)};
        const double exact = comparison.exactAt(i);
        if (error.isBounded() && error.deviation > 0 && std::isfinite(exact) && !comparison.isAlternative(i)) {
            // What the systematic part leaves of the error, in standard deviations.
            const double score = std::max(excess - error.bias(), 0.0) / error.deviation;
            int exponent = 0;
            Scores& scores = byDigits[static_cast<Index>(std::abs(std::frexp(exact, &exponent)) * 0x1p13)];
            scores.squares += score * score;
            scores.count += 1;
            groups += std::exchange(lastGroup, i / limits.sharing) != i / limits.sharing ? 1 : 0;
        }
    }
    if (byDigits.empty()) {
        return std::nullopt;
    }
    double total = 0;
    for (const auto& entry : byDigits) {
        total += entry.second.squares / entry.second.count;
    }
    const auto distinct = static_cast<double>(byDigits.size());
    return Statistic{std::sqrt(total / distinct),
                     std::sqrt(meanSquareLimit(std::min(distinct, static_cast<double>(groups))))};
}

double rowDisagreementOf(const Comparison& comparison) {
    /// What one element says that the common error is.
    struct Claim {
        double centre;
        double doubt;
    };
    // By row, the claims that reach least far down and up.
    std::map<Index, std::pair<Claim, Claim>> extremes;
    for (const ops::RowMember& member : comparison.limits().rowMembers) {
        const Index i = member.element;
        const double lastRounding = formatOf(comparison.limits().type()).ulp(comparison.actualAt(i));
        const Claim claim{(comparison.actualAt(i) - comparison.exactAt(i)) / member.sensitivity,
                          (member.own.limit() + lastRounding) / std::abs(member.sensitivity)};
        const bool isSaturated = std::abs(comparison.actualAt(i)) >= formatOf(comparison.limits().type()).largest;
        if (std::isfinite(claim.centre + claim.doubt) && !isSaturated && comparison.limits().errorAt(i).isBounded()) {
            auto& [high, low] = extremes.try_emplace(member.row, claim, claim).first->second;
            high = claim.centre - claim.doubt > high.centre - high.doubt ? claim : high;
            low = claim.centre + claim.doubt < low.centre + low.doubt ? claim : low;
        }
    }
    double largest = 0;
    for (const auto& entry : extremes) {
        const auto& [high, low] = entry.second;
        largest = std::max(largest, (high.centre - low.centre) / (high.doubt + low.doubt));
    }
    return largest;
}

std::optional<double> commonFactorOf(const Comparison& comparison) {
    constexpr double mostChance = 0.05;
    std::map<Index, Index> rowOf;
    for (const ops::RowMember& member : comparison.limits().rowMembers) {
        rowOf[member.element] = member.row;
    }
    double lowest = 0;
    double highest = INFINITY;
    // By row, or else by true value: how many times its limit the largest error is.
    std::map<double, double> ratios;
    for (const Index i : comparison.sample()) {
        const double exact = comparison.exactAt(i);
        if (const double doubt = comparison.widthAt(i) / std::abs(exact); std::isfinite(doubt + exact)) {
            const double factor = comparison.actualAt(i) / exact;
            lowest = std::max(lowest, factor - doubt);
            highest = std::min(highest, factor + doubt);
            double& ratio = ratios[rowOf.contains(i) ? static_cast<double>(rowOf.at(i)) : exact];
            ratio = std::max({ratio, comparison.ratioAt(i), 1.0});
        }
    }
    // One of them sets the factor, and the others agree with it.
    double largest = 1;
    double chance = 1;
    for (const auto& entry : ratios) {
        chance /= std::min(largest, entry.second);
        largest = std::max(largest, entry.second);
    }
    // One that the output's rounding would hide says nothing.
    const double factor = (lowest + highest) / 2;
    const bool shows = std::abs(factor - 1) > formatOf(comparison.limits().type()).unit() / 2;
    return lowest <= highest && chance < mostChance && shows ? std::optional(factor) : std::nullopt;
}

double resolutionOf(const Comparison& comparison) {
    std::vector<double> limits;
    std::vector<double> ofZeros;
    double squares = 0;
    for (const Index i : comparison.studied) {
        if (const double exact = comparison.exactAt(i); !comparison.limits().isUndefined(i)) {
            (exact != 0 && std::isfinite(exact) ? limits : ofZeros).push_back(comparison.widthAt(i));
            squares += std::isfinite(exact) ? exact * exact : 0;
        }
    }
    if (limits.empty()) {
        return ofZeros.empty() ? INFINITY : quantileOf(ofZeros, 0.5);
    }
    const double limit = quantileOf(limits, 0.5);
    const double size = std::sqrt(squares / static_cast<double>(limits.size() + ofZeros.size()));
    return limit == 0 || std::isinf(limit) ? limit : limit / size;
}

Index unconstrainedIn(const Comparison& comparison) {
    const ops::Limits& limits = comparison.limits();
    const std::uint8_t* marks = limits.exact().undefined;
    const bool anyUndefined = std::memchr(marks, 1, static_cast<std::size_t>(limits.count())) != nullptr;
    const Index undefined = anyUndefined ? std::count(marks, marks + limits.count(), 1) : 0;
    Index defined = 0;
    Index unbounded = 0;
    for (const Index i : comparison.studied) {
        defined += limits.isUndefined(i) ? 0 : 1;
        unbounded += limits.isUndefined(i) || limits.errorAt(i).isBounded() ? 0 : 1;
    }
    return undefined + (limits.count() - undefined) * unbounded / std::max<Index>(defined, 1);
}

double typicalSizeOf(const Comparison& comparison) {
    std::vector<double> sizes;
    for (const Index i : comparison.sample()) {
        if (const double exact = comparison.exactAt(i); exact != 0 && std::isfinite(exact)) {
            sizes.push_back(std::abs(exact));
        }
    }
    return sizes.empty() ? 0 : quantileOf(sizes, 0.85);
}

} // namespace dmlref::oracle
