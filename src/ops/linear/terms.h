// Which products make up each element of a matrix product or of a convolution, as lines for model::ProductSums.
#pragma once

#include "model/products.h"
#include "ops/bounding.h"
#include "ops/linear/convolution.h"

#include <functional>

namespace dmlref::ops {

/// Fills lines from `first` on with the elements of a view, and with their errors.
void readLines(const Input& input, model::Lines& lines, Index first = 0);

/// One element's sum, still to be scaled and added to.
using SumWith = FunctionRef<Estimate(const model::Epilogue&)>;

/// `i` is the element's position in the output.
using FinishProduct = FunctionRef<void(Index i, Index row, Index column, SumWith sum)>;

/// What becomes of the sums.
struct ProductUse {
    FinishProduct finish;
    /// Where each true value is this times its sum, plus an addend, Depth::Floors is served without `finish`.
    double scale = 1;
};

/// What is subtracted from the values of a row of A or of a column of B; for a convolution, from the weights of an
/// output channel and from the input. All 0 by default.
struct ZeroPoints {
    std::function<double(Index row)> left;
    std::function<double(Index column)> right;
};

/// [..., M, K] times [..., K, N]. Calls `use.finish` for the wanted elements of `output`, on all threads.
void multiplyWanted(const Input& a, const Input& b, const ZeroPoints& zeroPoints, Limits& output, const Bounding& on,
                    const ProductUse& use);

/// The fields of CONVOLUTION that its integer forms lack.
struct ConvolutionKind {
    ConvolutionMode mode = ConvolutionMode::CrossCorrelation;
    ConvolutionDirection direction = ConvolutionDirection::Forward;
    std::span<const Index> outputPadding = {};
};

/// The same for a convolution. The row is the output channel, and the column the position in its plane.
void convolveWanted(const ConvolutionShape& shape, const ConvolutionKind& kind, const ZeroPoints& zeroPoints,
                    Limits& output, const Bounding& on, const ProductUse& use);

} // namespace dmlref::ops
