#include "simd/depthwise.h"

#include "core/parallel.h"
#include "simd/targets/kernels.h"
#include "simd/tile.h"

#include <algorithm>
#include <vector>

namespace dmlref::simd {
namespace {

constexpr Index mostReach = 32;
constexpr Index mostWidth = 112;
constexpr Index tileSums = 8192;

/// How many inputs along an axis lie between the first tap of the first of some outputs and the last of the last.
Index spanOf(const Correlation& c, Index axis, Index outputs) {
    return (outputs - 1) * c.strides[axis] + (c.filter.size(3 + axis) - 1) * c.dilations[axis] + 1;
}

Index evenPart(Index total, Index most) {
    return ceilDivide(total, ceilDivide(total, most));
}

/// Computes tiles of [lines, width, groups] from a patch of the input in that order, padding included.
template <typename T>
class Worker {
public:
    Worker(const Correlation& c, const Dims& tile)
        : c_(c), tile_(tile), stride_(roundUp(tile[2], columnPadding)), patchWidth_(spanOf(c, 2, tile[1])),
          patch_(spanOf(c, 1, tile[0]) * patchWidth_ * stride_), weights_(c.filter.sizes.from(4).product() * stride_),
          sums_(tile[0] * tile[1] * stride_) {
        for (Index down = 0; down < c.filter.size(4); ++down) {
            for (Index across = 0; across < c.filter.size(5); ++across) {
                offsets_.push_back((down * c.dilations[1] * patchWidth_ + across * c.dilations[2]) * stride_);
            }
        }
        assign(weights_, 0);
    }

    /// `at` counts tiles: the batch entry, lines, columns and groups.
    CorrelationTile<T> compute(const Dims& at) {
        CorrelationTile<T> tile{.origin = {at[0], at[3] * tile_[2], 0, 0, at[1] * tile_[0], at[2] * tile_[1]},
                                .isTransposed = true};
        const Index groups = std::min(tile_[2], c_.input.size(1) - tile.origin[1]);
        tile.lines = std::min(tile_[0], c_.extents[1] - tile.origin[4]);
        tile.pitch = tile.width = std::min(tile_[1], c_.extents[2] - tile.origin[5]);
        tile.sums = {sums_.data(), tile.lines * tile.width, stride_, stride_};
        loadPatch(tile.origin, groups);
        const Matrix<T> weights = loadWeights(tile.origin[1], groups);
        for (Index line = 0; line < tile.lines; ++line) {
            kernelsFor<T>().multiplyLanes(&patch_[line * c_.strides[1] * patchWidth_ * stride_],
                                          c_.strides[2] * stride_, offsets_.data(), weights,
                                          tile.sums.rowRange(line * tile.width, tile.width));
        }
        tile.sums.columns = groups;
        return tile;
    }

private:
    void loadPatch(const Dims& origin, Index groups) {
        // The padding lies in the same places for as long as the position stays the same.
        const auto zeroPoint = static_cast<T>(c_.inputZeroPoint);
        if (zeroPoint != 0 || origin.from(4) != paddedFor_) {
            assign(patch_, zeroPoint);
            paddedFor_ = origin.from(4);
        }
        Tensor from = c_.input.select(0, origin[0]).slice(0, origin[1], groups).permuted({1, 2, 3, 4, 0}).at({0, 0});
        Tensor to = patch_.shaped({spanOf(c_, 1, tile_[0]), patchWidth_, stride_}).slice(2, 0, groups);
        for (Index axis = 0; axis < 2; ++axis) {
            const Index start = c_.starts[axis + 1] + origin[axis + 4] * c_.strides[axis + 1];
            const Index begin = std::clamp<Index>(start, 0, from.size(axis));
            const Index count = std::clamp(start + to.size(axis), begin, from.size(axis)) - begin;
            from = from.slice(axis, begin, count);
            to = to.slice(axis, count > 0 ? begin - start : 0, count);
        }
        copyTile(from, to);
        if (zeroPoint != 0) {
            patch_ -= zeroPoint;
        }
    }

    Matrix<T> loadWeights(Index firstGroup, Index groups) {
        const Tensor source = c_.filter.slice(0, firstGroup, groups).permuted({1, 2, 3, 4, 5, 0}).at({0, 0, 0});
        copyTile(source, weights_.shaped(source.sizes.with(2, stride_)).slice(2, 0, groups));
        const Matrix<T> weights{weights_.data(), std::ssize(offsets_), groups, stride_};
        if (c_.filterZeroPoints) {
            const Block<T> zeroPoints = sums_.first(groups);
            copyTile(c_.filterZeroPoints->select(1, 0).slice(0, firstGroup, groups), zeroPoints.shaped({groups}));
            for (Index tap = 0; tap < weights.rows; ++tap) {
                weights.row(tap) -= zeroPoints;
            }
        }
        return weights;
    }

    const Correlation& c_;
    Dims tile_;
    Index stride_;
    Index patchWidth_;
    Scratch<T> patch_;
    Dims paddedFor_;
    std::vector<Index> offsets_;
    Scratch<T> weights_;
    Scratch<T> sums_;
};

} // namespace

bool suitsGroupsAsLanes(const Correlation& c) {
    constexpr Index largestSmallMap = 32 * 32;
    const bool isFlat = c.extents[0] == 1 && c.filter.size(3) == 1 && c.starts[0] == 0;
    return c.filter.size(0) >= 8 && c.filter.size(1) == 1 && c.filter.size(2) == 1 && isFlat &&
           std::max(c.strides[1], c.strides[2]) <= 3 && std::max(spanOf(c, 1, 1), spanOf(c, 2, 1)) <= mostReach &&
           (c.input.stride(1) == 1 || c.extents.product() <= largestSmallMap);
}

template <std::floating_point T>
void correlateGroupsAsLanes(const Correlation& c, FunctionRef<void(const CorrelationTile<T>&)> finish) {
    const Index groups = std::min(c.input.size(1), Index{c.extents.product() <= 128 ? 64 : 32});
    const Index width = evenPart(c.extents[2], mostWidth / c.strides[2]);
    const Dims tile = {evenPart(c.extents[1], std::max(tileSums / groups / width, spanOf(c, 1, 1) + 4)), width, groups};
    const Dims counts = {c.input.size(0), ceilDivide(c.extents[1], tile[0]), ceilDivide(c.extents[2], width),
                         ceilDivide(c.input.size(1), groups)};
    parallelFor(counts.product(), tile.product() * ceilDivide(c.filter.sizes.from(4).product(), 4),
                [&](Index begin, Index end) {
                    Worker<T> worker(c, tile);
                    Dims at = coordinatesOf(begin, counts);
                    for (Index index = begin; index < end; ++index, advance(at, counts)) {
                        finish(worker.compute(at));
                    }
                });
}

template void correlateGroupsAsLanes(const Correlation&, FunctionRef<void(const CorrelationTile<double>&)>);
template void correlateGroupsAsLanes(const Correlation&, FunctionRef<void(const CorrelationTile<float>&)>);

} // namespace dmlref::simd
