// Which tap of a window holds its maximum: the first greatest, where NaN loses to any number. A winner is given as its
// row-major position in the whole image.
#pragma once

#include "ops/pooling/pooling.h"

namespace dmlref::ops {

/// Of an empty window. No element has this position, as a tensor has at most this many.
inline constexpr Index noWinner = UINT32_MAX;

/// Of the windows from row-major position `first` on, one at a time.
void listWinners(const Windows& windows, const Tensor& image, Index first, simd::Block<Index> winners);

/// Of all windows, on all threads. Positions count with the axes in the order of `pooling.axisOrder()`.
void findWinners(const Pooling& pooling, const Tensor& winners, Index ofEmptyWindow);

} // namespace dmlref::ops
