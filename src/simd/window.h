// Reductions over sliding windows, one axis at a time.
#pragma once

#include "simd/block.h"

#include <algorithm>

namespace dmlref::simd {

struct Range {
    Index begin;
    Index end;

    Index size() const { return end - begin; }
};

/// How many steps from `from` it takes to get to `target` or past it, but at most `most`.
inline Index stepsToReach(Index from, Index step, Index target, Index most) {
    const Index distance = std::max<Index>(target - from, 0);
    return std::min(step == 1 ? distance : ceilDivide(distance, step), most);
}

/// Sliding windows along one axis of an image. A tap is one element of a window.
struct WindowAxis {
    Index imageSize;
    /// The number of windows.
    Index count;
    Index taps = 1;
    Index stride = 1;
    Index dilation = 1;
    /// The position of the first tap of the first window: minus the start padding.
    Index start = 0;

    /// Positions far beyond any image are capped, as the product of two UINTs may not fit an Index.
    Index position(Index window, Index tap) const {
        const auto cappedProduct = [](std::uint64_t a, std::uint64_t b) {
            return static_cast<Index>(std::min(a * b, std::uint64_t{1} << 40));
        };
        return start + cappedProduct(window, stride) + cappedProduct(tap, dilation);
    }

    Range tapsInside(Index window) const {
        const Index first = position(window, 0);
        return {stepsToReach(first, dilation, 0, taps), stepsToReach(first, dilation, imageSize, taps)};
    }

    /// True when window i is just element i.
    bool isIdentity() const { return taps == 1 && start == 0 && count == imageSize && (stride == 1 || count == 1); }
};

/// reduceWindows may load this many elements before and after x, and overwrite as many after y.
inline constexpr Index windowMargin = 64;

/// With x as [outer, axis.imageSize, inner] and y as [outer, axis.count, inner]: y[o, w, i] is the reduction of
/// x[o, axis.position(w, tap), i] over the taps inside the image, in their order. For Sum and Maximum only;
/// of equal maxima it keeps the first.
template <ComputeType T>
void reduceWindows(Reduction reduction, const WindowAxis& axis, Index inner, Block<T> x, Block<T> y);

} // namespace dmlref::simd
