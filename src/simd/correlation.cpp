#include "simd/correlation.h"

#include "simd/byte_sums.h"
#include "simd/correlation_lanes.h"
#include "simd/panels.h"
#include "simd/tile.h"

#include <algorithm>

namespace dmlref::simd {
namespace {

/// Whichever wastes less, on lanes without meaning and on transposing the input, the filter or the output.
Lanes quickestLanes(const Correlation& c) {
    constexpr Index largestSmallMap = 32 * 32;
    if (allowsGroupLanes(c)) {
        return c.input.stride(1) == 1 || c.extents.product() <= largestSmallMap ? Lanes::Groups : Lanes::Positions;
    }
    if (!allowsChannelLanes(c)) {
        return Lanes::Positions;
    }
    // Times, as multiples of that of the products alone. Transposing a value takes as long as 8 products.
    const auto share = [](Index part, Index whole) { return static_cast<double>(part) / static_cast<double>(whole); };
    const Index channels = c.filter.size(1);
    const Index taps = c.filter.sizes.from(3).product();
    const Index area = c.extents[1] * c.extents[2];
    const Index withGaps = area + (c.extents[1] - 1) * ((c.filter.size(5) - 1) / c.strides[2]);
    const double input = share(8, channels * taps);
    const double output = share(8, c.filter.size(2) * taps);
    const bool readsChannelsLast = c.input.stride(2) == 1;
    const double withChannels = share(roundUp(channels, 16), channels) + (readsChannelsLast || taps > 1 ? 0 : input) +
                                (c.writesChannelsLast ? 0 : output) +
                                (c.packedFilter != nullptr ? 0 : share(8, std::min<Index>(area, 512)));
    const double withPositions = 1.08 * share(roundUp(withGaps, 8), area) + (readsChannelsLast ? input : 0) +
                                 (c.writesChannelsLast ? output : 0);
    return withChannels < withPositions ? Lanes::Channels : Lanes::Positions;
}

} // namespace

bool multipliesBytes(const Correlation& c) {
    const DataType input = c.input.storage;
    return isByte(input) && narrowedTo<double>(input, c.inputZeroPoint) == c.inputZeroPoint &&
           isByte(c.filter.storage) && (!c.filterZeroPoints || c.filterZeroPoints->storage == c.filter.storage) &&
           c.filter.sizes.from(3).product() <= mostExactByteProducts;
}

template <std::floating_point T>
Tensor CorrelationTile<T>::channelsOf(const Tensor& perChannel) const {
    return lanes == Lanes::Groups ? perChannel.select(1, 0).slice(0, origin[1], channels())
                                  : perChannel.select(0, origin[1]).slice(0, origin[2], channels());
}

template <std::floating_point T>
Tensor CorrelationTile<T>::within(const Tensor& output) const {
    Tensor part = output;
    part.offset = output.offsetOf(origin);
    part.sizes = {lines, width, channels()};
    part.strides = {output.stride(4), output.stride(5), output.stride(lanes == Lanes::Groups ? 1 : 2)};
    return part;
}

template <std::floating_point T>
void CorrelationTile<T>::forEachRun(FunctionRef<void(Block<T>)> body) const {
    const Index rowsAtOnce = 2 * sums.columns >= sums.stride ? std::max<Index>(2 * blockLength / sums.stride, 1) : 1;
    for (Index row = 0; row < sums.rows; row += rowsAtOnce) {
        body({sums.row(row).data(), (std::min(rowsAtOnce, sums.rows - row) - 1) * sums.stride + sums.columns});
    }
}

template <std::floating_point T>
void CorrelationTile<T>::writeTo(const Tensor& output) const {
    Tensor source = Tensor::over(sums.data, dataTypeOf<T>, {lines, width, channels()});
    source.strides =
        lanes == Lanes::Positions ? Dims{pitch, 1, sums.stride} : Dims{pitch * sums.stride, sums.stride, 1};
    copyTile(source, within(output));
}

template <std::floating_point T>
std::optional<Destination<T>> CorrelationTile<T>::destinationIn(const std::optional<PlainFinish>& plain,
                                                                DestinationBuffer<T>& buffer) const {
    if (!plain || plain->output.stride(lanes == Lanes::Groups ? 1 : 2) != 1) {
        return std::nullopt;
    }
    return buffer.of(
        {within(plain->output), plain->bias ? std::optional(channelsOf(*plain->bias)) : std::nullopt, plain->clamp});
}

Index packedFilterBytes(const Correlation& c) {
    return allowsChannelLanes(c) ? checkedMultiply(c.filter.size(0), packedPanelBytes(factorOfGroup(c.filter, 0))) : 0;
}

void packFilter(const Correlation& c, std::byte* packed) {
    for (Index group = 0; group < c.filter.size(0); ++group) {
        const Tensor factor = factorOfGroup(c.filter, group);
        packPanels(factor, packed + group * packedPanelBytes(factor));
    }
}

template <std::floating_point T>
void correlate(const Correlation& correlation, TileFinish<T> finish, const std::optional<PlainFinish>& plain) {
    switch (quickestLanes(correlation)) {
    case Lanes::Positions:
        return correlateWithPositionLanes<T>(correlation, finish, plain);
    case Lanes::Channels:
        return correlateWithChannelLanes<T>(correlation, finish, plain);
    case Lanes::Groups:
        return correlateWithGroupLanes<T>(correlation, finish, plain);
    }
}

template struct CorrelationTile<double>;
template struct CorrelationTile<float>;
template void correlate(const Correlation&, TileFinish<double>, const std::optional<PlainFinish>&);
template void correlate(const Correlation&, TileFinish<float>, const std::optional<PlainFinish>&);

} // namespace dmlref::simd
