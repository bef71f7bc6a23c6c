#include "ops/pooling/windows.h"

#include "simd/tile.h"

#include <algorithm>

namespace dmlref::ops {

using simd::WindowAxis;

Windows::Windows(const Dims& imageSizes, const Dims& counts, const WindowFields& fields) : rank_(imageSizes.size()) {
    for (Index axis = 0; axis < rank_; ++axis) {
        axes_[axis] = {.imageSize = imageSizes[axis], .count = counts[axis]};
        if (const Index spatial = axis - 2; spatial >= 0) {
            axes_[axis].taps = fields.sizes[spatial];
            axes_[axis].stride = fields.strides[spatial];
            axes_[axis].dilation = fields.dilations.empty() ? 1 : fields.dilations[spatial];
            axes_[axis].start = -fields.startPadding[spatial];
        }
    }
}

Dims Windows::counts() const {
    Dims counts;
    for (Index axis = 0; axis < rank_; ++axis) {
        counts.append(axes_[axis].count);
    }
    return counts;
}

Index Windows::mostTapsInside() const {
    Index taps = 1;
    for (Index axis = 0; axis < rank_; ++axis) {
        taps *= std::min(axes_[axis].taps, axes_[axis].imageSize);
    }
    return taps;
}

Box Windows::tapsInside(const Dims& window) const {
    Box taps{window, window};
    for (Index axis = 0; axis < rank_; ++axis) {
        const simd::Range inside = axes_[axis].tapsInside(window[axis]);
        taps.start[axis] = inside.begin;
        taps.sizes[axis] = inside.size();
    }
    return taps;
}

Tensor Windows::elementsUnder(const Dims& window, const Tensor& image) const {
    Tensor view = image;
    for (Index axis = 0; axis < rank_; ++axis) {
        const WindowAxis& along = axes_[axis];
        const simd::Range taps = along.tapsInside(window[axis]);
        view.sizes[axis] = taps.size();
        view.offset += taps.size() > 0 ? along.position(window[axis], taps.begin) * image.strides[axis] : 0;
        view.strides[axis] *= taps.size() > 1 ? along.dilation : 1;
    }
    return view;
}

Box Windows::reach() const {
    Box part;
    for (Index axis = 0; axis < rank_; ++axis) {
        const WindowAxis& along = axes_[axis];
        const Index begin = std::clamp<Index>(along.start, 0, along.imageSize);
        const Index end = std::clamp(along.position(along.count - 1, along.taps - 1) + 1, begin, along.imageSize);
        part.start.append(begin);
        part.sizes.append(end - begin);
    }
    return part;
}

Box Windows::overlapping() const {
    Box windows;
    for (Index axis = 0; axis < rank_; ++axis) {
        const WindowAxis& along = axes_[axis];
        const Index begin = simd::stepsToReach(along.position(0, along.taps - 1), along.stride, 0, along.count);
        const Index end = simd::stepsToReach(along.start, along.stride, along.imageSize, along.count);
        windows.start.append(begin);
        windows.sizes.append(end - begin);
    }
    return windows;
}

Windows Windows::only(const Box& windows) const {
    Windows result = *this;
    for (Index axis = 0; axis < rank_; ++axis) {
        result.axes_[axis].start = axes_[axis].position(windows.start[axis], 0);
        result.axes_[axis].count = windows.sizes[axis];
    }
    return result;
}

Windows Windows::over(const Box& part) const {
    Windows result = *this;
    for (Index axis = 0; axis < rank_; ++axis) {
        result.axes_[axis].start -= part.start[axis];
        result.axes_[axis].imageSize = part.sizes[axis];
    }
    return result;
}

Windows Windows::permuted(const Dims& order) const {
    Windows result = *this;
    for (Index axis = 0; axis < rank_; ++axis) {
        result.axes_[axis] = axes_[order[axis]];
    }
    return result;
}

Windows Windows::byTap() const {
    Windows result = *this;
    for (WindowAxis& along : std::span(result.axes_).first(rank_)) {
        std::swap(along.count, along.taps);
        std::swap(along.stride, along.dilation);
    }
    return result;
}

template <ComputeType T>
void sumIntoParts(const Tensor& image, FunctionRef<void(const Box&, simd::Block<T>)> add, bool channelsLast) {
    // A window is visited once for each part that it overlaps, so a plane is cut only when it is large. Planes that
    // share their cache lines stay together, and so do as many lines of an image whose channels are last.
    const Index planes = channelsLast || image.stride(1) == 1 ? 16 : 1;
    const Index mostSums = std::clamp<Index>(planes * image.sizes.from(2).product(), 1 << 13, 1 << 17);
    const Dims tile = tileSizes(image.sizes, [&](const Dims& sizes) { return sizes.product() <= mostSums; });
    parallelForTiles(image.sizes, tile, tile.product() * 8, [&](const Box& part) {
        const simd::Scratch<T> sums(part.count());
        simd::assign(sums, T{0});
        add(part, sums);
        simd::copyTile(sums.shaped(part.sizes), part.of(image));
    });
}

template <ComputeType T>
void sumIntoImage(const Tensor& image, const Windows& windows, AddWindow<T> addWindow) {
    sumIntoParts<T>(image, [&](const Box& part, simd::Block<T> sums) {
        const Windows local = windows.over(part);
        const Box overlapping = local.overlapping();
        Dims step = Dims::filled(image.rank(), 0);
        for (Index i = overlapping.count(); i > 0; --i, advance(step, overlapping.sizes)) {
            Dims window = overlapping.start;
            for (Index axis = 0; axis < window.size(); ++axis) {
                window[axis] += step[axis];
            }
            addWindow(window, part, local, sums);
        }
    });
}

template void sumIntoParts(const Tensor&, FunctionRef<void(const Box&, simd::Block<double>)>, bool);
template void sumIntoParts(const Tensor&, FunctionRef<void(const Box&, simd::Block<float>)>, bool);
template void sumIntoImage(const Tensor&, const Windows&, AddWindow<double>);
template void sumIntoImage(const Tensor&, const Windows&, AddWindow<float>);
template void sumIntoImage(const Tensor&, const Windows&, AddWindow<std::uint64_t>);

} // namespace dmlref::ops
