// Arithmetic between a block that holds several groups of values, and one value per group. One call covers all groups,
// which matters when they are short.
#pragma once

#include "simd/block.h"

namespace dmlref::simd {

/// Memory that is needed next. Loops over cached values fetch it as they go, so that the two costs overlap.
struct Lookahead {
    std::uintptr_t next = 0;
    std::uintptr_t end = 0;
};

/// Lines that start `pitch` elements apart.
template <ComputeType T>
struct Lines {
    T* data = nullptr;
    Index pitch = 0;

    Block<T> line(Index index, Index length) const { return {data + index * pitch, length}; }
};

inline constexpr Index widestSumsAsLines = 128;

/// Lines of equal length, one after the other. Either each line is a group, or element i of each line is in group i.
template <ComputeType T>
struct Grouped {
    T* data;
    Index lineCount;
    Index lineLength;
    bool linesAreGroups;
    std::span<Lookahead, 2> lookaheads;
    /// If set, the values are read from here, and `data` only receives results. For floating-point T.
    Lines<float> source;
    /// Whether a group's sum has the order of `reduce` even if the lines run across groups, which are then at most
    /// widestSumsAsLines.
    bool sumsAsLines = false;

    Block<T> line(Index index) const { return {data + index * lineLength, lineLength}; }
};

/// x = (x - shift) * scale + bias. Each operand has one value per group, or is one value for all.
/// With a `target`, the results are rounded into that, and x stays as it is.
template <std::floating_point T>
void rescale(const Grouped<T>& x, Operand<T> shift, Operand<T> scale, Operand<T> bias, Lines<float> target = {});

/// x = exp(x - shift)
template <std::floating_point T>
void expOfExcess(const Grouped<T>& x, Operand<T> shift);

/// Joins each group's elements to its total. A line that is a group is reduced as by `reduce`; else lines are joined in
/// order.
template <ComputeType T>
void accumulate(Reduction reduction, const Grouped<T>& x, Block<T> totals);

/// Likewise, for the sum of (x - shift)^2.
template <std::floating_point T>
void accumulateSquares(const Grouped<T>& x, Operand<T> shift, Block<T> totals);

/// Multiplies each total by its group. Along a line the factors are interleaved, yet none overflows on the way if all
/// lie within a float's range. In float, a partial product may underflow.
template <std::floating_point T>
void multiplyGroups(const Grouped<T>& x, Block<T> totals);

/// The first place in a line that holds `wanted`, or else the line's length.
template <ComputeType T>
Index find(const Grouped<T>& x, Index line, T wanted);

/// What joins two totals.
constexpr Binary joinOf(Reduction reduction) {
    return reduction == Reduction::Sum       ? Binary::Add
           : reduction == Reduction::Maximum ? Binary::Maximum
                                             : Binary::Minimum;
}

} // namespace dmlref::simd
