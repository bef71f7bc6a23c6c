#include "core/parallel.h"
#include "simd/byte_sums.h"
#include "simd/correlation_lanes.h"
#include "simd/patch.h"
#include "simd/targets/kernels.h"
#include "simd/tile.h"

#include <algorithm>

namespace dmlref::simd {
namespace {

constexpr Index mostWidth = 56;
constexpr Index mostPatchElements = 1 << 15;

/// Computes tiles of [lines, width, groups] as T, and hands them out as Sum. Where those differ, T must be exact.
template <typename T, typename Sum>
class Worker {
public:
    Worker(const Correlation& c, const Dims& tile)
        : c_(c), tile_(tile), patch_(c, Lanes::Groups, tile[2], tile[0], tile[1]),
          weights_(c.filter.sizes.from(3).product(), tile[2]), sums_(tile[0] * tile[1], tile[2]),
          partial_(std::is_same_v<T, Sum> ? 1 : sums_.rows, tile[2]) {
        assign(Block<T>(weights_.data, weights_.rows * weights_.stride), 0);
    }

    /// `at` counts tiles: the batch entry, z, lines, columns and groups.
    CorrelationTile<Sum> tileAt(const Dims& at) const {
        CorrelationTile<Sum> tile{.origin = {at[0], at[4] * tile_[2], 0, at[1], at[2] * tile_[0], at[3] * tile_[1]},
                                  .lanes = Lanes::Groups};
        tile.lines = std::min(tile_[0], c_.extents[1] - tile.origin[4]);
        tile.pitch = tile.width = std::min(tile_[1], c_.extents[2] - tile.origin[5]);
        tile.sums = sums_.corner(tile.lines * tile.width, std::min(tile_[2], c_.input.size(1) - tile.origin[1]));
        return tile;
    }

    void compute(const CorrelationTile<Sum>& tile, const Destination<Sum>* destination) {
        const Index groups = tile.sums.columns;
        const Tensor input = c_.input.select(2, 0).select(0, tile.origin[0]).slice(0, tile.origin[1], groups);
        if (tile.origin[1] != firstLoadedGroup_) {
            loadWeights(tile.origin[1], groups);
        }
        const Windows<T> windows = patch_.load(input, tile.origin.from(3), tile.lines, tile.width);
        if constexpr (std::is_same_v<T, Sum>) {
            kernelsFor<T>().multiplyLanes(windows, weights_, tile.sums, destination);
        } else {
            const Matrix<T> partial = partial_.corner(tile.sums.rows, groups);
            kernelsFor<T>().multiplyLanes(windows, weights_, partial, nullptr);
            addWidened(partial, tile.sums, Sums::Start);
        }
    }

private:
    void loadWeights(Index firstGroup, Index groups) {
        const Tensor source = c_.filter.slice(0, firstGroup, groups).permuted({1, 2, 3, 4, 5, 0}).at({0, 0});
        const Tensor rows = Tensor::over(weights_.data, dataTypeOf<T>, source.sizes.with(3, weights_.stride));
        copyTile(source, rows.slice(3, 0, groups));
        if (c_.filterZeroPoints) {
            const Block<T> zeroPoints = partial_.row(0).first(groups);
            copyTile(c_.filterZeroPoints->select(1, 0).slice(0, firstGroup, groups), zeroPoints.shaped({groups}));
            for (Index tap = 0; tap < weights_.rows; ++tap) {
                weights_.row(tap).first(groups) -= zeroPoints;
            }
        }
        firstLoadedGroup_ = firstGroup;
    }

    const Correlation& c_;
    Dims tile_;
    Patch<T> patch_;
    ScratchMatrix<T> weights_;
    Index firstLoadedGroup_ = -1;
    ScratchMatrix<Sum> sums_;
    ScratchMatrix<T> partial_;
};

/// [lines, width, groups]
Dims tileSizesFor(const Correlation& c) {
    const bool isChannelsLast = c.input.stride(1) == 1;
    const Index area = c.extents.product();
    const Index most = isChannelsLast && area <= 256 ? 192 : isChannelsLast || area <= 128 ? 96 : 32;
    const Index groups = evenPart(c.input.size(1), most, columnPadding);
    const Index width = evenPart(c.extents[2], mostWidth / c.strides[2]);
    Index lines = std::min<Index>(c.extents[1], 64);
    while (lines > 2 && patchArea(c, lines, width) * groups > mostPatchElements) {
        --lines;
    }
    return {isChannelsLast ? linesForThreads(c, lines) : evenPart(c.extents[1], lines), width, groups};
}

template <typename T, typename Sum>
void correlateAs(const Correlation& c, TileFinish<Sum> finish, const std::optional<PlainFinish>& plain) {
    const Dims sizes = tileSizesFor(c);
    const Dims counts = {c.input.size(0), c.extents[0], ceilDivide(c.extents[1], sizes[0]),
                         ceilDivide(c.extents[2], sizes[1]), ceilDivide(c.input.size(1), sizes[2])};
    parallelFor(counts.product(), sizes.product() * ceilDivide(c.filter.sizes.from(3).product(), 4),
                [&](Index begin, Index end) {
                    Worker<T, Sum> worker(c, sizes);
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

bool allowsGroupLanes(const Correlation& c) {
    return c.filter.size(0) >= 8 && c.filter.size(1) == 1 && c.filter.size(2) == 1 && c.strides[2] <= 4 &&
           patchArea(c, std::min<Index>(c.extents[1], 2), std::min(c.extents[2], mostWidth / c.strides[2])) <= 3000;
}

template <std::floating_point T>
void correlateWithGroupLanes(const Correlation& c, TileFinish<T> finish, const std::optional<PlainFinish>& plain) {
    if constexpr (std::is_same_v<T, double>) {
        if (multipliesBytes(c)) {
            return correlateAs<float, double>(c, finish, {});
        }
    }
    correlateAs<T, T>(c, finish, plain);
}

template void correlateWithGroupLanes(const Correlation&, TileFinish<double>, const std::optional<PlainFinish>&);
template void correlateWithGroupLanes(const Correlation&, TileFinish<float>, const std::optional<PlainFinish>&);

} // namespace dmlref::simd
