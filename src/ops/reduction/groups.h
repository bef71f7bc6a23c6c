// A group is the set of elements that differ only in the reduced axes. This file cuts a tensor's groups into
// cache-sized tiles. The cut depends on sizes and axes alone, so neither strides nor threads change the order of a sum.
#pragma once

#include "core/function_ref.h"
#include "core/tensor.h"

#include <algorithm>

namespace dmlref::ops {

/// There is at least one axis, each is an axis of `tensor`, and none is repeated.
void requireAxes(std::string_view field, std::span<const Index> axes, const Tensor& tensor);

struct Interval {
    Index first;
    Index count;
};

/// How often a kernel goes over each group. For several passes, whole groups stay in the cache where they fit.
enum class Passes { One, Several };

/// A tensor as tiles see it. An element's offset is that of its group plus that of its position.
struct Arranged {
    /// The first element of each group.
    Tensor groups;
    /// One group, from offset 0.
    Tensor positions;
};

/// Groups are numbered in row-major order over the other axes; positions in a group, over the reduced ones.
class Groups {
public:
    Groups(const Dims& sizes, std::span<const Index> axes, Passes passes);
    /// The same cut of each group and the same sums, with lines that run across groups where those of `input` do.
    Groups(const Tensor& input, std::span<const Index> axes, Passes passes);

    Index count() const { return count_; }
    Index length() const { return length_; }

    /// Whether a line of a tile runs along one group. If not, it holds one position of several groups.
    bool linesAreGroups() const { return linesAreGroups_; }
    /// Whether sums have the order of lines that are groups, whichever way the lines run.
    bool sumsAsLines() const { return sumsAsLines_; }
    /// The most groups in a tile, and the most positions.
    Index tileWidth() const { return tileWidth_; }
    Index tileLength() const { return tileLength_; }

    /// Long groups are cut into sections, each with totals of its own, for threads to share.
    Index sectionCount() const { return sectionCount_; }

    /// Broadcasts the tensor as needed.
    Arranged arranged(const Tensor& tensor) const;

    /// One group of a tensor that is not arranged. Its reduced axes may have size 1.
    Tensor membersOf(const Tensor& tensor, Index group) const;

    /// A batch is the groups that share their tiles.
    Interval batch(Index index) const {
        return {index * tileWidth_, std::min(tileWidth_, count_ - index * tileWidth_)};
    }
    /// Calls `body` with ranges of batch indices, on all threads.
    void parallelForBatches(FunctionRef<void(Index begin, Index end)> body) const;

private:
    Dims sizes_;
    Dims keptAxes_;
    Dims reducedAxes_;
    Index count_ = 1;
    Index length_ = 1;
    bool linesAreGroups_;
    bool sumsAsLines_;
    Index tileWidth_;
    Index tileLength_;
    Index sectionCount_;
    bool sharesOnlySections_ = false;
};

} // namespace dmlref::ops
