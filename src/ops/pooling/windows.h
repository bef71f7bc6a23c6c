// The geometry of sliding windows, for pooling, FOLD and UNFOLD.
#pragma once

#include "ops/box.h"
#include "simd/window.h"

#include <array>

namespace dmlref::ops {

/// A desc's window fields, each with one value per spatial axis.
struct WindowFields {
    std::span<const Index> sizes;
    std::span<const Index> strides;
    /// Empty where the operator has no such field.
    std::span<const Index> dilations;
    std::span<const Index> startPadding;
    std::span<const Index> endPadding;
};

/// The windows over an image [N, C, spatial...]. Batch and channel count as axes with one tap for each window.
class Windows {
public:
    /// `counts` is the number of windows along each axis, N and C included.
    Windows(const Dims& imageSizes, const Dims& counts, const WindowFields& fields);

    Index rank() const { return rank_; }
    const simd::WindowAxis& operator[](Index axis) const { return axes_[axis]; }
    Dims counts() const;
    /// The most taps that one window can have inside the image.
    Index mostTapsInside() const;

    /// Which taps of a window lie inside the image.
    Box tapsInside(const Dims& window) const;
    /// The elements of the image under those taps.
    Tensor elementsUnder(const Dims& window, const Tensor& image) const;
    /// The part of the image from the first tap to the last.
    Box reach() const;
    /// The windows that neither end before the image nor start after it.
    Box overlapping() const;

    /// Some of the windows, numbered from 0.
    Windows only(const Box& windows) const;
    /// The same windows, with a part of the image as their image.
    Windows over(const Box& part) const;
    /// Axis i of the result is axis order[i] of this.
    Windows permuted(const Dims& order) const;
    /// With the roles of windows and taps exchanged: each tap is a window over all that it visits.
    Windows byTap() const;

private:
    Index rank_;
    std::array<simd::WindowAxis, 8> axes_;
};

/// Writes each part of `image`, which is one run of row-major positions, as the sums that `add` makes out of zeros.
/// With `channelsLast`, the image is [N, spatial..., C].
template <ComputeType T>
void sumIntoParts(const Tensor& image, FunctionRef<void(const Box& part, simd::Block<T> sums)> add,
                  bool channelsLast = false);

/// The transpose of reading windows: each element of `image` becomes the sum of what the windows contribute to it,
/// taken in their row-major order. `addWindow(window, part, local, sums)` adds one window's contributions to the packed
/// `sums` of a part of the image; `local` is `windows.over(part)`.
template <ComputeType T>
using AddWindow = FunctionRef<void(const Dims& window, const Box& part, const Windows& local, simd::Block<T> sums)>;

template <ComputeType T>
void sumIntoImage(const Tensor& image, const Windows& windows, AddWindow<T> addWindow);

} // namespace dmlref::ops
