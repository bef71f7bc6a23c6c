// The three ways to compute a correlation, by what the lanes of a vector hold. Their sums have the same bits.
#pragma once

#include "core/parallel.h"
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

/// At most `most` lines, and if the image has enough of them, so many that each thread gets whole bands of it. From one
/// layer to the next, a thread then reads what it wrote itself.
inline Index linesForThreads(const Correlation& c, Index most) {
    const Index threads = currentSettings().threads;
    const Index bands = roundUp(ceilDivide(c.extents[1], most), threads);
    const Index lines = ceilDivide(c.extents[1], bands);
    const bool isEven = c.input.size(0) == 1 && lines * bands * 8 <= c.extents[1] * 9;
    return isEven ? lines : evenPart(c.extents[1], most);
}

} // namespace dmlref::simd
