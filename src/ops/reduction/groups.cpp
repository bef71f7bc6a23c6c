#include "ops/reduction/groups.h"

#include "core/parallel.h"
#include "ops/reading.h"
#include "simd/grouped.h"

#include <algorithm>

namespace dmlref::ops {
namespace {

/// Tiles of this many elements about fill the first-level cache, and of that many the second.
constexpr Index smallTile = 4 * simd::blockLength;
constexpr Index largeTile = 64 * simd::blockLength;

/// Below these lengths, a line costs more to start than to compute.
constexpr Index shortestGroupLine = 32;
constexpr Index shortestCrossLine = 16;

constexpr Index leastCrossWidth = 256;

constexpr Index mostSections = 64;
constexpr Index leastSectionElements = 1 << 16;

/// The longest part of at most `most` elements that divides `run`, or 0 if that is too short for a tile.
Index evenPartOf(Index run, Index most) {
    constexpr Index shortest = smallTile / 8;
    for (Index part = std::min(run, most); part >= shortest; --part) {
        if (run % part == 0) {
            return part;
        }
    }
    return 0;
}

} // namespace

void requireAxes(std::string_view field, std::span<const Index> axes, const Tensor& tensor) {
    if (axes.empty()) {
        byOurReading([&] { refuse(field, "empty", "AxisCount must be at least 1"); });
    }
    Dims seen;
    for (const Index axis : axes) {
        if (axis >= tensor.rank()) {
            refuse(field, toString(axes), "each must be below the rank of {}, which is {}", tensor.name, tensor.rank());
        }
        if (seen.contains(axis)) {
            byOurReading([&] { refuse(field, toString(axes), "no axis may be listed twice"); });
        }
        seen.append(axis);
    }
}

Groups::Groups(const Dims& sizes, std::span<const Index> axes, Passes passes) : sizes_(sizes) {
    Index adjacentGroups = 1;
    Index adjacentPositions = 1;
    for (Index axis = 0; axis < sizes.size(); ++axis) {
        if (std::find(axes.begin(), axes.end(), axis) != axes.end()) {
            reducedAxes_.append(axis);
            length_ *= sizes[axis];
            adjacentPositions *= sizes[axis];
            adjacentGroups = sizes[axis] == 1 ? adjacentGroups : 1;
        } else {
            keptAxes_.append(axis);
            count_ *= sizes[axis];
            adjacentGroups *= sizes[axis];
            adjacentPositions = sizes[axis] == 1 ? adjacentPositions : 1;
        }
    }
    sumsAsLines_ = linesAreGroups_ =
        adjacentGroups < shortestCrossLine && (length_ >= shortestGroupLine || length_ >= count_);

    // A single pass gains less from the first-level cache than from fewer tiles.
    const Index tileElements = passes == Passes::One ? 2 * smallTile : smallTile;
    Index width = simd::blockLength;
    if (linesAreGroups_) {
        width = std::max<Index>(tileElements / length_, 1);
    } else if (length_ * leastCrossWidth <= largeTile &&
               (passes == Passes::Several || adjacentGroups < shortestCrossLine)) {
        width = std::clamp(roundUp(smallTile / length_, shortestCrossLine), leastCrossWidth, simd::blockLength);
    } else if (adjacentGroups >= leastCrossWidth) {
        // A tile within one run of groups can be read where it lies.
        width = std::min(width, adjacentGroups);
    }
    tileWidth_ = std::min(width, count_);
    // Short groups that lie along memory are transposed into a tile, best all at once.
    const bool isTransposed = !linesAreGroups_ && adjacentGroups < shortestCrossLine;
    const bool keepsWholeGroups = (passes == Passes::Several || isTransposed) && tileWidth_ * length_ <= largeTile;
    tileLength_ = keepsWholeGroups ? length_ : std::min(length_, tileElements / tileWidth_);
    // A tile within one run of a scattered group can be read where it lies.
    if (linesAreGroups_ && adjacentPositions < length_ && length_ > tileElements) {
        const Index part = evenPartOf(adjacentPositions, passes == Passes::One ? smallTile : smallTile / 2);
        tileLength_ = part != 0 ? part : tileLength_;
    }
    sectionCount_ = std::clamp<Index>(tileWidth_ * length_ / leastSectionElements, 1, mostSections);
}

Groups::Groups(const Tensor& input, std::span<const Index> axes, Passes passes) : Groups(input.sizes, axes, passes) {
    const Tensor firsts = arranged(input).groups;
    if (linesAreGroups_ && firsts.stride(-1) == 1) {
        const bool rereadsDoubles = passes == Passes::Several && currentSettings().precision == Precision::Reference;
        const Index fitting =
            std::max((rereadsDoubles ? 1 : 2) * largeTile / tileLength_ / shortestCrossLine, Index{1}) *
            shortestCrossLine;
        // Threads that divide short lines between them slow each other down. Tiles that each have totals of their own
        // give the sums of one section.
        const Index tiles = ceilDivide(length_, tileLength_);
        const bool sharesTiles =
            passes == Passes::Several && sectionCount_ == 1 && tiles >= 2 * currentSettings().threads;
        // The width changes no sum, so it may leave a batch for each thread.
        const Index share = roundUp(ceilDivide(count_, sharesTiles ? 1 : currentSettings().threads), shortestCrossLine);
        const Index width =
            std::min({fitting, share, simd::widestSumsAsLines, firsts.size(-1), 8 * largeTile / tileLength_});
        linesAreGroups_ = width < shortestCrossLine;
        tileWidth_ = linesAreGroups_ ? std::max(tileWidth_, width) : width;
        sharesOnlySections_ = sharesTiles && !linesAreGroups_;
        sectionCount_ = sharesOnlySections_ ? tiles : sectionCount_;
    }
}

Arranged Groups::arranged(const Tensor& tensor) const {
    const auto along = [&](const Dims& axes, Index offset) {
        Tensor view = tensor;
        view.offset = offset;
        view.sizes = view.strides = {};
        for (const Index axis : axes) {
            view.sizes.append(sizes_[axis]);
            view.strides.append(tensor.sizes[axis] == 1 ? 0 : tensor.strides[axis]);
        }
        return view.merged();
    };
    return {along(keptAxes_, tensor.offset), along(reducedAxes_, 0)};
}

Tensor Groups::membersOf(const Tensor& tensor, Index group) const {
    Tensor members = tensor;
    for (Index i = keptAxes_.size() - 1; i >= 0; --i) {
        const Index axis = keptAxes_[i];
        members = members.slice(axis, group % sizes_[axis], 1);
        group /= sizes_[axis];
    }
    return members;
}

void Groups::parallelForBatches(FunctionRef<void(Index, Index)> body) const {
    parallelFor(ceilDivide(count_, tileWidth_), sharesOnlySections_ ? 0 : tileWidth_ * length_, body);
}

} // namespace dmlref::ops
