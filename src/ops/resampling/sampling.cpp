#include "ops/resampling/sampling.h"

#include <algorithm>
#include <cmath>

namespace dmlref::ops {
namespace {

/// NaN gives `low`.
double clamped(double x, double low, double high) {
    return x > low ? std::min(x, high) : low;
}

Filter filterOf(InterpolationMode mode) {
    return mode == InterpolationMode::Linear ? Filter::Linear : Filter::Nearest;
}

Filter filterOf(InterpolationMode mode, AxisDirection rounding) {
    if (mode == InterpolationMode::Linear) {
        return Filter::Linear;
    }
    return rounding == AxisDirection::Decreasing ? Filter::Floor : Filter::Ceiling;
}

Resampling withHalfPixelCentres(const Tensor& input, const Tensor& output, InterpolationMode mode) {
    Resampling resampling{input, output, {}, false};
    for (Index axis = 0; axis < input.rank(); ++axis) {
        resampling.axes.push_back({filterOf(mode), input.size(axis), output.size(axis), 1, 0.5, -0.5});
    }
    return resampling;
}

template <typename Desc>
Resampling forward(const Desc& op, Filter filter) {
    Resampling resampling{op.InputTensor, op.OutputTensor, {}, false};
    for (Index axis = 0; axis < op.DimensionCount; ++axis) {
        resampling.axes.push_back({filter, op.InputTensor.size(axis), op.OutputTensor.size(axis), op.Scales[axis],
                                   op.InputPixelOffsets[axis], op.OutputPixelOffsets[axis]});
    }
    return resampling;
}

/// A gradient's offsets are named after its own input and output, so they are the forward ones exchanged.
template <typename Desc>
Resampling backward(const Desc& op, Filter filter) {
    Resampling resampling{op.InputGradientTensor, op.OutputGradientTensor, {}, true};
    for (Index axis = 0; axis < op.DimensionCount; ++axis) {
        resampling.axes.push_back({filter, op.OutputGradientTensor.size(axis), op.InputGradientTensor.size(axis),
                                   op.Scales[axis], op.OutputPixelOffsets[axis], op.InputPixelOffsets[axis]});
    }
    return resampling;
}

} // namespace

Taps::Taps(Filter filter, double x, Index size, double scale) : filter_(filter), size_(size), scale_(scale) {
    const auto end = static_cast<double>(size - 1);
    const auto element = [end](double position) { return static_cast<Index>(clamped(position, 0, end)); };
    const double radius = filter == Filter::Antialiased ? 1 / scale : 0;
    x_ = clamped(x, -radius, end + radius);
    switch (filter) {
    case Filter::Nearest:
        first_ = last_ = element(std::floor(x_ + 0.5));
        break;
    case Filter::Floor:
        first_ = last_ = element(std::floor(x_));
        break;
    case Filter::Ceiling:
        first_ = last_ = element(std::ceil(x_));
        break;
    case Filter::Linear:
        first_ = element(std::floor(x_));
        last_ = element(std::ceil(x_));
        break;
    case Filter::Antialiased:
        first_ = element(std::floor(x_ - radius) + 1);
        last_ = element(std::ceil(x_ + radius) - 1);
        total_ = triangleSum(-INFINITY, INFINITY);
        break;
    }
}

double Taps::weight(Index element) const {
    const auto position = static_cast<double>(element);
    if (first_ == last_) {
        return 1;
    }
    if (filter_ == Filter::Linear) {
        const double fraction = x_ - static_cast<double>(first_);
        return element == first_ ? 1 - fraction : fraction;
    }
    // The edge elements stand for all positions beyond them.
    return triangleSum(element == 0 ? -INFINITY : position, element == size_ - 1 ? INFINITY : position) / total_;
}

/// The sum of max(0, 1 - |i - x| * scale) over whole i from `from` to `to`: two arithmetic series, as a tiny scale
/// makes the triangle too wide for a loop.
double Taps::triangleSum(double from, double to) const {
    const auto side = [&](double low, double high) {
        low = std::max(low, from);
        high = std::min(high, to);
        return low > high ? 0 : (high - low + 1) * (1 - std::abs((low + high) / 2 - x_) * scale_);
    };
    const double peak = std::floor(x_);
    return side(std::ceil(x_ - 1 / scale_), peak) + side(peak + 1, std::floor(x_ + 1 / scale_));
}

Resampling resamplingOf(const Upsample2d& op) {
    Resampling resampling = withHalfPixelCentres(op.InputTensor, op.OutputTensor, op.InterpolationMode);
    resampling.axes.end()[-2].scale = static_cast<double>(op.ScaleSize.height);
    resampling.axes.end()[-1].scale = static_cast<double>(op.ScaleSize.width);
    return resampling;
}

Resampling resamplingOf(const Resample& op) {
    Resampling resampling = withHalfPixelCentres(op.InputTensor, op.OutputTensor, op.InterpolationMode);
    for (Index axis = 0; axis < op.ScaleCount; ++axis) {
        resampling.axes[axis].scale = op.Scales[axis];
    }
    return resampling;
}

Resampling resamplingOf(const Resample1& op) {
    return forward(op, filterOf(op.InterpolationMode));
}

Resampling resamplingOf(const Resample2& op) {
    return forward(op, filterOf(op.InterpolationMode, op.RoundingDirection));
}

Resampling resamplingOf(const Resample3& op) {
    Resampling resampling = forward(op, filterOf(op.InterpolationMode, op.RoundingDirection));
    for (AxisSampling& axis : resampling.axes) {
        if (op.Antialiased && axis.filter == Filter::Linear && axis.scale < 0.5) {
            axis.filter = Filter::Antialiased;
        }
    }
    return resampling;
}

Resampling resamplingOf(const ResampleGrad& op) {
    return backward(op, filterOf(op.InterpolationMode));
}

Resampling resamplingOf(const ResampleGrad1& op) {
    return backward(op, filterOf(op.InterpolationMode, op.RoundingDirection));
}

} // namespace dmlref::ops
