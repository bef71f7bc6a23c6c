// The geometry that CONVOLUTION shares with its integer and quantized forms.
#pragma once

#include "simd/correlation.h"

namespace dmlref::ops {

struct ConvolutionShape {
    const Tensor& input;
    const Tensor& filter;
    const Tensor& output;
    std::span<const Index> strides;
    std::span<const Index> dilations;
    std::span<const Index> startPadding;
    Index groups;

    template <typename Desc>
    static ConvolutionShape of(const Desc& op) {
        return {op.InputTensor, op.FilterTensor, op.OutputTensor, op.Strides,
                op.Dilations,   op.StartPadding, op.GroupCount};
    }

    /// The spatial sizes of the output are free: DirectML's clients depart from the usual formula.
    void check(ConvolutionDirection direction) const;

    /// [N, channels, spatial...] as [N, group, channel, three spatial axes]
    Tensor grouped(const Tensor& tensor) const;

    /// A tensor of one element, or of one per output channel, as [group, channel]
    Tensor perChannel(const Tensor& parameter) const;

    /// The sums of a forward cross-correlation.
    simd::Correlation correlation() const;
};

} // namespace dmlref::ops
