// Softmax, log-softmax and hardmax.
#include "ops/reduction/softmax.h"

#include "ops/reduction/extremes.h"
#include "ops/reduction/family.h"
#include "ops/rules.h"

namespace dmlref::ops {
namespace {

/// x = exp(x - maximum), which cannot overflow. Returns the maximum.
template <std::floating_point Real>
PerGroup<Real> exponentiate(Batch<Real>& x, const Tensor& output) {
    const PerGroup<Real> peak = maximum(x);
    // The documented formula, which subtracts nothing, and this one differ beside +inf.
    x.markUndefinedWhere(output, peak, [](Real value) { return value == INFINITY; });
    expOfExcess(x, peak);
    return peak;
}

template <std::floating_point Real>
void logSoftmax(const Tensor& input, const Tensor& output, const Dims& axes) {
    const Groups groups(input, axes, Passes::Several);
    const Arranged source = groups.arranged(input);
    const Arranged target = groups.arranged(output);
    Batch<Real>::forEach(groups, [&](Batch<Real>& x) {
        x.load(source);
        const PerGroup<Real> peak = exponentiate(x, output);
        const PerGroup<Real> logSum = logarithm(sum(x));
        x.load(source);
        logSum *= Real{-1};
        rescale(x, peak, Real{1}, logSum);
        x.store(target);
    });
}

void hardmax(const Tensor& input, const Tensor& output, const Dims& axes) {
    const Groups groups(input, axes, Passes::Several);
    const Arranged source = groups.arranged(input);
    const Arranged target = groups.arranged(output);
    Batch<double>::forEach(groups, [&](Batch<double>& x) {
        x.load(source);
        markUndefinedForNan(x, output);
        const PerGroup<double> winner = positionOf(x, maximum(x), AxisDirection::Increasing);
        x.transform([=](GroupTile<double>& tile) {
            simd::assign(tile.values(), 0);
            for (Index group = 0; group < winner.size(); ++group) {
                tile.set(group, static_cast<Index>(winner[group]), 1);
            }
        });
        x.store(target);
    });
}

/// The rule of the versions without Axes.
void requireRows(const Tensor& tensor) {
    requireOfSizes(tensor.sizes.first(std::max<Index>(tensor.rank() - 2, 0)).product() == 1, tensor,
                   "every size before the last two must be 1, as this version of the activation has no Axes");
}

using Kernel = void (*)(const Tensor& input, const Tensor& output, const Dims& axes);

template <typename Old, typename New, Kernel reference, Kernel fast>
void addBothVersions(Registry& registry) {
    registry.add<Old>([](const Old& op) { requireRows(op.InputTensor); },
                      [](const Old& op) { reference(op.InputTensor, op.OutputTensor, {op.InputTensor.rank() - 1}); },
                      [](const Old& op) { fast(op.InputTensor, op.OutputTensor, {op.InputTensor.rank() - 1}); });
    registry.add<New>([](const New& op) { requireAxes("Axes", op.Axes, op.InputTensor); },
                      [](const New& op) { reference(op.InputTensor, op.OutputTensor, op.Axes); },
                      [](const New& op) { fast(op.InputTensor, op.OutputTensor, op.Axes); });
}

} // namespace

template <std::floating_point Real>
void softmax(simd::Block<Real> x) {
    x -= maximum(x);
    exp(x);
    x *= 1 / sum(x);
}

template <std::floating_point Real>
void softmax(const Tensor& input, const Tensor& output, const Dims& axes) {
    const Groups groups(input, axes, Passes::Several);
    const Arranged source = groups.arranged(input);
    const Arranged target = groups.arranged(output);
    Batch<Real>::forEach(groups, [&](Batch<Real>& x) {
        x.load(source);
        exponentiate(x, output);
        x *= reciprocal(x, sum(x));
        x.store(target);
    });
}

template void softmax(simd::Block<double>);
template void softmax(simd::Block<float>);
template void softmax<double>(const Tensor&, const Tensor&, const Dims&);
template void softmax<float>(const Tensor&, const Tensor&, const Dims&);

Dims softmaxAxes(const OperatorDesc& activation, const Tensor& tensor) {
    if (activation.type() == OperatorType::ActivationSoftmax) {
        requireRows(tensor);
        return {tensor.rank() - 1};
    }
    const std::span<const Index> axes = activation["Axes"].integers;
    requireAxes("FusedActivation.Axes", axes, tensor);
    return axes;
}

void addSoftmaxOperators(Registry& registry) {
    addBothVersions<ActivationSoftmax, ActivationSoftmax1, softmax<double>, softmax<float>>(registry);
    addBothVersions<ActivationLogSoftmax, ActivationLogSoftmax1, logSoftmax<double>, logSoftmax<float>>(registry);
    addBothVersions<ActivationHardmax, ActivationHardmax1, hardmax, hardmax>(registry);
}

} // namespace dmlref::ops
