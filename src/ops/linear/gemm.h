#pragma once

#include "ops/descs.h"

#include <optional>

namespace dmlref::ops {

class Registry;
void addGemm(Registry& registry);

inline Tensor transformed(const Tensor& tensor, MatrixTransform transform) {
    return transform == MatrixTransform::Transpose ? tensor.transposed() : tensor;
}

inline bool fusesSoftmax(const Gemm& op) {
    return op.FusedActivation != nullptr && (op.FusedActivation->type() == OperatorType::ActivationSoftmax ||
                                             op.FusedActivation->type() == OperatorType::ActivationSoftmax1);
}

/// [..., M, K] times [..., K, N] gives [..., M, N]. Refusals show the sizes of `a` and `b` as they are multiplied.
void checkProductSizes(const Tensor& a, const Tensor& b, const Tensor& output);

struct Gemm;

/// B as it is multiplied; nothing for a GEMM with a fused softmax.
std::optional<Tensor> rightFactorOfPlainGemm(const Gemm& op);

/// Such a GEMM, where BTensor.packed is what simd::packNibbles made and BTensor.data is not read.
void multiplyByNibbles(const Gemm& op, Index blockDepth);

} // namespace dmlref::ops
