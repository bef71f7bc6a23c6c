#include "ops/pooling/pooling.h"

#include "ops/reading.h"
#include "ops/rules.h"
#include "ops/scan.h"

#include <algorithm>

namespace dmlref::ops {
namespace {

using simd::Block;
using simd::Reduction;

/// Tiles of this many elements about fill the first-level cache.
constexpr Index usualTileElements = 1 << 13;

/// A window that spans more elements than this is reduced by itself, a block at a time.
constexpr Index mostWindowElements = 1 << 15;

/// The most elements that a box of windows needs at any step of reduceTile; capped, so that it cannot overflow.
Index footprint(const Windows& windows, const Dims& tile) {
    Index elements = 1;
    for (Index axis = 0; axis < windows.rank(); ++axis) {
        const simd::WindowAxis& along = windows[axis];
        const Index span = along.position(tile[axis] - 1, along.taps - 1) + 1 - along.start;
        elements = std::min<Index>(elements * std::max(std::min(span, along.imageSize), tile[axis]), 1 << 30);
    }
    return elements;
}

/// Windows are separable: reducing along each axis in turn takes every tap once. `x` holds the image of `windows`.
template <ComputeType T>
Block<T> reduceTile(Reduction reduction, const Windows& windows, Dims sizes, T* x, T* spare) {
    for (Index axis = 0; axis < windows.rank(); ++axis) {
        if (!windows[axis].isIdentity()) {
            const Block<T> before(x, sizes.product());
            sizes[axis] = windows[axis].count;
            simd::reduceWindows(reduction, windows[axis], sizes.from(axis + 1).product(), before,
                                Block<T>(spare, sizes.product()));
            std::swap(x, spare);
        }
    }
    return {x, sizes.product()};
}

template <ComputeType T>
T reduceOneWindow(Reduction reduction, const Tensor& taps, FunctionRef<void(Block<T>)> prepare) {
    T partial[2] = {simd::reduce(reduction, Block<T>())};
    forEachBlock<T>(taps, [&](Index, Block<T> values) {
        prepare(values);
        partial[1] = simd::reduce(reduction, values);
        partial[0] = simd::reduce(reduction, Block<T>(partial, 2));
    });
    return partial[0];
}

} // namespace

void Pooling::check() const {
    requireDimensionCount(std::ssize(fields.sizes), image.rank() - 2, "the tensors' rank minus 2");
    byOurReading([&] {
        requirePositive("WindowSize", fields.sizes);
        requirePositive("Strides", fields.strides);
        requirePositive("Dilations", fields.dilations);
    });
    requireOfSizes(pooled.sizes.first(2) == image.sizes.first(2), pooled,
                   "its batch and channel counts must be those of {}, which are {}", image.name, image.sizes.first(2));
}

bool Pooling::isGlobal() const {
    const Windows all = windows();
    for (Index axis = 2; axis < all.rank(); ++axis) {
        const simd::WindowAxis& along = all[axis];
        if (along.count != 1 || along.taps != along.imageSize || along.tapsInside(0).size() != along.taps) {
            return false;
        }
    }
    return true;
}

Dims Pooling::axisOrder() const {
    const Dims usual = Dims::iota(image.rank());
    return channelsLast ? Dims{0}.followedBy(usual.from(2)).followedBy({1}) : usual;
}

void Pooling::forEachEmptyWindow(FunctionRef<void(Index, Index)> body) const {
    const Windows all = windows();
    for (Index axis = 2; axis < all.rank(); ++axis) {
        for (Index window = 0; window < all[axis].count; ++window) {
            if (all[axis].tapsInside(window).size() == 0) {
                body(axis, window);
            }
        }
    }
}

template <ComputeType T>
void Pooling::reduce(Reduction reduction, FunctionRef<void(Block<T>)> prepare,
                     FunctionRef<void(const Box&, Block<T>)> finish) const {
    const Windows all = windows().permuted(axisOrder());
    const Tensor source = image.permuted(axisOrder());
    const Tensor target = pooled.permuted(axisOrder());
    const auto deliver = [&](const Box& box, Block<T> results) {
        finish(box, results);
        simd::write(box.of(target), 0, results);
    };
    const Dims one = Dims::filled(all.rank(), 1);
    const Index perWindow = footprint(all, one);
    if (perWindow > mostWindowElements) {
        return parallelForTiles(target.sizes, one, 64 + all.mostTapsInside(), [&](const Box& window) {
            T result = reduceOneWindow(reduction, all.elementsUnder(window.start, source), prepare);
            deliver(window, {&result, 1});
        });
    }
    // Neighbouring tiles read their common border twice, so a tile should be several windows large.
    const Index limit = std::clamp(perWindow * 2048, usualTileElements, 4 * mostWindowElements);
    const Index most = channelsLast ? std::max(limit, mostWindowElements)
                                    : std::clamp(image.sizes.from(2).product(), usualTileElements, limit);
    const Dims tile = tileSizes(target.sizes, [&](const Dims& sizes) { return footprint(all, sizes) <= most; });
    const Index elements = footprint(all, tile);
    parallelForTiles(target.sizes, tile, 2 * elements, [&](const Box& box) {
        const Index pitch = roundUp(elements, simd::windowMargin) + simd::windowMargin;
        const simd::Scratch<T> scratch(simd::windowMargin + 2 * pitch);
        const Windows some = all.only(box);
        const Box reach = some.reach();
        const Block<T> x = scratch.part(simd::windowMargin, reach.count());
        if (x.size() > 0) {
            simd::read(reach.of(source), 0, x);
            prepare(x);
        }
        deliver(box, reduceTile(reduction, some.over(reach), reach.sizes, x.data(), x.data() + pitch));
    });
}

template void Pooling::reduce(Reduction, FunctionRef<void(Block<double>)>,
                              FunctionRef<void(const Box&, Block<double>)>) const;
template void Pooling::reduce(Reduction, FunctionRef<void(Block<float>)>,
                              FunctionRef<void(const Box&, Block<float>)>) const;
template void Pooling::reduce(Reduction, FunctionRef<void(Block<std::int64_t>)>,
                              FunctionRef<void(const Box&, Block<std::int64_t>)>) const;
template void Pooling::reduce(Reduction, FunctionRef<void(Block<std::uint64_t>)>,
                              FunctionRef<void(const Box&, Block<std::uint64_t>)>) const;

void addPoolingOperators(Registry& registry) {
    addAveragePooling(registry);
    addLpPooling(registry);
    addMaxPooling(registry);
}

} // namespace dmlref::ops
