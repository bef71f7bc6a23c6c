#include "core/parallel.h"
#include "core/processor.h"
#include "simd/byte_sums.h"
#include "simd/correlation_lanes.h"
#include "simd/tile.h"
#include "simd/transfer.h"

#include <algorithm>
#include <numeric>
#include <vector>

namespace dmlref::simd {
namespace {

/// What the patch holds along one axis, for a run of outputs. A strip is every stride-th input from some start, so
/// that neighbouring outputs read neighbouring elements. Taps that are whole strides apart can share a strip.
struct AxisLayout {
    Index strips;
    /// Between tap k and tap k + strips, within their strip.
    Index shift;
    Index length;

    /// Sharing makes strips longer; it is used when that adds at most `mostExtra` elements.
    AxisLayout(Index taps, Index stride, Index dilation, Index outputs, Index mostExtra) {
        const Index common = std::gcd(stride, dilation);
        strips = std::min(taps, stride / common);
        shift = dilation / common;
        length = outputs + (taps - 1) / strips * shift;
        if (length - outputs > mostExtra) {
            strips = taps;
            length = outputs;
        }
    }
};

/// How a correlation is cut up. The patch is [channel, strip of each axis, line, pitch].
struct Plan {
    Dims taps;
    Index channels;
    Index width;
    AxisLayout across;
    Index lines;
    AxisLayout down;
    Index planeSize;
    Index planesPerInput;
    Index inputsPerPass;
    /// Of each (input channel, tap) of a pass, within the patch.
    std::vector<Index> rowOffsets;

    Plan(const Correlation& c, Index mostPassDepth)
        : taps(c.filter.sizes.from(3)), channels(evenPart(c.filter.size(1), 22 * kernelRows, kernelRows)),
          width(evenPart(c.extents[2], std::clamp<Index>((1 << 16) / taps.product(), 32, 1024), 1)),
          across(taps[2], c.strides[2], c.dilations[2], width, width / 4), lines(linesFor(c)),
          down(taps[1], c.strides[1], c.dilations[1], lines, lines * (taps[1] - 1) / 2),
          planeSize(roundUp(down.length * across.length, 2 * columnPadding) + columnPadding),
          planesPerInput(taps[0] * down.strips * across.strips),
          // One register tile's worth of every line that a pass reads should fit in the first-level cache.
          inputsPerPass(evenPart(
              c.filter.size(2),
              std::clamp<Index>(80 / (taps[0] * taps[1] * across.strips), 1, mostPassDepth / taps.product()), 1)) {
        const Dims pass = Dims{inputsPerPass}.followedBy(taps);
        Dims at = Dims::filled(4, 0);
        do {
            const Index plane =
                ((at[0] * taps[0] + at[1]) * down.strips + at[2] % down.strips) * across.strips + at[3] % across.strips;
            rowOffsets.push_back(plane * planeSize + at[2] / down.strips * down.shift * across.length +
                                 at[3] / across.strips * across.shift);
        } while (advance(at, pass));
    }

    Dims tileCounts(const Correlation& c, Index tileLines) const {
        return {c.input.size(0),
                c.input.size(1),
                ceilDivide(c.filter.size(1), channels),
                c.extents[0],
                ceilDivide(c.extents[1], tileLines),
                ceilDivide(c.extents[2], width)};
    }

private:
    /// As many as keep a tile's sums and patch in the second-level cache, and every thread busy.
    Index linesFor(const Correlation& c) const {
        const Index columns = std::min(std::clamp<Index>(32768 / channels, 256, 4096), (1 << 18) / taps.product());
        Index result = evenPart(c.extents[1], std::max<Index>(columns / across.length, 1), 1);
        const Index threads = currentSettings().threads;
        const auto isBalanced = [&](Index tiles) { return roundUp(tiles, threads) * 8 <= tiles * 9; };
        while (result > 1 && result * across.length > 64 && !isBalanced(tileCounts(c, result).product())) {
            result = evenPart(c.extents[1], result - 1, 1);
        }
        return result;
    }
};

Index stepsToReach(Index distance, Index step) {
    return distance <= 0 ? 0 : step == 1 ? distance : ceilDivide(distance, step);
}

/// Multiplies as T, and hands out sums as Sum. Where those differ, the sums of a pass must be exact.
template <typename T, typename Sum>
class TileWorker {
public:
    TileWorker(const Correlation& correlation, const Plan& plan)
        : c_(correlation), plan_(plan), patch_(plan.inputsPerPass * plan.planesPerInput * plan.planeSize),
          weights_(plan.channels, std::ssize(plan.rowOffsets)), sums_(plan.channels, plan.lines * plan.across.length),
          partial_(std::is_same_v<T, Sum> ? 0 : sums_.rows, sums_.columns) {}

    CorrelationTile<Sum> compute(const Dims& tileIndex) {
        CorrelationTile<Sum> tile{.origin = tileIndex, .pitch = plan_.across.length};
        tile.origin[2] *= plan_.channels;
        tile.origin[4] *= plan_.lines;
        tile.origin[5] *= plan_.width;
        tile.lines = std::min(plan_.lines, c_.extents[1] - tile.origin[4]);
        tile.width = std::min(plan_.width, c_.extents[2] - tile.origin[5]);
        tile.sums = sums_.corner(std::min(plan_.channels, c_.filter.size(1) - tile.origin[2]),
                                 (tile.lines - 1) * tile.pitch + tile.width);
        for (Index first = 0; first < c_.filter.size(2); first += plan_.inputsPerPass) {
            const Index count = std::min(plan_.inputsPerPass, c_.filter.size(2) - first);
            loadPatch(tile.origin, first, count);
            const Matrix<T> weights = loadWeights(tile, first, count);
            const Sums sums = first == 0 ? Sums::Start : Sums::Continue;
            if constexpr (std::is_same_v<T, Sum>) {
                multiplyRows(weights, patch_.data(), plan_.rowOffsets.data(), tile.sums, sums);
            } else {
                const Matrix<T> partial = partial_.corner(tile.sums.rows, tile.sums.columns);
                multiplyRows(weights, patch_.data(), plan_.rowOffsets.data(), partial, Sums::Start);
                addWidened(partial, tile.sums, sums);
            }
        }
        return tile;
    }

private:
    void loadPatch(const Dims& origin, Index firstInput, Index inputs) {
        // The padding lies in the same places for as long as the position stays the same.
        const auto zeroPoint = static_cast<T>(c_.inputZeroPoint);
        if (zeroPoint != 0 || origin.from(3) != paddedFor_) {
            assign(patch_, zeroPoint);
            paddedFor_ = origin.from(3);
        }
        const Dims strips = {plan_.taps[0], plan_.down.strips, plan_.across.strips};
        const Dims lengths = {1, plan_.down.length, plan_.across.length};
        Tensor from = c_.input.at(origin.first(2));
        const Index firstOffset = from.offset + firstInput * from.strides[0];
        Tensor to = patch_.shaped(Dims{inputs}.followedBy(lengths));
        to.strides[0] = plan_.planesPerInput * plan_.planeSize;
        Dims strip = {0, 0, 0};
        for (Index plane = 0; plane < plan_.planesPerInput; ++plane, advance(strip, strips)) {
            from.offset = firstOffset;
            to.offset = plane * plan_.planeSize;
            for (Index axis = 0; axis < 3; ++axis) {
                const Index step = c_.strides[axis];
                const Index start = c_.starts[axis] + origin[3 + axis] * step + strip[axis] * c_.dilations[axis];
                const Index begin = stepsToReach(-start, step);
                const Index end = std::min(lengths[axis], stepsToReach(c_.input.size(3 + axis) - start, step));
                const Index count = std::max<Index>(end - begin, 0);
                to.sizes[axis + 1] = count;
                from.strides[axis + 1] = c_.input.stride(3 + axis) * (count > 1 ? step : 1);
                if (count > 0) {
                    from.offset += (start + begin * step) * c_.input.stride(3 + axis);
                    to.offset += begin * to.strides[axis + 1];
                }
            }
            from.sizes = to.sizes;
            copyTile(from, to);
        }
        if (zeroPoint != 0) {
            patch_ -= zeroPoint;
        }
    }

    Matrix<T> loadWeights(const CorrelationTile<Sum>& tile, Index firstInput, Index inputs) {
        const Tensor source =
            c_.filter.select(0, tile.origin[1]).slice(0, tile.origin[2], tile.sums.rows).slice(1, firstInput, inputs);
        const Matrix<T> weights = weights_.corner(tile.sums.rows, inputs * plan_.taps.product());
        if (source.storage == dataTypeOf<T> && source.select(0, 0).isPacked() && !c_.filterZeroPoints) {
            return {reinterpret_cast<T*>(source.data) + source.offset, weights.rows, weights.columns, source.stride(0)};
        }
        Tensor target = Tensor::over(weights.data, dataTypeOf<T>, source.sizes);
        target.strides[0] = weights.stride;
        copyTile(source, target);
        for (Index row = 0; c_.filterZeroPoints && row < weights.rows; ++row) {
            weights.row(row) -= c_.filterZeroPoints->template get<T>({tile.origin[1], tile.origin[2] + row});
        }
        return weights;
    }

    const Correlation& c_;
    const Plan& plan_;
    Scratch<T> patch_;
    Dims paddedFor_;
    ScratchMatrix<T> weights_;
    ScratchMatrix<Sum> sums_;
    ScratchMatrix<T> partial_;
};

/// For lines of adjacent elements that are not too short.
template <typename T>
bool finishesInOnePass(const CorrelationTile<T>& tile, const PlainFinish& plain) {
    constexpr Index lanes = 16;
    const Dims& strides = plain.output.strides;
    const bool linesJoin = tile.pitch == tile.width && strides[4] == tile.width;
    const Index lines = linesJoin ? 1 : tile.lines;
    const Index width = linesJoin ? tile.sums.columns : tile.width;
    if (strides[5] != 1 || width < lanes) {
        return false;
    }
    float* output = reinterpret_cast<float*>(plain.output.data) + plain.output.offsetOf(tile.origin);
    const auto writeAll = [&](const auto clamped) {
        for (Index row = 0; row < tile.sums.rows; ++row) {
            const T bias = plain.bias ? plain.bias->get<T>({tile.origin[1], tile.origin[2] + row}) : noBias<T>;
            float* y = output + row * strides[2];
            const T* sums = tile.sums.row(row).data();
            // The same place in the next row or a few lines on, as the processor follows neither.
            const Index ahead = (lines > 4 ? 4 * strides[4] : strides[2]) * Index{sizeof(float)};
            for (Index line = 0; line < lines; ++line, y += strides[4], sums += tile.pitch) {
                for (Index next = 0; next < width; next += lanes) {
                    const Index first = std::min(next, width - lanes);
                    prefetchLine<Need::Soon>(reinterpret_cast<std::uintptr_t>(y + first) + ahead);
                    forEachLaneHere(
                        lanes, [=](Index i) { y[first + i] = static_cast<float>(clamped(sums[first + i] + bias)); });
                }
            }
        }
    };
    const auto atLeast = [least = T{plain.clamp.least.value_or(0)}](T y) { return y > least ? y : least; };
    const auto within = [=, most = T{plain.clamp.most.value_or(0)}](T y) { return atLeast(y < most ? y : most); };
    vectorized([&] {
        plain.clamp.most ? writeAll(within) : plain.clamp.least ? writeAll(atLeast) : writeAll([](T y) { return y; });
    });
    return true;
}

template <typename T, typename Sum>
void correlateAs(const Correlation& correlation, Index mostPassDepth, TileFinish<Sum> finish) {
    const Plan plan(correlation, mostPassDepth);
    const Dims counts = plan.tileCounts(correlation, plan.lines);
    // Positions change slowest, so that a worker seldom has to pad its patch again.
    const Dims order = counts.from(3).followedBy(counts.first(3));
    const Index depth = correlation.filter.size(2) * plan.taps.product();
    parallelFor(order.product(), plan.channels * plan.lines * plan.width * ceilDivide(depth, 8),
                [&](Index begin, Index end) {
                    TileWorker<T, Sum> worker(correlation, plan);
                    Dims at = coordinatesOf(begin, order);
                    for (Index index = begin; index < end; ++index, advance(at, order)) {
                        finish(worker.compute(at.from(3).followedBy(at.first(3))));
                    }
                });
}

} // namespace

template <std::floating_point T>
void correlateWithPositionLanes(const Correlation& c, TileFinish<T> finish, const std::optional<PlainFinish>& plain) {
    const auto finishTile = [&](const CorrelationTile<T>& tile) {
        if (!plain || !finishesInOnePass(tile, *plain)) {
            finish(tile);
        }
    };
    if constexpr (std::is_same_v<T, double>) {
        if (multipliesBytes(c)) {
            return correlateAs<float, double>(c, mostExactByteProducts, finishTile);
        }
    }
    correlateAs<T, T>(c, INT64_MAX, finishTile);
}

template void correlateWithPositionLanes(const Correlation&, TileFinish<double>, const std::optional<PlainFinish>&);
template void correlateWithPositionLanes(const Correlation&, TileFinish<float>, const std::optional<PlainFinish>&);

} // namespace dmlref::simd
