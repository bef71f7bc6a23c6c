// The three ways to compute a correlation, by what the lanes of a vector hold. Their sums have the same bits.
#pragma once

#include "simd/correlation.h"

#include <algorithm>

namespace dmlref::simd {

/// For any correlation. The right-hand rows of its products are overlapping windows of a small patch of the input.
template <std::floating_point T>
void correlateWithPositionLanes(const Correlation& correlation, TileFinish<T> finish,
                                const std::optional<PlainFinish>& plain);

/// For groups with many output channels. The windows are the left-hand rows, and the filter is a right factor.
bool allowsChannelLanes(const Correlation& correlation);
template <std::floating_point T>
void correlateWithChannelLanes(const Correlation& correlation, TileFinish<T> finish,
                               const std::optional<PlainFinish>& plain);

/// For groups that have one channel each.
bool allowsGroupLanes(const Correlation& correlation);
template <std::floating_point T>
void correlateWithGroupLanes(const Correlation& correlation, TileFinish<T> finish,
                             const std::optional<PlainFinish>& plain);

/// Whether floats hold the sums of mostExactByteProducts products exactly, and those of one input channel are no more.
bool multipliesBytes(const Correlation& correlation);

/// The filter of a group as a right factor: [c, k, m].
inline Tensor factorOfGroup(const Tensor& filter, Index group) {
    return filter.select(0, group).permuted({1, 2, 3, 4, 0});
}

/// The size of equal parts of `total` that are at most about `most`.
inline Index evenPart(Index total, Index most, Index multiple = 1) {
    return std::min(total, roundUp(ceilDivide(total, ceilDivide(total, most)), multiple));
}

} // namespace dmlref::simd
