#include "ops/pooling/winners.h"

#include "ops/exact_type.h"
#include "simd/lanes.h"
#include "simd/order.h"
#include "simd/tile.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

namespace dmlref::ops {
namespace {

using simd::Block;

constexpr Index mostTapsInTurn = 256;

/// `positions` is a view whose offsets are the positions of the image's elements.
Index winnerOf(const Windows& windows, const Dims& window, const Tensor& image, const Tensor& positions) {
    const Tensor taps = windows.elementsUnder(window, image);
    Index winner = -1;
    withComputeType<double>(image.type, [&]<typename T>(T greatest) {
        Index tap = 0;
        forEachOffset(taps, [&](Index at) {
            const T value = taps.load<T>(at);
            if (winner < 0 || value > greatest || (std::isnan(greatest) && !std::isnan(value))) {
                greatest = value;
                winner = tap;
            }
            ++tap;
        });
    });
    if (winner < 0) {
        return noWinner;
    }
    const Tensor under = windows.elementsUnder(window, positions);
    return under.offsetOf(coordinatesOf(winner, under.sizes));
}

Tensor positionsOf(const Tensor& image) {
    return Tensor::over(nullptr, image.type, image.sizes);
}

/// Whether windows are so small, and lie so near the image, that many can be searched together.
bool areOrdinary(const Windows& windows) {
    constexpr Index far = 1 << 10;
    Index taps = 1;
    for (Index axis = 0; axis < windows.rank(); ++axis) {
        const simd::WindowAxis& along = windows[axis];
        taps = std::min(taps * along.taps, far);
        if (std::max({along.stride, along.dilation, -along.start, along.count - along.imageSize}) > far) {
            return false;
        }
    }
    return taps <= mostTapsInTurn;
}

/// Takes each tap in turn, for all windows together. Leaves -1 for a window that holds no number.
void searchTogether(const Windows& windows, const Tensor& image, const Tensor& positions, Block<Index> winners) {
    constexpr float absent = std::numeric_limits<float>::quiet_NaN();
    const Index count = winners.size();
    const simd::Scratch<float> storage(2 * count);
    const Block<float> values = storage.first(count);
    const Block<float> greatest = storage.part(count, count);
    // From a window's first tap. It may wrap, as a position fits in 32 bits.
    std::vector<std::uint32_t> offsets(count);
    std::uint32_t* bestOffsets = offsets.data();
    simd::assign(greatest, absent);

    Tensor firstTaps = positions;
    Dims tapSteps = positions.strides;
    for (Index axis = 0; axis < windows.rank(); ++axis) {
        firstTaps.offset += windows[axis].start * positions.stride(axis);
        firstTaps.sizes[axis] = windows[axis].count;
        firstTaps.strides[axis] *= windows[axis].stride;
        tapSteps[axis] *= windows[axis].dilation;
    }
    const Windows taps = windows.byTap();
    const Dims tapCounts = taps.counts();
    Dims tap = Dims::filled(windows.rank(), 0);
    for (Index number = 0; number < tapCounts.product(); ++number, advance(tap, tapCounts)) {
        const Box inside = taps.tapsInside(tap);
        if (inside.count() < count) {
            simd::assign(values, absent);
        }
        simd::copyTile(taps.elementsUnder(tap, image), inside.of(values.shaped(firstTaps.sizes)));
        simd::forEachLane(count, [=, offset = static_cast<std::uint32_t>(dot(tap, tapSteps))](Index i) {
            const float value = values[i];
            const float best = greatest[i];
            const std::uint32_t bestOffset = bestOffsets[i];
            const bool wins = !(value <= best) & (value == value);
            greatest[i] = wins ? value : best;
            bestOffsets[i] = wins ? offset : bestOffset;
        });
    }
    simd::listOffsets(firstTaps.merged(), 0, winners);
    simd::forEachLane(count, [=](Index i) {
        const Index position = static_cast<std::uint32_t>(winners[i]) + bestOffsets[i];
        winners[i] = greatest[i] == greatest[i] ? position : -1;
    });
}

} // namespace

void listWinners(const Windows& windows, const Tensor& image, Index first, Block<Index> winners) {
    const Tensor positions = positionsOf(image);
    const Dims counts = windows.counts();
    Dims window = coordinatesOf(first, counts);
    for (Index& winner : winners) {
        winner = winnerOf(windows, window, image, positions);
        advance(window, counts);
    }
}

void findWinners(const Pooling& pooling, const Tensor& winners, Index ofEmptyWindow) {
    const Dims order = pooling.inMemoryOrder().axisOrder();
    const Windows all = pooling.windows().permuted(order);
    const Tensor image = pooling.image.permuted(order);
    const Tensor positions = pooling.channelsLast ? positionsOf(image) : positionsOf(pooling.image).permuted(order);
    const Tensor target = winners.permuted(order);
    const bool searchesTogether = fitsFloat(image) && areOrdinary(all);
    const Index most = std::clamp<Index>((1 << 19) / all.mostTapsInside(), 1, 2048);
    const Dims tile = tileSizes(target.sizes, [&](const Dims& sizes) { return sizes.product() <= most; });
    parallelForTiles(target.sizes, tile, tile.product() * (4 + all.mostTapsInside()), [&](const Box& box) {
        const Windows windows = all.only(box);
        const simd::Scratch<Index> found(box.count());
        searchesTogether ? searchTogether(windows, image, positions, found) : simd::assign(found, -1);
        for (Index i = simd::minimum(found) < 0 ? 0 : found.size(); i < found.size(); ++i) {
            if (found[i] < 0) {
                const Index winner = winnerOf(windows, coordinatesOf(i, box.sizes), image, positions);
                found[i] = winner == noWinner ? ofEmptyWindow : winner;
            }
        }
        simd::copyTile(found.shaped(box.sizes), box.of(target));
    });
}

} // namespace dmlref::ops
