#include "ops/reduction/exponentials.h"

namespace dmlref::ops {

Exponentials::Exponentials(std::vector<Estimate> group, const Dims& sizes, const Bounding& on) : x_(std::move(group)) {
    for (const Estimate& x : x_) {
        peak_ = std::fmax(peak_, x.value);
    }
    lowering_ = on.given(-peak_);
    constexpr Index mostKept = 1 << 18;
    const Index kept = std::min(std::ssize(x_), mostKept);
    firstTerms_.reserve(kept);
    for (Index member = 0; member < kept; ++member) {
        firstTerms_.push_back(term(member));
    }
    model::Sum sum = on.sum(sizes);
    sum.leaveSizeOpen();
    for (Index member = 0; member < std::ssize(x_); ++member) {
        sum.add(term(member));
    }
    total_ = std::isfinite(peak_) ? sum.total() : sum.total().unbounded();
    logTotal_ = narrowed(log(narrowed(total_))).shared();
    divisor_ = total_.shared();
    // Far from 0, the sum of the peak and the logarithm is too coarse to be used.
    const double epsilon = on.arithmetic().steps.epsilon;
    const double ofSum = std::min((peak_ + log(total_.withError({}))).limit(), 128 * epsilon);
    const double ofLongerArgument = 2.5 * epsilon * std::log(total_.value);
    ofLogarithm_ = std::max(ofSum + ofLongerArgument - reciprocalError(on.arithmetic()), 0.0);
}

Estimate Exponentials::softmax(Index member) const {
    const Estimate numerator = term(member);
    const Estimate quotient = numerator / divisor_;
    if (!quotient.error.isBounded() || !std::isfinite(quotient.value) || quotient.value == 0) {
        return quotient;
    }
    // The term's error is in the total too, and as far as the term makes up the total, the two cancel.
    const double share = numerator.value / total_.reach();
    const double ofOwnTerm = std::min(numerator.limit(), total_.limit()) * quotient.value / total_.reach();
    Error error = quotient.error;
    error.worst = std::max(error.worst - 2 * ofOwnTerm * share, 0.0);
    return quotient.withError(error + Error::upTo(ofLogarithm_ * quotient.value));
}

Estimate Exponentials::logSoftmax(Index member, const Estimate& logTotal) const {
    return ((x_[member] - peak_) - logTotal).orAs(x_[member] - (peak_ + logTotal));
}

void Exponentials::defineSoftmax(Limits& output, const Tensor& part) const {
    const auto apartFromTotal = [&](Index member) {
        const Estimate share = term(member) / total_.withError({});
        // A block of elements may have a maximum of its own, and be rescaled by one more exp.
        const model::Arithmetic& arithmetic = *share.arithmetic;
        const double further =
            model::expError(1.25 * std::log(total_.value) + std::abs(x_[member].value) / 4, arithmetic);
        const double leastTotal = std::max(total_.value - total_.limit(), 0.0);
        return std::pair(share.value, Error::upTo((share.limit() + further * share.value) * total_.value / leastTotal));
    };
    output.defineRow(
        part, [&](Index member) { return softmax(member); }, apartFromTotal, total_.value);
}

void Exponentials::defineLogSoftmax(Limits& output, const Tensor& part) const {
    output.defineRow(
        part, [&](Index member) { return logSoftmax(member, logTotal_); },
        [&](Index member) {
            return std::pair(1.0, Error::upTo(logSoftmax(member, logTotal_.withError({})).limit() +
                                              2 * total_.format().ulp(logTotal_.limit())));
        },
        total_.value);
}

} // namespace dmlref::ops
