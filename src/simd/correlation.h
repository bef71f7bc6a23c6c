// The sums of a convolution, as matrix products that read overlapping windows of one small patch of the input. So there
// is no im2col buffer.
#pragma once

#include "core/function_ref.h"
#include "simd/finish.h"
#include "simd/lanes.h"
#include "simd/matrix.h"
#include "simd/transfer.h"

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
    /// What packFilter made, or null.
    const std::byte* packedFilter = nullptr;
    /// A hint: the sums go where the channels of a position are adjacent.
    bool writesChannelsLast = false;
};

/// 0 for a filter that is better left as it is. These read only the filter and the geometry.
Index packedFilterBytes(const Correlation& correlation);
void packFilter(const Correlation& correlation, std::byte* packed);

/// What lies side by side in a row of sums: positions o, channels m, or groups g that have one channel each.
enum class Lanes { Positions, Channels, Groups };

/// The finished sums of some channels at some positions.
template <std::floating_point T>
struct CorrelationTile {
    /// Of the first sum: n, g, m, o.
    Dims origin;
    /// One row per channel, or per position if those are not the lanes. Lines of `width` positions lie `pitch` apart,
    /// with values of no meaning between them.
    Matrix<T> sums;
    Index lines;
    Index width;
    Index pitch;
    Lanes lanes = Lanes::Positions;

    Index channels() const { return lanes == Lanes::Positions ? sums.rows : sums.columns; }
    /// Its part of [g, m], as a list.
    Tensor channelsOf(const Tensor& perChannel) const;
    /// Its part of [n, g, m, o], as [lines, width, channels].
    Tensor within(const Tensor& output) const;
    /// sums = formula(sums, perChannel[g, m]...), for a formula as lanes.h takes them. It gets the others as Operands.
    template <typename Operand = T, typename Formula, typename... Tensors>
    void transform(const Formula& formula, const Tensors&... perChannel) const {
        const auto loops = [&](const auto... operands) {
            vectorized([&] {
                for (Index row = 0; row < sums.rows; ++row) {
                    const Block<T> y = sums.row(row);
                    if (lanes == Lanes::Positions) {
                        forEachLaneHere<8>(y.size(), [=, ... own = operands[row]](Index i) {
                            y[i] = static_cast<T>(formula(y[i], own...));
                        });
                    } else {
                        forEachLaneHere<8>(y.size(),
                                           [=](Index i) { y[i] = static_cast<T>(formula(y[i], operands[i]...)); });
                    }
                }
            });
        };
        loops(readAll<Operand>(channelsOf(perChannel)).data()...);
    }
    /// Covers the sums, and perhaps values of no meaning.
    void forEachRun(FunctionRef<void(Block<T>)> body) const;
    /// `output` is [n, g, m, o].
    void writeTo(const Tensor& output) const;
    /// For channels or groups as lanes. Nothing if those are not adjacent in the output.
    std::optional<Destination<T>> destinationIn(const std::optional<PlainFinish>& plain,
                                                DestinationBuffer<T>& buffer) const;
};

template <std::floating_point T>
using TileFinish = FunctionRef<void(const CorrelationTile<T>&)>;

/// Runs on all threads. The output of a PlainFinish is [n, g, m, o], and its bias [g, m].
template <std::floating_point T>
void correlate(const Correlation& correlation, TileFinish<T> finish, const std::optional<PlainFinish>& plain = {});

} // namespace dmlref::simd
