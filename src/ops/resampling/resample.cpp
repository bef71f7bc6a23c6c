// UPSAMPLE_2D, RESAMPLE and RESAMPLE_GRAD in all versions. Each target element is a weighted sum over a box of source
// elements. A gradient gathers like the forward direction, so its sums have a fixed order.
#include "ops/exact_type.h"
#include "ops/reading.h"
#include "ops/registry.h"
#include "ops/resampling/sampling.h"
#include "ops/rules.h"
#include "ops/separable.h"
#include "simd/transfer.h"

#include <algorithm>
#include <cmath>

namespace dmlref::ops {
namespace {

/// The forward direction's taps, or for a gradient their transpose.
class Blends : public AxisMaps {
public:
    explicit Blends(const Resampling& op) : op_(op) {}

    bool isIdentity(Index axis) const override {
        const AxisSampling& along = op_.axes[axis];
        return along.inputSize == along.outputSize && along.scale == 1 && along.inputOffset == -along.outputOffset &&
               std::abs(along.inputOffset) <= 1 &&
               along.coordinate(along.outputSize - 1) == static_cast<double>(along.outputSize - 1);
    }

    simd::Range sourcesOf(Index axis, Index target) const override {
        const AxisSampling& along = op_.axes[axis];
        if (!op_.isGradient) {
            const Taps taps = along.taps(target);
            return {taps.first(), taps.last() + 1};
        }
        const Index begin =
            firstWhere(along.outputSize, [&](Index output) { return along.taps(output).last() >= target; });
        const Index end =
            firstWhere(along.outputSize, [&](Index output) { return along.taps(output).first() > target; });
        return {begin, std::max(begin, end)};
    }

    double weight(Index axis, Index target, Index source) const override {
        const AxisSampling& along = op_.axes[axis];
        return op_.isGradient ? along.taps(source).weight(target) : along.taps(target).weight(source);
    }

private:
    const Resampling& op_;
};

/// A nearest-neighbour resampling is a plain copy where each axis takes every n-th source, or each source n times.
/// Returns false, having done nothing, for any other, and for one whose innermost axis repeats: that is slow to copy.
bool copyIfRegular(const Resampling& op) {
    Tensor source = op.source;
    Tensor target = op.target;
    for (Index axis = target.rank() - 1; axis >= 0; --axis) {
        const AxisSampling& along = op.axes[axis];
        const Index repeats = std::max<Index>(along.outputSize / along.inputSize, 1);
        const Index step = std::max<Index>(along.inputSize / along.outputSize, 1);
        const Index first = along.taps(0).first();
        if (along.outputSize % repeats != 0 || (repeats > 1 && op.target.stride(axis) < 16)) {
            return false;
        }
        for (Index output = 0; output < along.outputSize; ++output) {
            if (along.taps(output).first() != first + output / repeats * step) {
                return false;
            }
        }
        source = source.slice(axis, first, along.outputSize / repeats, step).repeated(axis + 1, repeats);
        target = target.split(axis, repeats);
    }
    simd::copy(source, target);
    return true;
}

template <std::floating_point Real>
void resample(const Resampling& op) {
    const Filter filter = op.axes[0].filter;
    const bool onlyCopies = !op.isGradient && filter != Filter::Linear && filter != Filter::Antialiased;
    if (onlyCopies && copyIfRegular(op)) {
        return;
    }
    (onlyCopies && fitsFloat(op.source) ? mapAxes<float> : mapAxes<Real>)(Blends(op), op.source, op.target);
}

void requireScales(std::string_view countField, std::span<const float> scales, const Tensor& tensor) {
    require(std::ssize(scales) == tensor.rank(), countField, scales.size(), "it must be the rank of {}, which is {}",
            tensor.name, tensor.rank());
    for (std::size_t axis = 0; axis < scales.size(); ++axis) {
        if (!(scales[axis] > 0)) {
            byOurReading([&] { refuse(fmt::format("Scales[{}]", axis), scales[axis], "it must be above 0"); });
        }
    }
}

void check(const Upsample2d& op) {
    require(op.ScaleSize.width >= 1, "ScaleSize.Width", op.ScaleSize.width, "it must be at least 1");
    require(op.ScaleSize.height >= 1, "ScaleSize.Height", op.ScaleSize.height, "it must be at least 1");
    const Tensor& input = op.InputTensor;
    const Dims image = {checkedMultiply(input.size(-2), op.ScaleSize.height),
                        checkedMultiply(input.size(-1), op.ScaleSize.width)};
    requireSizes(op.OutputTensor, input.sizes.first(input.rank() - 2).followedBy(image),
                 "InputTensor.Sizes with the last two times ScaleSize.Height and ScaleSize.Width");
}

void check(const Resample& op) {
    requireScales("ScaleCount", op.Scales, op.InputTensor);
}

template <typename Desc>
void check(const Desc& op) {
    if constexpr (requires { op.InputGradientTensor; }) {
        requireScales("DimensionCount", op.Scales, op.InputGradientTensor);
    } else {
        requireScales("DimensionCount", op.Scales, op.InputTensor);
    }
}

template <std::floating_point Real, typename Desc>
void kernel(const Desc& op) {
    resample<Real>(resamplingOf(op));
}

template <typename... Descs>
void addAll(Registry& registry) {
    (registry.add<Descs>(check, kernel<double>, kernel<float>), ...);
}

} // namespace

void addResamplingOperators(Registry& registry) {
    addAll<Upsample2d, Resample, Resample1, Resample2, Resample3, ResampleGrad, ResampleGrad1>(registry);
}

} // namespace dmlref::ops
