#pragma once

#include "core/settings.h"

namespace dmlref::simd {

/// Highway's name of the target that kernels use under a ceiling: "AVX3", "AVX2", or that of the baseline.
const char* targetName(SimdLevel ceiling);

} // namespace dmlref::simd
