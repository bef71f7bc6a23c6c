// Which elements a normalization takes together. The kernels and the definitions share this.
#pragma once

#include "ops/descs.h"
#include "ops/reduction/groups.h"

namespace dmlref::ops {

inline MeanVarianceNormalization2 newest(const MeanVarianceNormalization2& op) {
    return op;
}

template <typename Desc>
MeanVarianceNormalization2 withAxes(const Desc& op, std::span<const Index> axes) {
    return {.InputTensor = op.InputTensor,
            .ScaleTensor = op.ScaleTensor,
            .BiasTensor = op.BiasTensor,
            .OutputTensor = op.OutputTensor,
            .AxisCount = std::ssize(axes),
            .Axes = axes,
            .UseMean = true,
            .UseVariance = op.NormalizeVariance,
            .Epsilon = op.Epsilon,
            .FusedActivation = op.FusedActivation};
}

inline MeanVarianceNormalization2 newest(const MeanVarianceNormalization1& op) {
    return withAxes(op, op.Axes);
}

inline MeanVarianceNormalization2 newest(const MeanVarianceNormalization& op) {
    static constexpr Index channelHeightWidth[] = {1, 2, 3};
    return withAxes(op, std::span(channelHeightWidth).subspan(op.CrossChannel ? 0 : 1));
}

/// The axes along which elements share one element of a statistic.
inline Dims sharedAxesOf(const Dims& statisticSizes) {
    Dims axes;
    for (Index axis = 0; axis < statisticSizes.size(); ++axis) {
        if (statisticSizes[axis] == 1) {
            axes.append(axis);
        }
    }
    return axes;
}

/// Of LOCAL_RESPONSE_NORMALIZATION: along each of its axes, the window of position i is from i - before to i + after.
struct LocalWindow {
    Dims axes;
    Index before;
    Index after;

    template <typename Desc>
    static LocalWindow of(const Desc& op) {
        return {op.CrossChannel ? Dims{1} : Dims{2, 3}, (op.LocalSize - 1) / 2, op.LocalSize / 2};
    }

    /// The positions whose windows contain i.
    LocalWindow mirrored() const { return {axes, after, before}; }
};

} // namespace dmlref::ops
