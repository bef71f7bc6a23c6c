#pragma once

#include "ops/reduction/groups.h"
#include "simd/grouped.h"
#include "simd/lanes.h"

#include <optional>

namespace dmlref::ops {

/// A multiple of this many elements is a whole number of cache lines.
inline constexpr Index alignedLength = 16;

/// Holds the values at some positions of a batch of groups.
///
/// Two steps wait until their result is needed: reading FLOAT32 lines, and rescaling. Sums can then read the tensor
/// itself, and a last rescale can write to it, which saves a pass each and changes no result.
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

    Index firstPosition() const { return positions_.first; }

    simd::Block<T> values();
    /// As long as the values; readOther overwrites it.
    simd::Block<T> spare() const { return storage_.part(storage_.size() / 2, count()); }

    /// For the functions of simd/grouped.h that only read.
    simd::Grouped<T> grouped();
    /// For one that then sets every value.
    simd::Grouped<T> groupedToOverwrite() {
        const simd::Grouped<T> all = grouped();
        source_ = {};
        return all;
    }

    /// simd::rescale, for floating-point T.
    void rescale(simd::Operand<T> shift, simd::Operand<T> scale, simd::Operand<T> bias) {
        finishRescale();
        waiting_ = {shift, scale, bias};
    }

    /// After a rescale without a bias, where lines are whole groups: x = x * scales[position] + biases[position].
    void rescaleByPosition(simd::Block<T> scales, simd::Block<T> biases) {
        waiting_->scales = scales.data();
        waiting_->biases = biases.data();
    }

    /// Likewise, with tensors that repeat one value along the last axis of their positions. Either may be null.
    void rescaleByRuns(const Arranged* scales, const Arranged* biases) {
        waiting_->runScales = scales;
        waiting_->runBiases = biases;
    }

    /// Does nothing if the position is not in the tile.
    void set(Index groupInBatch, Index position, T value) {
        if (const Index i = position - positions_.first; i >= 0 && i < positions_.count) {
            values()[groups_.linesAreGroups() ? groupInBatch * positions_.count + i : i * batch_.count + groupInBatch] =
                value;
        }
    }

    /// `visit(T& value, Index groupInBatch, Index position)`, with each group's positions in ascending order.
    template <typename Visit>
    void forEachElement(const Visit& visit) {
        T* value = values().data();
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

    /// `state = visit(state, T& value, Index groupInBatch, Index position)`, with one state for each group and its
    /// positions in ascending order. Groups that lie side by side go in vectors, so `visit` should capture by value.
    template <typename Visit>
    void carry(simd::Block<T> states, const Visit& visit) {
        T* line = values().data();
        const Index groupCount = batch_.count;
        const Interval positions = positions_;
        if (groups_.linesAreGroups()) {
            // Each step waits for the one before, so several groups take turns.
            constexpr Index together = 4;
            Index group = 0;
            for (; group + together <= groupCount; group += together) {
                carryAlongLines<together>(&states[group], line + group * positions.count, group, visit);
            }
            for (; group < groupCount; ++group) {
                carryAlongLines<1>(&states[group], line + group * positions.count, group, visit);
            }
            return;
        }
        simd::vectorized([&] {
            for (Index i = 0; i < positions.count; ++i, line += groupCount) {
                simd::forEachLaneHere(groupCount, [=](Index group) {
                    states[group] = visit(states[group], line[group], group, positions.first + i);
                });
            }
        });
    }

    /// value = formula(value, the same element of `other`, its group's value of each of `perGroup`), in one pass.
    template <typename Formula, typename... PerGroup>
    void combine(const Arranged& other, const Formula& formula, PerGroup... perGroup) {
        const simd::Lines<float> inOther = linesIn(other);
        if (inOther.data == nullptr || waiting_) {
            values();
        }
        const simd::Grouped<T> x = groupedToOverwrite();
        const auto loops = [&](auto from, auto second) {
            simd::vectorized([&] {
                for (Index line = 0; line < x.lineCount; ++line) {
                    const auto toResults = [y = x.line(line), a = from.line(line, 0), b = second.line(line, 0),
                                            formula](Index i, auto... ofGroup) {
                        y[i] = formula(a[i], b[i], ofGroup...);
                    };
                    if (x.linesAreGroups) {
                        simd::forEachLaneHere(x.lineLength,
                                              [=, ... own = perGroup[line]](Index i) { toResults(i, own...); });
                    } else {
                        simd::forEachLaneHere(x.lineLength, [=](Index i) { toResults(i, perGroup[i]...); });
                    }
                }
            });
        };
        x.source.data != nullptr
            ? loops(x.source, inOther)
            : loops(simd::Lines<T>{x.data, x.lineLength}, simd::Lines<T>{readOther(other).data(), x.lineLength});
    }

    void read(const Arranged& source);
    /// Leaves the values unset.
    void write(const Arranged& target);
    /// The same elements of a second tensor, in the spare block.
    simd::Block<T> readOther(const Arranged& source) const {
        transfer(source, spare(), Direction::Read);
        return spare();
    }

private:
    enum class Direction { Read, Write };

    struct Rescale {
        simd::Operand<T> shift;
        simd::Operand<T> scale;
        simd::Operand<T> bias;
        /// By position, or null.
        const T* scales = nullptr;
        const T* biases = nullptr;
        const Arranged* runScales = nullptr;
        const Arranged* runBiases = nullptr;
    };

    template <Index lines, typename Visit>
    void carryAlongLines(T* states, T* values, Index firstGroup, const Visit& visit) const {
        const Interval positions = positions_;
        T state[lines];
#pragma GCC unroll 4
        for (Index line = 0; line < lines; ++line) {
            state[line] = states[line];
        }
        for (Index i = 0; i < positions.count; ++i) {
#pragma GCC unroll 4
            for (Index line = 0; line < lines; ++line) {
                state[line] =
                    visit(state[line], values[line * positions.count + i], firstGroup + line, positions.first + i);
            }
        }
#pragma GCC unroll 4
        for (Index line = 0; line < lines; ++line) {
            states[line] = state[line];
        }
    }

    Index count() const {
        return batch_.count * positions_.count;
    }
    void finishRescale(simd::Lines<float> target = {});
    /// The tile's elements in the tensor itself, if simd/grouped.h can work on them there.
    simd::Lines<float> linesIn(const Arranged& tensor) const;
    /// These return where the next tile probably lies.
    simd::Lookahead following(simd::Lines<float> lines) const;
    simd::Lookahead transfer(const Arranged& tensor, simd::Block<T> block, Direction direction) const;

    const Groups& groups_;
    simd::Scratch<T> storage_;
    Interval batch_{};
    Interval positions_{};
    simd::Lookahead lookaheads_[2];
    simd::Lines<float> source_;
    std::optional<Rescale> waiting_;
};

} // namespace dmlref::ops
