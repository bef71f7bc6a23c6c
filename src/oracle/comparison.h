// One output of a backend, set against its limits.
#pragma once

#include "oracle/intermediate.h"
#include "oracle/verdict.h"
#include "simd/block.h"

namespace dmlref::oracle {

/// How far one element is from its true value.
struct Miss {
    double distance = 0;
    /// How much of that the last rounding to the output's type explains.
    double slack = 0;

    double excess() const { return std::max(distance - slack, 0.0); }
};

/// The largest legal distance from an element's true value, on either side and with the last rounding.
double limitOf(const ops::Limits& limits, Index i, bool isRounded);

/// Elements are numbered in row-major order. One that is the true value, rounded, lies within any limit; so only the
/// others need theirs, besides a sample that shows how wide the limits are.
class Comparison {
public:
    /// With `isRounded`, the errors of the limits leave out the rounding to the output's type.
    Comparison(ops::Limits& limits, const Tensor& actual, bool isRounded, std::vector<Index> sample);

    ops::Limits& limits() const { return limits_; }
    const Tensor& actual() const { return actual_; }
    Index count() const { return limits_.count(); }
    std::span<const Index> sample() const { return sample_; }
    /// The part of the sample whose limits are full ones. The others' are those of their moments.
    std::vector<Index> studied;

    double actualAt(Index i) const { return ops::numberAt(actual_, offsetOfActual(i)); }
    double exactAt(Index i) const { return limits_.exactAt(i); }
    Index offsetOfActual(Index i) const { return isPacked_ ? i : actual_.offsetOf(coordinatesOf(i, actual_.sizes)); }
    Miss missAt(Index i) const;
    double widthAt(Index i) const { return limitOf(limits_, i, isRounded_); }
    /// Whether it is one of the element's alternatives.
    bool isAlternative(Index i) const;

    /// Calls `body` with each defined element that is not its true value, rounded, nor less than `least` from it.
    void forEachOffBy(double least, FunctionRef<void(Index)> body) const;
    /// Asks for the limits of the elements that differ, or of those that fail so far, but not for the sample's. Returns
    /// how many.
    Index wantDiffering();
    Index wantFailing();
    /// Once the floors of the wanted elements are set: no longer asks for the limits of those that can then neither
    /// fail nor be the worst. Their ratios are those to their floors.
    void settleByFloors();
    /// Sets the ratios of the elements whose limits were wanted, and are now set.
    void rate();

    /// ElementFacts::errorOverBound, as last rated.
    double ratioAt(Index i) const { return ratios_.empty() ? 0 : ratios_[i]; }
    Index worst() const { return worst_; }
    /// An element passes if it does so in either comparison, and so does the whole tensor.
    void takeBetterOf(const Comparison& other);
    /// Makes the checks of the whole tensor, once the sample's limits are set.
    void rateSample();
    bool failsAsAWhole() const { return rowDisagreement_ > 1 || (statistic_ && !statistic_->passed()); }
    bool fails() const { return failsAsAWhole() || ratioAt(worst()) > 1; }

    /// All but the name, the causes and the doubt.
    TensorVerdict verdict() const;

private:
    void findDiffering();
    void findWorst();
    /// Calls `body(first, |actual - exact|)` on blocks that cover a range.
    void forEachDistances(Index begin, Index end, FunctionRef<void(Index, simd::Block<double>)> body) const;
    double limitAt(Index i, const Miss& miss) const;
    double errorOverBound(Index i) const;
    ElementFacts factsAt(Index i) const;

    ops::Limits& limits_;
    Tensor actual_;
    bool isPacked_;
    bool isRounded_;
    std::vector<Index> sample_;
    ops::Zeroed<std::uint8_t> differs_;
    /// Empty while no element differs.
    std::vector<float> ratios_;
    Index worst_;
    std::optional<Statistic> statistic_;
    double rowDisagreement_ = 0;
};

} // namespace dmlref::oracle
