// The parts of a softmax, with their errors.
#pragma once

#include "ops/bounding.h"

namespace dmlref::ops {

class Exponentials {
public:
    /// The elements lie along the axes of `sizes`.
    Exponentials(std::vector<Estimate> group, const Dims& sizes, const Bounding& on);

    /// These set the wanted elements of the group's part of an output.
    void defineSoftmax(Limits& output, const Tensor& part) const;
    void defineLogSoftmax(Limits& output, const Tensor& part) const;
    Estimate logSumExp() const { return peak_ + log(total_); }

private:
    Estimate softmax(Index member) const;
    Estimate logSoftmax(Index member, const Estimate& logTotal) const;
    Estimate term(Index member) const {
        return member < std::ssize(firstTerms_) ? firstTerms_[member] : exp(x_[member] + lowering_);
    }

    std::vector<Estimate> x_;
    /// The group's maximum, which is subtracted first. Any other number would do as well, so its error does not count.
    double peak_ = -INFINITY;
    Estimate lowering_;
    /// Each term is needed twice. Those of a very long group would take too much memory to keep.
    std::vector<Estimate> firstTerms_;
    Estimate total_;
    Estimate divisor_;
    Estimate logTotal_;
    /// How much larger a relative error comes of taking exp(x - (peak + log(total))) in place of dividing.
    double ofLogarithm_ = 0;
};

} // namespace dmlref::ops
