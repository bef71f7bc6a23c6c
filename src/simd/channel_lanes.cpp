#include "core/parallel.h"
#include "simd/byte_sums.h"
#include "simd/correlation_lanes.h"
#include "simd/patch.h"
#include "simd/window.h"

#include <algorithm>

namespace dmlref::simd {
namespace {

constexpr Index mostPatchArea = 1 << 15;

/// The sizes of a tile, and of a pass over it.
struct Plan {
    Index channels;
    Index lines;
    Index width;
    Index inputsPerPass;

    Plan(const Correlation& c, bool isPacked, Index mostPassDepth) {
        const Index taps = c.filter.sizes.from(3).product();
        // Each tile converts its own part of the input, and of a filter that is not packed.
        const Index positions = isPacked ? 256 : 512;
        const Index unit = std::max(columnPadding, isPacked ? panelWidthOf(c.filter.storage) : 0);
        channels = evenPart(c.filter.size(1), taps > 1 ? 128 : 256, unit);
        width = evenPart(c.extents[2], c.filter.size(4) > 1 ? 64 : positions);
        // Each band of lines reads the whole filter.
        const Index images = c.extents.product() * (c.filter.size(1) + c.filter.size(2));
        const bool hasSmallFilter = c.filter.sizes.from(1).product() * currentSettings().threads <= 2 * images;
        lines = hasSmallFilter ? linesForThreads(c, positions / width) : evenPart(c.extents[1], positions / width);
        while (patchArea(c, lines, width) > mostPatchArea) {
            Index& side = lines > 1 ? lines : width;
            side = ceilDivide(side, 2);
        }
        shareAmongThreads(c, taps, unit);
        const Index mostInputs = std::min(mostPassDepth / taps, 4 * mostPatchArea / patchArea(c, lines, width));
        inputsPerPass = evenPart(c.filter.size(2), std::max<Index>(mostInputs, 1));
    }

    /// n, g, z, lines, columns, channels
    Dims tileCounts(const Correlation& c) const {
        return {c.input.size(0),
                c.input.size(1),
                c.extents[0],
                ceilDivide(c.extents[1], lines),
                ceilDivide(c.extents[2], width),
                ceilDivide(c.filter.size(1), channels)};
    }

private:
    /// Cuts tiles until each thread has several, or at least until all have about as many. Channels come in units.
    void shareAmongThreads(const Correlation& c, Index taps, Index unit) {
        constexpr Index leastTileWork = 1 << 19;
        constexpr Index leastSpareTileWork = 1 << 22;
        const Index threads = currentSettings().threads;
        const auto work = [&] { return channels * lines * width * c.filter.size(2) * taps; };
        while (threads > 1 && work() >= leastTileWork) {
            const Index tiles = tileCounts(c).product();
            const bool isBalanced = roundUp(tiles, threads) * 8 <= tiles * 9;
            const bool mayCutChannels = channels >= (isBalanced && taps == 1 ? 256
                                                     : isBalanced            ? 64
                                                                             : 32) &&
                                        channels >= 2 * unit;
            const bool mayCutLines = lines > 1 && lines * width >= (isBalanced ? 192 : 24);
            if ((isBalanced && (tiles >= 4 * threads || work() < leastSpareTileWork)) ||
                !(mayCutChannels || mayCutLines)) {
                return;
            }
            if (mayCutChannels && (channels * taps >= lines * width || !mayCutLines)) {
                channels = evenPart(c.filter.size(1), channels - unit, unit);
            } else {
                lines = evenPart(c.extents[1], lines - 1);
            }
        }
    }
};

/// Multiplies as T, and hands out sums as Sum. Where those differ, the sums of a pass must be exact.
template <typename T, typename Sum>
class TileWorker {
public:
    TileWorker(const Correlation& c, const Plan& plan, bool isPacked)
        : c_(c), plan_(plan), isPacked_(isPacked),
          patch_(c, Lanes::Channels, plan.inputsPerPass, plan.lines, plan.width),
          sums_(plan.lines * plan.width, plan.channels),
          partial_(std::is_same_v<T, Sum> ? 0 : sums_.rows, sums_.columns) {}

    /// `at` is within Plan::tileCounts.
    CorrelationTile<Sum> tileAt(const Dims& at) const {
        CorrelationTile<Sum> tile{
            .origin = {at[0], at[1], at[5] * plan_.channels, at[2], at[3] * plan_.lines, at[4] * plan_.width},
            .lanes = Lanes::Channels};
        tile.lines = std::min(plan_.lines, c_.extents[1] - tile.origin[4]);
        tile.pitch = tile.width = std::min(plan_.width, c_.extents[2] - tile.origin[5]);
        tile.sums = sums_.corner(tile.lines * tile.width, std::min(plan_.channels, c_.filter.size(1) - tile.origin[2]));
        return tile;
    }

    void compute(const CorrelationTile<Sum>& tile, const Destination<Sum>* destination) {
        const Tensor input = c_.input.at(tile.origin.first(2));
        const Tensor filter = factorOfGroup(c_.filter, tile.origin[1]);
        const Index inputs = input.size(0);
        const Index atOnce = isPacked_ && !c_.filterZeroPoints ? tile.sums.columns : packedColumns;
        for (Index first = 0; first < inputs; first += plan_.inputsPerPass) {
            const Index count = std::min(plan_.inputsPerPass, inputs - first);
            const Windows<T> windows =
                patch_.load(input.slice(0, first, count), tile.origin.from(3), tile.lines, tile.width);
            const Sums start = first == 0 ? Sums::Start : Sums::Continue;
            for (Index column = 0; column < tile.sums.columns; column += atOnce) {
                const Matrix<Sum> sums = tile.sums.columnRange(column, std::min(atOnce, tile.sums.columns - column));
                const Panels weights = weightsOf(filter, tile.origin[1], {first, first + count},
                                                 {tile.origin[2] + column, tile.origin[2] + column + sums.columns});
                if constexpr (std::is_same_v<T, Sum>) {
                    const bool finishes = destination != nullptr && first + count == inputs;
                    const Destination<T> part = finishes ? destination->from(0, column) : Destination<T>{};
                    multiplyPanels(windows, weights, sums, start, finishes ? &part : nullptr);
                } else {
                    const Matrix<T> partial = partial_.corner(sums.rows, sums.columns);
                    multiplyPanels(windows, weights, partial, Sums::Start);
                    addWidened(partial, sums, start);
                }
            }
        }
    }

private:
    Panels weightsOf(const Tensor& filter, Index group, Range inputs, Range channels) {
        std::optional<Tensor> zeroPoints;
        if (c_.filterZeroPoints) {
            zeroPoints = c_.filterZeroPoints->select(0, group).slice(0, channels.begin, channels.size());
        }
        if (!isPacked_) {
            return weights_.load<T>(
                filter.slice(0, inputs.begin, inputs.size()).slice(-1, channels.begin, channels.size()), zeroPoints);
        }
        const Index taps = c_.filter.sizes.from(3).product();
        const Panels all =
            Panels::packed(filter.storage, c_.packedFilter + group * packedPanelBytes(filter), filter.size(0) * taps);
        Panels panels = all.from(inputs.begin * taps, channels.begin);
        if (zeroPoints) {
            // Only bytes have zero points, and one panel of those holds these channels.
            const Tensor panel = Tensor::over(panels.data, panels.type, {inputs.size() * taps, packedColumns});
            return weights_.load<T>(panel.slice(1, 0, channels.size()), zeroPoints);
        }
        panels.following = inputs.end < filter.size(0) ? all.at(inputs.end * taps, channels.begin)
                                                       : all.at(0, channels.end < filter.size(-1) ? channels.end : 0);
        return panels;
    }

    const Correlation& c_;
    const Plan& plan_;
    bool isPacked_;
    Patch<T> patch_;
    PanelBuffer weights_;
    ScratchMatrix<Sum> sums_;
    ScratchMatrix<T> partial_;
};

template <typename T, typename Sum>
void correlateAs(const Correlation& c, Index mostPassDepth, TileFinish<Sum> finish,
                 const std::optional<PlainFinish>& plain) {
    const bool isPacked = c.packedFilter != nullptr && multipliesPanelsOf<T>(c.filter.storage);
    const Plan plan(c, isPacked, mostPassDepth);
    const Dims counts = plan.tileCounts(c);
    const Index depth = c.filter.sizes.from(2).product();
    parallelFor(counts.product(), plan.channels * plan.lines * plan.width * ceilDivide(depth, 8),
                [&](Index begin, Index end) {
                    TileWorker<T, Sum> worker(c, plan, isPacked);
                    DestinationBuffer<Sum> destinations;
                    Dims at = coordinatesOf(begin, counts);
                    for (Index index = begin; index < end; ++index, advance(at, counts)) {
                        const CorrelationTile<Sum> tile = worker.tileAt(at);
                        if (const auto destination = tile.destinationIn(plain, destinations)) {
                            worker.compute(tile, &*destination);
                        } else {
                            worker.compute(tile, nullptr);
                            finish(tile);
                        }
                    }
                });
}

} // namespace

bool allowsChannelLanes(const Correlation& c) {
    return c.filter.size(1) >= 8 && patchArea(c, 1, kernelRows) <= mostPatchArea / 4;
}

template <std::floating_point T>
void correlateWithChannelLanes(const Correlation& c, TileFinish<T> finish, const std::optional<PlainFinish>& plain) {
    if constexpr (std::is_same_v<T, double>) {
        if (multipliesBytes(c)) {
            return correlateAs<float, double>(c, mostExactByteProducts, finish, {});
        }
    }
    correlateAs<T, T>(c, cachedDepth() + cachedDepth() / 4, finish, plain);
}

template void correlateWithChannelLanes(const Correlation&, TileFinish<double>, const std::optional<PlainFinish>&);
template void correlateWithChannelLanes(const Correlation&, TileFinish<float>, const std::optional<PlainFinish>&);

} // namespace dmlref::simd
