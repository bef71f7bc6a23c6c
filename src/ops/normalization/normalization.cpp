// MEAN_VARIANCE_NORMALIZATION in its three versions, and LP_NORMALIZATION.
#include "ops/normalization/family.h"
#include "ops/rules.h"
#include "simd/order.h"

namespace dmlref::ops {
namespace {

void checkMeanVariance(const MeanVarianceNormalization2& op) {
    requireAxes("Axes", op.Axes, op.InputTensor);
    if (op.ScaleTensor) {
        requireBroadcastable(*op.ScaleTensor, op.InputTensor);
    }
    if (op.BiasTensor) {
        requireBroadcastable(*op.BiasTensor, op.InputTensor);
    }
}

/// Whether a scale or bias is the same for every group, as in a layer normalization.
bool goesByPosition(const std::optional<Arranged>& parameter) {
    return !parameter || simd::isUniform(parameter->groups);
}

/// Whether it stays the same along long runs of positions, as in a group normalization.
bool goesByRuns(const std::optional<Arranged>& parameter) {
    return !parameter || (parameter->positions.stride(-1) == 0 && parameter->positions.size(-1) >= 64);
}

/// The values of a parameter that goes by position.
template <std::floating_point Real>
simd::Scratch<Real> byPosition(const std::optional<Arranged>& parameter, Index length, Real absent) {
    simd::Scratch<Real> values(length);
    if (parameter) {
        Tensor positions = parameter->positions;
        positions.offset = parameter->groups.offset;
        simd::read(positions, 0, values);
    } else {
        simd::assign(values, absent);
    }
    return values;
}

template <std::floating_point Real>
void normalizeMeanVariance(const MeanVarianceNormalization2& op) {
    const Groups groups(op.InputTensor, op.Axes, Passes::Several);
    const Arranged source = groups.arranged(op.InputTensor);
    const Arranged target = groups.arranged(op.OutputTensor);
    const std::optional<Arranged> scale = arrangedIfPresent(groups, op.ScaleTensor);
    const std::optional<Arranged> bias = arrangedIfPresent(groups, op.BiasTensor);
    const bool takesOnePass = (scale || bias) && goesByPosition(scale) && goesByPosition(bias) &&
                              groups.linesAreGroups() && groups.tileLength() == groups.length();
    const bool takesRuns = goesByRuns(scale) && goesByRuns(bias) && groups.linesAreGroups();
    const simd::Scratch<Real> scales = byPosition<Real>(scale, takesOnePass ? groups.length() : 0, 1);
    const simd::Scratch<Real> biases = byPosition<Real>(bias, scales.size(), -Real{0});
    Batch<Real>::forEach(groups, [&](Batch<Real>& x) {
        x.load(source);
        using Operand = simd::Operand<Real>;
        const Operand centre = op.UseMean ? Operand(mean(x)) : Real{0};
        rescale(x, centre,
                op.UseVariance ? Operand(inverseDeviation(x, varianceAbout(x, centre), op.Epsilon)) : Real{1});
        if (takesOnePass) {
            x.transform([&](GroupTile<Real>& tile) { tile.rescaleByPosition(scales, biases); });
        } else if (takesRuns) {
            x.transform(
                [&](GroupTile<Real>& tile) { tile.rescaleByRuns(scale ? &*scale : nullptr, bias ? &*bias : nullptr); });
        } else {
            if (scale) {
                x *= *scale;
            }
            if (bias) {
                x += *bias;
            }
        }
        activate(op.FusedActivation, op.OutputTensor.type, x);
        x.store(target);
    });
}

template <typename Desc>
void addMeanVariance(Registry& registry) {
    registry.add<Desc>([](const Desc& op) { checkMeanVariance(newest(op)); },
                       [](const Desc& op) { normalizeMeanVariance<double>(newest(op)); },
                       [](const Desc& op) { normalizeMeanVariance<float>(newest(op)); });
}

void checkLp(const LpNormalization& op) {
    requireAxis("Axis", op.Axis, op.InputTensor);
    require(op.P == 1 || op.P == 2, "P", op.P, "it must be 1 or 2");
}

template <std::floating_point Real>
void normalizeLp(const LpNormalization& op) {
    const Groups groups(op.InputTensor, Dims{op.Axis}, Passes::Several);
    const Arranged source = groups.arranged(op.InputTensor);
    const Arranged target = groups.arranged(op.OutputTensor);
    Batch<Real>::forEach(groups, [&](Batch<Real>& x) {
        x.load(source);
        PerGroup<Real> norm;
        if (op.P == 1) {
            apply(simd::Unary::Abs, x);
            norm = sum(x);
            x.load(source);
        } else {
            norm = squareRoot(sumOfSquares(x));
        }
        norm += Real{op.Epsilon};
        x *= reciprocal(x, norm);
        x.store(target);
    });
}

} // namespace

void addNormalizationOperators(Registry& registry) {
    addMeanVariance<MeanVarianceNormalization>(registry);
    addMeanVariance<MeanVarianceNormalization1>(registry);
    addMeanVariance<MeanVarianceNormalization2>(registry);
    registry.add<LpNormalization>(checkLp, normalizeLp<double>, normalizeLp<float>);
    addBatchNormalizationOperators(registry);
    addLocalResponseOperators(registry);
}

} // namespace dmlref::ops
