// Correlations whose groups have one channel each, with a group in each lane of a vector. That suits images whose
// channels are adjacent, and maps too small to fill vectors. The sums have the same bits as those of `correlate`.
#pragma once

#include "simd/correlation.h"

namespace dmlref::simd {

bool suitsGroupsAsLanes(const Correlation& correlation);

/// Its tiles are transposed.
template <std::floating_point T>
void correlateGroupsAsLanes(const Correlation& correlation, FunctionRef<void(const CorrelationTile<T>&)> finish);

} // namespace dmlref::simd
