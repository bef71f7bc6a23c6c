// The sums of a convolution, as matrix products whose right-hand rows are overlapping windows of one small patch of
// the input. So there is no im2col buffer, and a depthwise convolution is just a product with one row.
#pragma once

#include "core/function_ref.h"
#include "simd/matrix.h"

#include <optional>

namespace dmlref::simd {

/// sum[n, g, m, o] = the sum over c and k of (input[n, g, c, starts + o * strides + k * dilations] - inputZeroPoint)
///                                           * (filter[g, m, c, k] - filterZeroPoints[g, m])
/// o and k have three axes each. Outside the input, the first factor is 0.
struct Correlation {
    Tensor input;
    Tensor filter;
    /// Of o.
    Dims extents;
    Dims starts;
    Dims strides;
    Dims dilations;
    double inputZeroPoint = 0;
    std::optional<Tensor> filterZeroPoints = {};
};

/// The finished sums of some channels at some positions.
template <std::floating_point T>
struct CorrelationTile {
    /// Of the first sum: n, g, m, o.
    Dims origin;
    /// One row per channel. Lines of `width` sums lie `pitch` apart, with values of no meaning between them.
    Matrix<T> sums;
    Index lines;
    Index width;
    Index pitch;
    /// Only from correlateInAnyOrder: `sums` has one row per position instead, and one column per group.
    bool isTransposed = false;

    /// The coordinates [g, m] of a row of `sums`.
    Dims channel(Index row) const { return {origin[1], origin[2] + row}; }
    /// sums = operation(sums, perChannel[g, m])
    void combine(Binary operation, const Tensor& perChannel) const;
    /// Covers the sums, and perhaps values of no meaning.
    void forEachRun(FunctionRef<void(Block<T>)> body) const;
    /// `output` is [n, g, m, o].
    void writeTo(const Tensor& output) const;
};

/// Runs on all threads.
template <std::floating_point T>
void correlate(const Correlation& correlation, FunctionRef<void(const CorrelationTile<T>&)> finish);

/// The same sums, in whichever kind of tile is quicker.
template <std::floating_point T>
void correlateInAnyOrder(const Correlation& correlation, FunctionRef<void(const CorrelationTile<T>&)> finish);

} // namespace dmlref::simd
