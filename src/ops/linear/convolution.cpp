#include "ops/linear/convolution.h"

#include "ops/activation/activate.h"
#include "ops/linear/gemm.h"
#include "ops/registry.h"
#include "ops/rules.h"
#include "simd/map.h"

#include <algorithm>
#include <functional>
#include <numeric>

namespace dmlref::ops {
namespace {

constexpr Index firstSpatialAxis = 3;

Dims onThreeAxes(std::span<const Index> values, Index absent) {
    return Dims::filled(3 - std::ssize(values), absent).followedBy(values);
}

Tensor withThreeSpatialAxes(Tensor view) {
    while (view.rank() < firstSpatialAxis + 3) {
        view = view.repeated(firstSpatialAxis, 1);
    }
    return view;
}

void check(const Convolution& op) {
    ConvolutionShape::of(op).check(op.Direction);
    if (op.BiasTensor) {
        requireSizes(*op.BiasTensor, Dims::filled(op.OutputTensor.rank(), 1).with(1, op.OutputTensor.size(1)),
                     "[1, output channels, 1...]");
    }
    for (Index axis = 0; axis < op.DimensionCount; ++axis) {
        require(op.OutputPadding[axis] <= op.OutputTensor.size(axis + 2), "OutputPadding", Dims(op.OutputPadding),
                "it must fit within OutputTensor.Sizes, which is {}", op.OutputTensor.sizes);
    }
}

/// Writes FusedActivation(sums + Bias) to parts of the output, which are [N, group, channel, three spatial axes].
template <typename Real>
class Finisher {
public:
    explicit Finisher(const Convolution& op) : op_(op) {
        if (op.BiasTensor) {
            bias_ = ConvolutionShape::of(op).perChannel(*op.BiasTensor);
        }
    }

    void correlate(const simd::Correlation& correlation, const Tensor& part) const {
        const auto finish = [&](const simd::CorrelationTile<Real>& tile) {
            if (bias_) {
                tile.transform(std::plus<Real>(), *bias_);
            }
            if (op_.FusedActivation != nullptr) {
                tile.forEachRun([&](simd::Block<Real> y) { activate(op_.FusedActivation, op_.OutputTensor.type, y); });
            }
            tile.writeTo(part);
        };
        simd::correlate<Real>(correlation, finish, plainFinishOf(part, bias_, op_.FusedActivation));
    }

    /// For outputs that no tap reaches.
    void withoutSums(const Tensor& part) const {
        const float zero = 0;
        const Tensor bias = bias_.value_or(Tensor::over(&zero, DataType::Float32, {1, 1}));
        const auto formula = [&](simd::Block<Real> x) { activate(op_.FusedActivation, op_.OutputTensor.type, x); };
        simd::map<Real>(part, formula, bias.repeated(2, 1).repeated(3, 1).repeated(4, 1));
    }

private:
    const Convolution& op_;
    std::optional<Tensor> bias_;
};

/// BACKWARD adds input[i] * filter[k] to output[i * stride + k * dilation - padding]. The outputs that are whole
/// strides apart get the same taps, so each such set is an ordinary correlation with stride 1. `c` starts out with
/// the desc's numbers, and its axes from `axis` on are still to be turned round.
template <typename Real>
void scatterAsCorrelations(const simd::Correlation& c, const Tensor& output, Index axis,
                           const Finisher<Real>& finisher) {
    if (axis == 3) {
        return finisher.correlate(c, output);
    }
    const Index stride = c.strides[axis];
    const Index dilation = c.dilations[axis];
    const Index padding = -c.starts[axis];
    const Index taps = c.filter.size(firstSpatialAxis + axis);
    const Index tapStep = stride / std::gcd(stride, dilation);
    for (Index firstTap = 0; firstTap < std::min(taps, tapStep); ++firstTap) {
        const Index firstOutput = ((firstTap * dilation - padding) % stride + stride) % stride;
        if (firstOutput >= c.extents[axis]) {
            continue;
        }
        const Index count = ceilDivide(taps - firstTap, tapStep);
        const Index lastTap = firstTap + (count - 1) * tapStep;
        simd::Correlation set = c;
        set.filter = c.filter.slice(firstSpatialAxis + axis, lastTap, count, -tapStep);
        set.extents[axis] = ceilDivide(c.extents[axis] - firstOutput, stride);
        set.starts[axis] = (firstOutput + padding - lastTap * dilation) / stride;
        set.strides[axis] = 1;
        set.dilations[axis] = dilation / std::gcd(stride, dilation);
        scatterAsCorrelations(set, output.slice(firstSpatialAxis + axis, firstOutput, set.extents[axis], stride),
                              axis + 1, finisher);
    }
}

/// Whether every output of a BACKWARD convolution is in one of the sets above.
bool tapsReachAllOutputs(const simd::Correlation& c) {
    for (Index axis = 0; axis < 3; ++axis) {
        if (c.filter.size(firstSpatialAxis + axis) < c.strides[axis] ||
            std::gcd(c.strides[axis], c.dilations[axis]) > 1) {
            return false;
        }
    }
    return true;
}

/// With the filter as it is multiplied, and without the outputs that are only padding.
simd::Correlation correlationOf(const Convolution& op) {
    simd::Correlation c = ConvolutionShape::of(op).correlation();
    const Dims outputPadding = onThreeAxes(op.OutputPadding, 0);
    for (Index axis = 0; axis < 3; ++axis) {
        c.extents[axis] -= outputPadding[axis];
        if (op.Mode == ConvolutionMode::Convolution) {
            c.filter = c.filter.reversed(firstSpatialAxis + axis);
        }
    }
    c.packedFilter = op.FilterTensor.packed;
    return c;
}

Index packedBytesOf(const Arguments& arguments) {
    const Convolution op = Convolution::from(arguments);
    return op.Direction == ConvolutionDirection::Forward ? simd::packedFilterBytes(correlationOf(op)) : 0;
}

template <typename Real>
void convolution(const Convolution& op) {
    const Finisher<Real> finisher(op);
    const Tensor output = ConvolutionShape::of(op).grouped(op.OutputTensor);
    const bool isBackward = op.Direction == ConvolutionDirection::Backward;
    simd::Correlation c = correlationOf(op);
    if (c.extents != output.sizes.from(firstSpatialAxis) || (isBackward && !tapsReachAllOutputs(c))) {
        finisher.withoutSums(output);
    }
    if (c.extents.product() == 0) {
        return;
    }
    if (isBackward) {
        c.filter = c.filter.transposed(1, 2);
        scatterAsCorrelations(c, output, 0, finisher);
    } else {
        finisher.correlate(c, output);
    }
}

} // namespace

void ConvolutionShape::check(ConvolutionDirection direction) const {
    requireDimensionCount(std::ssize(strides), input.rank() - 2, "the rank of InputTensor minus 2");
    requirePositive("Strides", strides);
    requirePositive("Dilations", dilations);
    const Index inputs = input.size(1);
    const Index outputs = output.size(1);
    require(groups >= 1 && inputs % groups == 0 && outputs % groups == 0, "GroupCount", groups,
            "it must divide the {} input channels and the {} output channels", inputs, outputs);
    requireOfSizes(output.size(0) == input.size(0), output, "the batch size must be that of InputTensor, which is {}",
                   input.size(0));
    if (direction == ConvolutionDirection::Forward) {
        requireSizes(filter, filter.sizes.with(0, outputs).with(1, inputs / groups),
                     "[output channels, input channels / GroupCount, kernel...]");
    } else {
        requireSizes(filter, filter.sizes.with(0, inputs).with(1, outputs / groups),
                     "[input channels, output channels / GroupCount, kernel...]");
    }
    for (Index axis = 0; axis < std::ssize(strides); ++axis) {
        // Leaves room to add any two coordinates.
        checkedMultiply(4, checkedAdd(checkedMultiply(output.size(axis + 2), strides[axis]),
                                      checkedMultiply(filter.size(axis + 2), dilations[axis])));
    }
}

Tensor ConvolutionShape::grouped(const Tensor& tensor) const {
    return withThreeSpatialAxes(tensor.split(1, tensor.size(1) / groups));
}

Tensor ConvolutionShape::perChannel(const Tensor& parameter) const {
    return parameter.merged().broadcastTo({output.size(1)}).split(0, output.size(1) / groups);
}

simd::Correlation ConvolutionShape::correlation() const {
    Dims starts = onThreeAxes(startPadding, 0);
    for (Index& start : starts) {
        start = -start;
    }
    return {.input = grouped(input),
            .filter = withThreeSpatialAxes(filter.split(0, filter.size(0) / groups)),
            .extents = onThreeAxes(output.sizes.from(2), 1),
            .starts = starts,
            .strides = onThreeAxes(strides, 1),
            .dilations = onThreeAxes(dilations, 1),
            .writesChannelsLast = output.stride(1) == 1};
}

void addLinearOperators(Registry& registry) {
    registry.add<Convolution>(check, convolution<double>, convolution<float>).packing = {
        .slot = 1, .bytes = packedBytesOf, .pack = [](const Arguments& arguments, std::byte* packed) {
            simd::packFilter(correlationOf(Convolution::from(arguments)), packed);
        }};
    addGemm(registry);
}

} // namespace dmlref::ops
