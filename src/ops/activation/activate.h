#pragma once

#include "core/desc.h"
#include "simd/block.h"

namespace dmlref::ops {

/// Applies an element-wise activation, or ELEMENT_WISE_CLIP, to values on their way to a tensor of `outputType`.
/// Null leaves them as they are.
template <std::floating_point Real>
void activate(const OperatorDesc* activation, DataType outputType, simd::Block<Real> x);

} // namespace dmlref::ops
