#include "simd/patch.h"

#include "simd/order.h"
#include "simd/tile.h"
#include "simd/window.h"

#include <algorithm>
#include <numeric>

namespace dmlref::simd {
namespace {

Index tapsOf(const Correlation& c, Index axis) {
    return c.filter.size(3 + axis);
}

/// A patch leaves out what lies between the inputs that windows can read.
Index stepOf(const Correlation& c, Index axis, Index outputs) {
    const Index step = std::gcd(outputs > 1 ? c.strides[axis] : 0, tapsOf(c, axis) > 1 ? c.dilations[axis] : 0);
    return std::max<Index>(step, 1);
}

/// From the first tap of the first of some outputs to the last tap of the last.
Index reachOf(const Correlation& c, Index axis, Index outputs) {
    return (outputs - 1) * c.strides[axis] + (tapsOf(c, axis) - 1) * c.dilations[axis];
}

Index lengthOf(const Correlation& c, Index axis, Index outputs) {
    return reachOf(c, axis, outputs) / stepOf(c, axis, outputs) + 1;
}

bool readsPadding(const Correlation& c) {
    for (Index axis = 0; axis < 3; ++axis) {
        if (c.starts[axis] < 0 || c.starts[axis] + reachOf(c, axis, c.extents[axis]) >= c.input.size(3 + axis)) {
            return true;
        }
    }
    return false;
}

/// Sets to 0 what lies outside of a box of positions, in [channels, three spatial axes].
void clearAround(Tensor patch, const Dims& begins, const Dims& sizes) {
    for (Index axis = 1; axis <= 3; ++axis) {
        const Index end = begins[axis] + sizes[axis];
        if (sizes[axis] != patch.size(axis)) {
            clearTile(patch.slice(axis, 0, begins[axis]));
            clearTile(patch.slice(axis, end, patch.size(axis) - end));
            patch = patch.slice(axis, begins[axis], sizes[axis]);
        }
    }
}

} // namespace

Index patchArea(const Correlation& c, Index lines, Index width) {
    const auto length = [&](Index axis, Index outputs) { return static_cast<double>(lengthOf(c, axis, outputs)); };
    return static_cast<Index>(std::min(length(0, 1) * length(1, lines) * length(2, width), 0x1p40));
}

template <std::floating_point T>
Patch<T>::Patch(const Correlation& c, Lanes lanes, Index channels, Index lines, Index width)
    : c_(c), lanes_(lanes), steps_{stepOf(c, 0, 1), stepOf(c, 1, lines), stepOf(c, 2, width)} {
    const Dims taps = c.filter.sizes.from(3);
    const Dims lengths = {lengthOf(c, 0, 1), lengthOf(c, 1, lines), lengthOf(c, 2, width)};
    const bool isChannelsLast = c.input.stride(2) == 1;
    // Positions that lie a large power of two apart would evict each other from the cache.
    const bool collides = c.input.stride(5) * c.strides[2] % 512 == 0 && c.filter.size(1) > packedColumns;
    if (lanes == Lanes::Channels && isChannelsLast && c.input.storage == dataTypeOf<T> && c.inputZeroPoint == 0 &&
        !readsPadding(c) && !collides) {
        view_ = c.input.at({0, 0});
        steps_ = {1, 1, 1};
    } else if (lanes == Lanes::Channels && !isChannelsLast && (taps.product() > 1 || channels < 8)) {
        values_ = Scratch<T>(channels * lengths.product());
        view_ = values_.shaped(Dims{channels}.followedBy(lengths));
    } else {
        const Index padded = lanes == Lanes::Groups ? roundUp(channels, columnPadding) : channels;
        const Index pitch = padded + (padded % 128 == 0 ? panelWidthOf(dataTypeOf<T>) : 0);
        values_ = Scratch<T>(lengths.product() * pitch);
        view_ = values_.shaped(lengths.followedBy({pitch})).permuted({3, 0, 1, 2});
    }
    Dims tapStrides = {view_.stride(0)};
    for (Index axis = 0; axis < 3; ++axis) {
        tapStrides.append(taps[axis] > 1 ? c.dilations[axis] / steps_[axis] * view_.stride(1 + axis) : 0);
    }
    listOffsets(Dims{lanes == Lanes::Groups ? 1 : channels}.followedBy(taps), tapStrides, depthOffsets_);
    rowStrides_ = {lines > 1 ? c.strides[1] / steps_[1] * view_.stride(2) : 0,
                   width > 1 ? c.strides[2] / steps_[2] * view_.stride(3) : 0};
}

template <std::floating_point T>
Windows<T> Patch<T>::load(const Tensor& input, const Dims& origin, Index lines, Index width) {
    if (const Dims sizes = {lines, width}; sizes != rowSizes_) {
        listOffsets(rowSizes_ = sizes, rowStrides_, rowOffsets_);
    }
    Windows<T> windows{values_.data(), rowOffsets_.data(), depthOffsets_};
    if (lanes_ == Lanes::Channels) {
        windows.depthOffsets = windows.depthOffsets.first(input.size(0) * c_.filter.sizes.from(3).product());
    }
    if (values_.size() != 0) {
        copyFrom(input, origin);
        return windows;
    }
    windows.data = reinterpret_cast<const T*>(input.data) + input.offset;
    for (Index axis = 0; axis < 3; ++axis) {
        windows.data += (c_.starts[axis] + origin[axis] * c_.strides[axis]) * input.stride(1 + axis);
    }
    return windows;
}

template <std::floating_point T>
void Patch<T>::copyFrom(Tensor input, const Dims& origin) {
    Tensor target = view_;
    target.sizes[0] = input.size(0);
    Dims begins = {0};
    for (Index axis = 1; axis <= 3; ++axis) {
        const Index step = steps_[axis - 1];
        const Index start = c_.starts[axis - 1] + origin[axis - 1] * c_.strides[axis - 1];
        const Index begin = stepsToReach(start, step, 0, target.size(axis));
        const Index count = stepsToReach(start, step, input.size(axis), target.size(axis)) - begin;
        begins.append(begin);
        target.sizes[axis] = input.sizes[axis] = count;
        if (count > 0) {
            target.offset += begin * target.stride(axis);
            input.offset += (start + begin * step) * input.stride(axis);
        }
        input.strides[axis] *= count > 1 ? step : 1;
    }
    const Dims filled = target.sizes.with(0, target.offset);
    const bool isSamePlace = filled == filled_;
    if (isSamePlace && input.offset == loadedOffset_ && input.size(0) == loadedChannels_) {
        return;
    }
    // The padding lies in the same places for as long as the same part is filled.
    const auto zeroPoint = static_cast<T>(c_.inputZeroPoint);
    if (filled_.empty() && (zeroPoint != 0 || lanes_ == Lanes::Groups)) {
        assign(values_, 0);
    } else if (!isSamePlace && zeroPoint == 0) {
        clearAround(view_, begins, target.sizes);
    }
    copyTile(input, target);
    if (zeroPoint != 0) {
        values_ -= zeroPoint;
        clearAround(view_, begins, target.sizes);
    }
    filled_ = filled;
    loadedOffset_ = input.offset;
    loadedChannels_ = input.size(0);
}

template class Patch<double>;
template class Patch<float>;

} // namespace dmlref::simd
