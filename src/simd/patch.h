// The part of an input that the windows of one tile of a correlation cover, in the compute type and with its padding.
#pragma once

#include "simd/correlation.h"
#include "simd/panels.h"

#include <vector>

namespace dmlref::simd {

/// The elements of one channel in the patch of [lines, width] outputs. Anything beyond 2^40 is given as that.
Index patchArea(const Correlation& correlation, Index lines, Index width);

template <std::floating_point T>
class Patch {
public:
    /// With Groups as lanes, the channels of a position are adjacent and padded, and a window has only the taps of the
    /// first. With Channels, a window has every channel's.
    Patch(const Correlation& correlation, Lanes lanes, Index channels, Index lines, Index width);

    /// `input` is [channels, three spatial axes], and `origin` is o of the first of [lines, width] outputs. Any of
    /// those sizes may be less than the patch's.
    Windows<T> load(const Tensor& input, const Dims& origin, Index lines, Index width);

private:
    void copyFrom(Tensor input, const Dims& origin);

    const Correlation& c_;
    Lanes lanes_;
    /// How far apart in the input the patch's neighbours are.
    Dims steps_;
    /// Where the input itself serves as the patch, this has none.
    Scratch<T> values_{0};
    /// [channels, three spatial axes]
    Tensor view_;
    Dims rowStrides_;
    Dims rowSizes_;
    std::vector<Index> rowOffsets_;
    std::vector<Index> depthOffsets_;
    /// The part of the patch that the last input filled, and the offset of its first element.
    Dims filled_;
    Index loadedOffset_ = 0;
    Index loadedChannels_ = 0;
};

} // namespace dmlref::simd
