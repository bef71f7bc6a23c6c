#pragma once

#include "core/tensor.h"

namespace dmlref::ops {

class Registry;
void addGemm(Registry& registry);

/// [..., M, K] times [..., K, N] gives [..., M, N]. Refusals show the sizes of `a` and `b` as they are multiplied.
void checkProductSizes(const Tensor& a, const Tensor& b, const Tensor& output);

} // namespace dmlref::ops
