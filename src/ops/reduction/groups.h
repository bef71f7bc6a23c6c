// A group is the set of elements that differ only in the reduced axes. This file cuts a tensor's groups into
// cache-sized tiles. The cut depends on sizes and axes alone, so neither strides nor threads change the order of a sum.
#pragma once

#include "core/function_ref.h"
#include "simd/transfer.h"

namespace dmlref::ops {

/// There is at least one axis, each is an axis of `tensor`, and none is repeated.
void requireAxes(std::string_view field, std::span<const Index> axes, const Tensor& tensor);

struct Interval {
    Index first;
    Index count;
};

/// How often a kernel goes over each group. For several passes, whole groups stay in the cache where they fit.
enum class Passes { One, Several };

/// Groups are numbered in row-major order over the other axes; positions in a group, over the reduced ones.
class Groups {
public:
    Groups(const Dims& sizes, std::span<const Index> axes, Passes passes);

    Index count() const { return count_; }
    Index length() const { return length_; }

    /// Whether a line of a tile runs along one group. If not, it holds one position of several groups.
    bool linesAreGroups() const { return linesAreGroups_; }
    /// The most groups in a tile, and the most positions.
    Index tileWidth() const { return tileWidth_; }
    Index tileLength() const { return tileLength_; }

    /// The view of a tensor, broadcast as needed, that tiles read and write.
    Tensor arranged(const Tensor& tensor) const { return tensor.broadcastTo(sizes_).permuted(order_).merged(); }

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
    Dims order_;
    Index count_ = 1;
    Index length_ = 1;
    bool linesAreGroups_;
    Index tileWidth_;
    Index tileLength_;
};

/// The values at some positions of a batch of groups.
template <ComputeType T>
class GroupTile {
public:
    /// What `storage` must hold.
    static Index storageSize(const Groups& groups) { return 2 * halfSize(groups); }

    /// As many positions from `firstPosition` on as fit.
    GroupTile(const Groups& groups, Interval batch, Index firstPosition, simd::Block<T> storage)
        : groups_(groups),
          batch_(batch), positions_{firstPosition, std::min(groups.tileLength(), groups.length() - firstPosition)},
          values_(storage.first(batch.count * positions_.count)),
          spare_(storage.part(halfSize(groups), values_.size())) {}

    simd::Block<T> values() const { return values_; }
    /// As long as the values; readOther overwrites it.
    simd::Block<T> spare() const { return spare_; }
    bool linesAreGroups() const { return groups_.linesAreGroups(); }
    Index lineCount() const { return linesAreGroups() ? batch_.count : positions_.count; }
    simd::Block<T> line(Index index) const { return values_.part(index * lineLength(), lineLength()); }

    /// What a line meets of `perGroup`, which has one value for each group of the batch.
    simd::Operand<T> operand(simd::Block<T> perGroup, Index lineIndex) const {
        return linesAreGroups() ? simd::Operand<T>(perGroup[lineIndex]) : simd::Operand<T>(perGroup);
    }

    /// `visit(T& value, Index groupInBatch, Index position)`, with each group's positions in ascending order.
    template <typename Visit>
    void forEachElement(const Visit& visit) const {
        T* value = values_.data();
        if (linesAreGroups()) {
            for (Index group = 0; group < batch_.count; ++group) {
                for (Index i = 0; i < positions_.count; ++i) {
                    visit(*value++, group, positions_.first + i);
                }
            }
        } else {
            for (Index i = 0; i < positions_.count; ++i) {
                for (Index group = 0; group < batch_.count; ++group) {
                    visit(*value++, group, positions_.first + i);
                }
            }
        }
    }

    // These take arranged tensors.
    void read(const Tensor& source) const { transfer(simd::read<T>, source, values_); }
    void write(const Tensor& target) const { transfer(simd::write<T>, target, values_); }
    /// The same elements of a second tensor, valid until the next call.
    simd::Block<T> readOther(const Tensor& source) const {
        transfer(simd::read<T>, source, spare_);
        return spare_;
    }

private:
    /// Rounded up, so that the spare half is aligned like the first.
    static Index halfSize(const Groups& groups) { return roundUp(groups.tileWidth() * groups.tileLength(), 16); }

    Index lineLength() const { return linesAreGroups() ? positions_.count : batch_.count; }

    void transfer(void (*move)(const Tensor&, Index, simd::Block<T>), const Tensor& tensor,
                  simd::Block<T> block) const {
        const Index pitch = linesAreGroups() ? groups_.length() : groups_.count();
        const Index first =
            linesAreGroups() ? batch_.first * pitch + positions_.first : positions_.first * pitch + batch_.first;
        if (lineLength() == pitch) {
            return move(tensor, first, block);
        }
        for (Index index = 0; index < lineCount(); ++index) {
            move(tensor, first + index * pitch, block.part(index * lineLength(), lineLength()));
        }
    }

    const Groups& groups_;
    Interval batch_;
    Interval positions_;
    simd::Block<T> values_;
    simd::Block<T> spare_;
};

} // namespace dmlref::ops
