#pragma once

#include "ops/reduction/groups.h"
#include "simd/grouped.h"

namespace dmlref::ops {

/// A multiple of this many elements is a whole number of cache lines.
inline constexpr Index alignedLength = 16;

/// Holds the values at some positions of a batch of groups.
template <ComputeType T>
class GroupTile {
public:
    explicit GroupTile(const Groups& groups)
        : groups_(groups), storage_(2 * roundUp(groups.tileWidth() * groups.tileLength(), alignedLength)) {}

    /// To as many positions from `firstPosition` on as fit.
    void moveTo(Interval batch, Index firstPosition) {
        batch_ = batch;
        positions_ = {firstPosition, std::min(groups_.tileLength(), groups_.length() - firstPosition)};
    }

    simd::Block<T> values() const { return storage_.first(batch_.count * positions_.count); }
    /// As long as the values; readOther overwrites it.
    simd::Block<T> spare() const { return storage_.part(storage_.size() / 2, values().size()); }

    simd::Grouped<T> grouped() {
        return groups_.linesAreGroups()
                   ? simd::Grouped<T>{storage_.data(), batch_.count, positions_.count, true, lookaheads_}
                   : simd::Grouped<T>{storage_.data(), positions_.count, batch_.count, false, lookaheads_};
    }

    /// `visit(T& value, Index groupInBatch, Index position)`, with each group's positions in ascending order.
    template <typename Visit>
    void forEachElement(const Visit& visit) const {
        T* value = storage_.data();
        const Index groupCount = batch_.count;
        const Interval positions = positions_;
        if (groups_.linesAreGroups()) {
            for (Index group = 0; group < groupCount; ++group) {
                for (Index i = 0; i < positions.count; ++i) {
                    visit(*value++, group, positions.first + i);
                }
            }
        } else {
            for (Index i = 0; i < positions.count; ++i) {
                for (Index group = 0; group < groupCount; ++group) {
                    visit(*value++, group, positions.first + i);
                }
            }
        }
    }

    void read(const Arranged& source) { lookaheads_[0] = transfer(source, values(), Direction::Read); }
    void write(const Arranged& target) { lookaheads_[1] = transfer(target, values(), Direction::Write); }
    /// The same elements of a second tensor, in the spare block.
    simd::Block<T> readOther(const Arranged& source) const {
        transfer(source, spare(), Direction::Read);
        return spare();
    }

private:
    enum class Direction { Read, Write };

    /// Returns where the next tile probably lies.
    simd::Lookahead transfer(const Arranged& tensor, simd::Block<T> block, Direction direction) const;

    const Groups& groups_;
    simd::Scratch<T> storage_;
    Interval batch_{};
    Interval positions_{};
    simd::Lookahead lookaheads_[2];
};

} // namespace dmlref::ops
