// BATCH_NORMALIZATION, its training form and the gradients of both.
#include "ops/normalization/family.h"
#include "ops/rules.h"
#include "simd/order.h"

#include <algorithm>

namespace dmlref::ops {
namespace {

/// The groups of `input` that share one element of `statistic`.
Groups groupsOf(const Tensor& input, const Dims& statisticSizes, Passes passes) {
    return {input, sharedAxesOf(statisticSizes), passes};
}

void checkInference(const BatchNormalization& op) {
    for (const Tensor* parameter : {&op.MeanTensor, &op.VarianceTensor, &op.ScaleTensor, &op.BiasTensor}) {
        requireBroadcastable(*parameter, op.InputTensor);
    }
}

/// With the axes in the order of the output's memory. Nothing is summed, so the results stay the same.
BatchNormalization inMemoryOrder(BatchNormalization op) {
    const Dims order = simd::memoryOrder(op.OutputTensor);
    for (Tensor* tensor :
         {&op.InputTensor, &op.MeanTensor, &op.VarianceTensor, &op.ScaleTensor, &op.BiasTensor, &op.OutputTensor}) {
        *tensor = tensor->permuted(order);
    }
    return op;
}

/// 1 on axes along which no parameter changes, and elsewhere the input's size. Where the last axes make groups long
/// enough, earlier ones do not join them: memory is then read in order.
Dims parameterSizes(const BatchNormalization& op) {
    Dims sizes = Dims::filled(op.InputTensor.rank(), 1);
    for (const Tensor* parameter : {&op.MeanTensor, &op.VarianceTensor, &op.ScaleTensor, &op.BiasTensor}) {
        for (Index axis = 0; axis < sizes.size(); ++axis) {
            sizes[axis] = std::max(sizes[axis], parameter->stride(axis) == 0 ? 1 : parameter->size(axis));
        }
    }
    constexpr Index longEnough = 32;
    Index axis = sizes.size() - 1;
    while (axis >= 0 && sizes[axis] == 1) {
        --axis;
    }
    const Dims& all = op.InputTensor.sizes;
    return all.from(axis + 1).product() < longEnough ? sizes : all.first(axis + 1).followedBy(sizes.from(axis + 1));
}

template <std::floating_point Real>
void normalize(const BatchNormalization& desc) {
    const BatchNormalization op = inMemoryOrder(desc);
    const Dims sizes = parameterSizes(op);
    const Groups groups = groupsOf(op.InputTensor, sizes, Passes::One);
    const Arranged source = groups.arranged(op.InputTensor);
    const Arranged target = groups.arranged(op.OutputTensor);
    const Tensor mean = op.MeanTensor.broadcastTo(sizes).merged();
    const Tensor variance = op.VarianceTensor.broadcastTo(sizes).merged();
    const Tensor scale = op.ScaleTensor.broadcastTo(sizes).merged();
    const Tensor bias = op.BiasTensor.broadcastTo(sizes).merged();
    Batch<Real>::forEach(groups, [&](Batch<Real>& x) {
        const PerGroup<Real> factor = inverseDeviation(x, x.loadPerGroup(variance), op.Epsilon);
        factor *= x.loadPerGroup(scale);
        x.load(source);
        rescale(x, x.loadPerGroup(mean), factor, x.loadPerGroup(bias));
        activate(op.FusedActivation, op.OutputTensor.type, x);
        x.store(target);
    });
}

void checkTraining(const BatchNormalizationTraining& op) {
    requireBroadcastable(op.ScaleTensor, op.InputTensor);
}

template <std::floating_point Real>
void normalizeByBatch(const BatchNormalizationTraining& op) {
    const Groups groups = groupsOf(op.InputTensor, op.ScaleTensor.sizes, Passes::Several);
    const Arranged source = groups.arranged(op.InputTensor);
    const Arranged target = groups.arranged(op.OutputTensor);
    const std::optional<Arranged> addend = arrangedIfPresent(groups, op.FusedAddTensor);
    Batch<Real>::forEach(groups, [&](Batch<Real>& x) {
        x.load(source);
        const PerGroup<Real> average = mean(x);
        x.storePerGroup(op.OutputMeanTensor, average);
        const PerGroup<Real> variance = varianceAbout(x, average);
        x.storePerGroup(op.OutputVarianceTensor, variance);

        const PerGroup<Real> factor = inverseDeviation(x, variance, op.Epsilon);
        factor *= x.loadPerGroup(op.ScaleTensor);
        rescale(x, average, factor, x.loadPerGroup(op.BiasTensor));
        if (addend) {
            x += *addend;
        }
        activate(op.FusedActivation, op.OutputTensor.type, x);
        x.store(target);
    });
}

template <typename Desc>
void checkGradient(const Desc& op) {
    requireBroadcastable(op.MeanTensor, op.InputTensor);
}

/// sum((input - centre) * dy)
template <std::floating_point Real>
PerGroup<Real> sumOfProducts(Batch<Real>& x, const Arranged& input, PerGroup<Real> centre, const Arranged& dy) {
    x.load(input);
    x.transform([&dy, centre](GroupTile<Real>& tile) {
        tile.combine(
            dy, [](Real value, Real gradient, Real shift) { return (value - shift) * gradient; }, centre);
    });
    return sum(x);
}

/// Loads dy - c * mean(dy * c) * r^2, where c = input - mean(input), and returns mean(dy). Their difference is the
/// incoming gradient, less what flows back through the batch's mean and variance.
template <std::floating_point Real>
PerGroup<Real> loadThroughStatistics(Batch<Real>& x, const Arranged& input, const Arranged& dy, PerGroup<Real> sumOfDy,
                                     PerGroup<Real> r) {
    const PerGroup<Real> meanOfDy = x.perGroup(sumOfDy);
    meanOfDy /= static_cast<Real>(x.groupLength());
    x.load(input);
    const PerGroup<Real> meanOfInput = mean(x);
    const PerGroup<Real> slopes = sumOfProducts(x, input, meanOfInput, dy);
    slopes /= static_cast<Real>(x.groupLength());
    slopes *= r;
    slopes *= r;

    x.load(input);
    x.transform([&dy, meanOfInput, slopes](GroupTile<Real>& tile) {
        const auto formula = [](Real value, Real gradient, Real centre, Real slope) {
            return gradient - (value - centre) * slope;
        };
        tile.combine(dy, formula, meanOfInput, slopes);
    });
    return meanOfDy;
}

template <std::floating_point Real, typename Desc>
void gradients(const Desc& op) {
    const Groups groups = groupsOf(op.InputTensor, op.MeanTensor.sizes, Passes::Several);
    const Arranged input = groups.arranged(op.InputTensor);
    const Arranged dy = groups.arranged(op.InputGradientTensor);
    const Arranged dx = groups.arranged(op.OutputGradientTensor);
    Batch<Real>::forEach(groups, [&](Batch<Real>& x) {
        const PerGroup<Real> r = inverseDeviation(x, x.loadPerGroup(op.VarianceTensor), op.Epsilon);

        const PerGroup<Real> scaleGradient = sumOfProducts(x, input, x.loadPerGroup(op.MeanTensor), dy);
        scaleGradient *= r;
        x.storePerGroup(op.OutputScaleGradientTensor, scaleGradient);

        x.load(dy);
        const PerGroup<Real> sumOfDy = sum(x);
        x.storePerGroup(op.OutputBiasGradientTensor, sumOfDy);

        const PerGroup<Real> factor = x.loadPerGroup(op.ScaleTensor);
        factor *= r;
        if constexpr (std::is_same_v<Desc, BatchNormalizationTrainingGrad>) {
            rescale(x, loadThroughStatistics(x, input, dy, sumOfDy, r), factor);
        } else {
            x *= factor;
        }
        x.store(dx);
    });
}

} // namespace

void addBatchNormalizationOperators(Registry& registry) {
    registry.add<BatchNormalization>(checkInference, normalize<double>, normalize<float>);
    registry.add<BatchNormalizationTraining>(checkTraining, normalizeByBatch<double>, normalizeByBatch<float>);
    registry.add<BatchNormalizationGrad>(checkGradient, gradients<double>, gradients<float>);
    registry.add<BatchNormalizationTrainingGrad>(checkGradient, gradients<double>, gradients<float>);
}

} // namespace dmlref::ops
