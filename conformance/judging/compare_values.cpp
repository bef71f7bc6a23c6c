#include "judging/compare_values.h"

#include "backends/backend.h"

#include <algorithm>
#include <cmath>

namespace dmlref::conformance {
namespace {

/// Counts the type's values upward, so that the difference of two is their distance in units in the last place.
std::uint64_t ordinalOf(Scalar value) {
    constexpr std::uint64_t middle = 1ULL << 63;
    if (isFloat(value.type)) {
        const std::uint64_t sign = 1ULL << (bitsOf(value.type) - 1);
        return (value.bits & sign) != 0 ? middle - (value.bits ^ sign) : middle + value.bits;
    }
    return isSignedInteger(value.type) ? middle + static_cast<std::uint64_t>(value.as<Index>()) : value.bits;
}

/// The distance from a finite value to the next one further from 0.
double spacingAt(Scalar value) {
    if (!isFloat(value.type)) {
        return 1;
    }
    const double here = value.as<double>();
    const double next = Scalar{value.type, value.bits + 1}.as<double>();
    return std::abs((std::isfinite(next) ? next : Scalar{value.type, value.bits - 1}.as<double>()) - here);
}

double absoluteLimitAt(double expected, const format::Tolerance& tolerance) {
    return tolerance.abs + (expected != 0 ? tolerance.rel * std::abs(expected) : 0);
}

double limitAt(Scalar expected, const format::Tolerance& tolerance) {
    return std::max(absoluteLimitAt(expected.as<double>(), tolerance), tolerance.ulp * spacingAt(expected));
}

/// The median limit over the root mean square, of the finite values that are compared.
double resolutionOf(const format::Buffer& expected, const format::Tolerance& tolerance) {
    std::vector<double> limits;
    double length = 0;
    for (Index offset = 0; offset < expected.count; ++offset) {
        if (const Scalar value = expected.at(offset);
            !expected.isIgnored(offset) && std::isfinite(value.as<double>())) {
            limits.push_back(limitAt(value, tolerance));
            length = std::hypot(length, value.as<double>());
        }
    }
    if (limits.empty()) {
        return 0;
    }
    const auto median = limits.begin() + std::ssize(limits) / 2;
    std::nth_element(limits.begin(), median, limits.end());
    return *median == 0 ? 0 : *median * std::sqrt(limits.size()) / length;
}

/// All but the coordinates.
oracle::ElementFacts factsOf(Scalar actual, Scalar expected, const std::optional<format::Tolerance>& tolerance) {
    const double got = actual.as<double>();
    oracle::ElementFacts facts{.actual = actual, .expected = expected, .exact = expected.as<double>()};
    if (actual.bits == expected.bits || (std::isnan(got) && std::isnan(facts.exact))) {
        return facts;
    }
    facts.errorOverBound = INFINITY;
    facts.absoluteError = facts.relativeError = facts.ulpError = INFINITY;
    if (!std::isfinite(facts.exact)) {
        return facts;
    }
    facts.limit = tolerance ? limitAt(expected, *tolerance) : 0;
    if (!std::isfinite(got)) {
        return facts;
    }
    const auto [low, high] = std::minmax({ordinalOf(actual), ordinalOf(expected)});
    facts.ulpError = static_cast<double>(high - low);
    facts.absoluteError = isFloat(actual.type) ? std::abs(got - facts.exact) : facts.ulpError;
    facts.relativeError = high == low ? 0 : facts.absoluteError / std::abs(facts.exact);
    if (tolerance) {
        facts.errorOverBound = high == low ? 0
                                           : std::fmin(facts.ulpError / tolerance->ulp,
                                                       facts.absoluteError / absoluteLimitAt(facts.exact, *tolerance));
    }
    return facts;
}

} // namespace

oracle::TensorVerdict compareValues(const Slot& output, const format::Buffer& actual, const format::Buffer& expected,
                                    const std::optional<format::Tolerance>& tolerance) {
    const Tensor view = output.tensor->view();
    oracle::TensorVerdict verdict{
        .name = output.name, .type = view.type, .sizes = output.tensor->sizes, .elements = view.count()};
    verdict.errorOverBound.resize(verdict.elements);
    Index unwritten = 0;
    Dims coordinates = Dims::filled(view.rank(), 0);
    for (Index position = 0; position < verdict.elements; ++position, advance(coordinates, view.sizes)) {
        const Index offset = view.offsetOf(coordinates);
        if (expected.isIgnored(offset)) {
            ++verdict.unconstrained;
            continue;
        }
        const oracle::ElementFacts facts = factsOf(actual.at(offset), expected.at(offset), tolerance);
        verdict.errorOverBound[position] = static_cast<float>(facts.errorOverBound);
        if (facts.errorOverBound > 1) {
            ++verdict.failing;
            unwritten += facts.actual.bits == poisonAt(view.type, offset).bits ? 1 : 0;
        }
        if (std::pair(facts.errorOverBound, facts.absoluteError) >
            std::pair(verdict.worst.errorOverBound, verdict.worst.absoluteError)) {
            verdict.worst = facts;
            verdict.worst.coordinates.assign(coordinates.begin(), coordinates.end());
        }
    }
    verdict.resolution = verdict.unconstrained == verdict.elements ? INFINITY
                         : tolerance                               ? resolutionOf(expected, *tolerance)
                                                                   : 0;
    if (unwritten > 0 && unwritten == verdict.failing) {
        verdict.likelyCauses.emplace_back(unwritten == verdict.elements ? "output never written"
                                                                        : "the failing elements were never written");
    }
    return verdict;
}

} // namespace dmlref::conformance
