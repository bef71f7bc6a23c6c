#include "oracle/bounds/groups.h"

#include "core/parallel.h"
#include "oracle/model/functions.h"
#include "simd/transfer.h"

namespace dmlref::oracle {

Groups::Groups(const Dims& sizes, const Dims& axes)
    : sizes_(sizes), reducedSizes_(sizes), strides_(packedStrides(sizes)) {
    Dims memberSizes = Dims::filled(sizes.size(), 1);
    Dims reducedAxes;
    for (Index axis = 0; axis < sizes.size(); ++axis) {
        if (axes.contains(axis)) {
            std::swap(memberSizes[axis], reducedSizes_[axis]);
        }
        (axes.contains(axis) ? reducedAxes : order_).append(axis);
    }
    order_ = order_.followedBy(reducedAxes);
    Dims member = Dims::filled(sizes.size(), 0);
    do {
        offsets_.push_back(dot(member, strides_));
    } while (advance(member, memberSizes));
}

Groups Groups::reducedTo(const Dims& sizes, const Dims& reducedSizes) {
    Dims axes;
    for (Index axis = 0; axis < sizes.size(); ++axis) {
        if (reducedSizes[axis] == 1) {
            axes.append(axis);
        }
    }
    return {sizes, axes};
}

std::vector<double> Groups::read(const Tensor& tensor, Index group) const {
    std::vector<double> values(offsets_.size());
    simd::read(tensor.broadcastTo(sizes_).permuted(order_), group * length(),
               simd::Block<double>(values.data(), length()));
    return values;
}

bool Groups::anyOpen(const OutputCheck& output, Index group) const {
    const Index start = startOf(group);
    return std::any_of(offsets_.begin(), offsets_.end(), [&](Index offset) { return output.isOpen(start + offset); });
}

void Groups::bound(OutputCheck& output, Index group, FunctionRef<Estimate(Index)> estimate) const {
    const Index start = startOf(group);
    for (Index member = 0; member < length(); ++member) {
        if (output.isOpen(start + offsets_[member])) {
            output.bound(start + offsets_[member], estimate(member));
        }
    }
}

void Groups::forEach(FunctionRef<void(Index)> body) const {
    parallelForEach(count(), 16 * length(), body);
}

void settleTypicalSums(OutputCheck& output, Index length, double* magnitudes) {
    output.settleIfTypical(leastReachOfSum(length), [&](Index first, simd::Block<double> sums) {
        simd::apply(simd::Unary::Abs, sums);
        sums += magnitudes == nullptr ? sums : simd::Block<double>(magnitudes + first, sums.size());
        // The terms' own roundings are systematic, and so count in full at the end of the reach.
        sums *= leastDeviationOfSum(length, float32) + float32.unit() / leastReachOfSum(length);
    });
}

Dims softmaxAxes(const OperatorDesc& desc, Index rank) {
    return desc.schema->indexOf("Axes") >= 0 ? Dims(desc["Axes"].integers) : Dims{rank - 1};
}

Exponentials::Exponentials(std::span<const Estimate> group, const Arithmetic& arithmetic) {
    for (const Estimate& x : group) {
        peak = std::fmax(peak, x.value);
    }
    Sum sum(arithmetic);
    for (const Estimate& x : group) {
        // Nothing can come of an element this far down, even if the difference overflows.
        const bool vanishes = x.value + x.limit() - peak < -1000;
        sum.add(terms.emplace_back(vanishes ? given(0, arithmetic) : exp(x - peak)));
    }
    total = std::isfinite(peak) ? sum.total() : sum.total().unbounded();
}

Estimate Exponentials::share(Index member) const {
    const Estimate& term = terms[member];
    const Estimate quotient = term / total;
    if (!quotient.error.isBounded() || !std::isfinite(quotient.value)) {
        return quotient;
    }
    // The term's error is in the total too, and as far as the term makes up the total, the two cancel.
    const Error cancelled = term.error * (2 * quotient.value / total.reach());
    const Error& error = quotient.error;
    return {quotient.value,
            {error.worst - cancelled.worst, error.systematic - cancelled.systematic, error.deviation},
            quotient.format};
}

} // namespace dmlref::oracle
