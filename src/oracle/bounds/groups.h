// Groups of elements that differ only in some axes, with their sums and their softmax.
#pragma once

#include "core/desc.h"
#include "oracle/model/sum.h"
#include "oracle/output_check.h"

namespace dmlref::oracle {

/// Groups, and the members of each, are numbered in row-major order.
class Groups {
public:
    Groups(const Dims& sizes, const Dims& axes);
    /// Over the axes where `reducedSizes` has a 1.
    static Groups reducedTo(const Dims& sizes, const Dims& reducedSizes);

    Index count() const { return sizes_.product() / length(); }
    Index length() const { return std::ssize(offsets_); }
    /// With 1 for the axes of a group.
    const Dims& reducedSizes() const { return reducedSizes_; }

    /// A member's row-major position in the whole tensor.
    Index position(Index group, Index member) const { return startOf(group) + offsets_[member]; }
    /// Of a tensor that is broadcast to the whole one.
    std::vector<double> read(const Tensor& tensor, Index group) const;
    bool anyOpen(const OutputCheck& output, Index group) const;
    void bound(OutputCheck& output, Index group, FunctionRef<Estimate(Index member)> estimate) const;

    /// On all threads.
    void forEach(FunctionRef<void(Index group)> body) const;

private:
    Index startOf(Index group) const { return dot(coordinatesOf(group, reducedSizes_), strides_); }

    Dims sizes_;
    Dims reducedSizes_;
    Dims strides_;
    /// The axes of a group come last.
    Dims order_;
    std::vector<Index> offsets_;
};

/// The shortcut for an output of sums of `length` terms. `magnitudes` has the sums of their absolute values; without
/// it, the results' own serve, which are never larger.
void settleTypicalSums(OutputCheck& output, Index length, double* magnitudes);

/// The axes of an ACTIVATION_SOFTMAX or its like: its Axes field, or else the last.
Dims softmaxAxes(const OperatorDesc& desc, Index rank);

/// The parts of a softmax.
struct Exponentials {
    /// The group's maximum, which is subtracted first.
    double peak = -INFINITY;
    std::vector<Estimate> terms;
    Estimate total;

    Exponentials(std::span<const Estimate> group, const Arithmetic& arithmetic);

    /// terms[member] / total
    Estimate share(Index member) const;
};

} // namespace dmlref::oracle
