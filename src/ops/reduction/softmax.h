#pragma once

#include "core/desc.h"
#include "simd/block.h"

namespace dmlref::ops {

/// x = exp(x - max(x)) / sum(exp(x - max(x)))
template <std::floating_point Real>
void softmax(simd::Block<Real> x);

/// The axes of an ACTIVATION_SOFTMAX or ACTIVATION_SOFTMAX1 that is fused into the operator that writes `tensor`.
/// Throws InvalidArgument when they break a rule.
Dims softmaxAxes(const OperatorDesc& activation, const Tensor& tensor);

/// The softmax of every group over `axes`, on all threads. The two tensors may be the same.
template <std::floating_point Real>
void softmax(const Tensor& input, const Tensor& output, const Dims& axes);

} // namespace dmlref::ops
