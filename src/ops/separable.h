// Linear maps that act on each axis alone, such as resampling, or spreading a gradient over windows.
#pragma once

#include "simd/window.h"

namespace dmlref::ops {

/// Along each axis, a target position is a weighted sum of adjacent source positions.
class AxisMaps {
public:
    virtual ~AxisMaps() = default;

    /// True only where each position is just the same one of the source.
    virtual bool isIdentity(Index axis) const = 0;
    /// May be empty.
    virtual simd::Range sourcesOf(Index axis, Index target) const = 0;
    virtual double weight(Index axis, Index target, Index source) const = 0;
};

/// target[t] = the sum over s of source[s] times the weights of all axes, on all threads. The axes are taken one at a
/// time, in an order that the sizes alone decide. An integer target is rounded to even.
template <std::floating_point Real>
void mapAxes(const AxisMaps& maps, const Tensor& source, const Tensor& target);

} // namespace dmlref::ops
