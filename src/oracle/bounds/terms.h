// The pairs of input elements that are multiplied for one output element of a matrix product or a convolution.
#pragma once

#include "oracle/trial.h"

namespace dmlref::oracle {

class ProductTerms {
public:
    /// For GEMM, CONVOLUTION and their integer and quantized kin.
    explicit ProductTerms(const Trial& trial);

    bool isConvolution() const { return isConvolution_; }
    /// The most terms that an output element can have.
    Index count() const;

    /// Calls `term(a, b)` with an element of A and one of B, or with an input element and its weight. Returns false
    /// when padding meets an infinity or a NaN, as a backend may or may not multiply the two.
    bool forEach(const Dims& output, FunctionRef<void(double, double)> term) const;

private:
    /// -1 for padding.
    Index inputPosition(Index axis, Index output, Index tap) const;

    bool isConvolution_;
    /// [..., M, K] and [..., N, K], or the input and the filter.
    Tensor a_;
    Tensor b_;
    // The rest is for convolutions.
    bool isBackward_ = false;
    Index groups_ = 1;
    Dims computedSizes_;
    Dims strides_;
    Dims dilations_;
    Dims padding_;
};

} // namespace dmlref::oracle
