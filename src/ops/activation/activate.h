#pragma once

#include "core/desc.h"
#include "simd/finish.h"

#include <optional>

namespace dmlref::ops {

/// Applies an element-wise activation, or ELEMENT_WISE_CLIP, to values on their way to a tensor of `outputType`.
/// Null leaves them as they are.
template <std::floating_point Real>
void activate(const OperatorDesc* activation, DataType outputType, simd::Block<Real> x);

/// Nothing unless the output is stored as FLOAT32, and the activation is null or only clamps.
std::optional<simd::PlainFinish> plainFinishOf(const Tensor& output, const std::optional<Tensor>& bias,
                                               const OperatorDesc* activation);

} // namespace dmlref::ops
