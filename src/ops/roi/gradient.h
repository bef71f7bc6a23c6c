#pragma once

#include "ops/descs.h"

#include <concepts>

namespace dmlref::ops {

template <std::floating_point Real>
void roiAlignGradients(const RoiAlignGrad& op);

} // namespace dmlref::ops
