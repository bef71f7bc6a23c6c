// What most layers do with their sums, so that a kernel can do it before they leave its registers.
#pragma once

#include "simd/block.h"

#include <optional>
#include <vector>

namespace dmlref::simd {

/// y < most ? y : most, and then y > least ? y : least. It has no `most` without a `least`.
struct Clamp {
    std::optional<float> least = {};
    std::optional<float> most = {};
};

/// output = clamp(sums + bias), for a FLOAT32 output. Tiles whose layout suits it are finished this way, and are not
/// handed to the caller.
struct PlainFinish {
    Tensor output;
    std::optional<Tensor> bias;
    Clamp clamp;
};

/// Adding it changes nothing, not even the sign of zero.
template <std::floating_point T>
inline constexpr T noBias = -T{0};

/// A PlainFinish for one tile, whose row i goes to the adjacent floats at `data + rowOffsets[i]`.
template <std::floating_point T>
struct Destination {
    float* data;
    const Index* rowOffsets;
    /// For each column, padded like a row of sums.
    const T* biases;
    Clamp clamp;

    Destination from(Index row, Index column) const {
        return {data + column, rowOffsets + row, biases + column, clamp};
    }
};

/// Holds what the latest Destination points to.
template <std::floating_point T>
class DestinationBuffer {
public:
    /// The last axis of the output has the columns, which are adjacent, and the others have the rows. The bias has one
    /// element per column.
    Destination<T> of(const PlainFinish& tile);

private:
    std::vector<Index> rowOffsets_;
    std::vector<T> biases_;
};

} // namespace dmlref::simd
