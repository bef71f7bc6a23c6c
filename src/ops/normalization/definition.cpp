// What the normalizations over groups and their gradients compute, and what a GPU may return for them.
#include "ops/definition.h"

#include "ops/elementwise/single_values.h"
#include "ops/normalization/geometry.h"

namespace dmlref::ops {
namespace {

using Elements = std::span<const Estimate>;

/// (x - mean) * factor, and what it costs to compute that as x * factor - mean * factor instead.
Estimate centredTimes(const Estimate& x, const Estimate& mean, const Estimate& factor, double bias) {
    const Estimate centred = x - mean;
    const Estimate y = centred * factor;
    if (mean.reach() == 0) {
        return y;
    }
    const double ofProducts = (std::abs(x.value) + 2 * mean.reach()) * factor.reach();
    if (!(ofProducts <= y.format().largest)) {
        return std::isnan(x.value + mean.value + factor.value) ? y : y.unbounded();
    }
    // Both forms inherit the same errors, and then round differently.
    const double offset = mean.reach() * factor.reach();
    const auto rounding = [&](double size) {
        return y.format().ulp(size) * (y.arithmetic->truncatesSteps() ? 1 : 0.5);
    };
    const double direct = centred.error.worst - x.error.worst - mean.error.worst;
    const double folded =
        rounding(x.reach() * factor.reach()) + 2 * rounding(offset) + rounding(offset + std::abs(bias));
    return y.plus(Error::upTo(std::max(folded - direct * std::abs(factor.value) - rounding(y.value), 0.0)));
}

/// On data with a steady trend, the steps of a running mean are all alike, and so are their roundings. This is their
/// worst case on such data, and 0 on any other.
double driftOfRunningMean(Elements x, const NumberFormat& format) {
    constexpr double steadyShare = 0.9;
    double mean = x.front().value;
    double travelled = 0;
    double worst = 0;
    for (std::size_t k = 1; k < x.size(); ++k) {
        const auto count = static_cast<double>(k + 1);
        const double step = (x[k].value - mean) / count;
        mean += step;
        travelled += std::abs(step);
        worst += std::abs(mean) * count;
    }
    const bool isSteady = std::abs(mean - x.front().value) > steadyShare * travelled;
    return isSteady ? format.unit() * worst / static_cast<double>(x.size()) : 0;
}

/// The sums over one group.
class GroupSums {
public:
    GroupSums(const Dims& sizes, const Bounding& on) : sizes_(sizes), on_(on) {}

    model::Sum of(FunctionRef<Estimate(Index)> term) const {
        model::Sum sum = on_.sum(sizes_);
        for (Index k = 0, count = sizes_.product(); k < count; ++k) {
            sum.add(term(k));
        }
        return sum;
    }
    Estimate meanOf(FunctionRef<Estimate(Index)> term) const {
        return of(term).dividedBy(static_cast<double>(sizes_.product()));
    }

    /// As a sum, or as a running mean.
    Estimate mean(Elements x) const {
        const Estimate mean = meanOf([&](Index k) { return x[k]; });
        if (!std::isfinite(mean.value)) {
            return std::isinf(mean.value) ? mean.unbounded() : mean; // a running mean becomes NaN
        }
        const NumberFormat& format = on_.arithmetic().accumulator;
        // Unlike a sum of whole numbers, a running mean of them rounds.
        const Error ofRunning = ofRunningMean(mean.value, x) * std::sqrt(static_cast<double>(x.size()) / 3);
        return mean.withError(eitherOf(eitherOf(mean.error, ofRunning), Error::upTo(driftOfRunningMean(x, format))));
    }

    /// The mean of (x - mean)^2, by two passes or by Welford's running update. An error in the mean shifts all
    /// differences alike, and as these add up to 0, only its square counts.
    Estimate variance(Elements x, const Estimate& mean) const {
        double running = 0;
        double runningSquares = 0;
        const Estimate variance = meanOf([&](Index k) {
            const Estimate centred = x[k] - mean.withError({});
            running += centred.value;
            runningSquares += running * running;
            return centred * centred;
        });
        if (!std::isfinite(variance.value)) {
            return variance.plus(mean.error);
        }
        if (mean.reach() == 0) {
            return variance;
        }
        // Each rounding of a running mean meets one difference at once, and all later ones together.
        const auto count = static_cast<double>(x.size());
        const double exposure = 2 * (std::sqrt(variance.value) + std::sqrt(runningSquares) / count);
        // A running mean that drifts does so along with the trend, and then counts in full.
        const double drift = driftOfRunningMean(x, on_.arithmetic().accumulator);
        const Error ofShift = Error::upTo(mean.limit() * mean.limit() + 2 * drift * std::sqrt(variance.value));
        const Error ofSteps = Error::rounding(on_.arithmetic().steps.epsilon * variance.value);
        const Estimate twoPasses = variance.withError(
            independently(variance.error + ofShift + ofSteps, ofRunningMean(mean.value, x) * exposure));
        if (!on_.arithmetic().allows(Allowance::OnePassVariance)) {
            return twoPasses;
        }
        return twoPasses.orAs(meanOf([&](Index k) { return x[k] * x[k]; }) - mean * mean);
    }

private:
    /// Of one step. Each element's part in the mean is rounded too.
    Error ofRunningMean(double mean, Elements x) const {
        const auto count = static_cast<double>(x.size());
        double spread = 0;
        for (const Estimate& element : x) {
            spread += std::abs(element.value - mean) / count;
        }
        const double size = on_.arithmetic().accumulator.unit() * (std::abs(mean) + 2 * spread / std::sqrt(count));
        return {size * count, 0, x.size() == 1 ? 0 : size * std::numbers::inv_sqrt3};
    }

    Dims sizes_;
    const Bounding& on_;
};

/// 1 / sqrt(variance + epsilon). No rounding can make a variance negative, unless it is taken in one pass.
Estimate reciprocalDeviation(const Estimate& variance, double epsilon) {
    const Estimate factor = rsqrt(variance + epsilon);
    if (epsilon <= 0 || !variance.error.isBounded() || variance.limit() < variance.value ||
        variance.arithmetic->allows(Allowance::OnePassVariance)) {
        return factor;
    }
    const Estimate highest = rsqrt(Estimate{0, {}, variance.arithmetic} + epsilon);
    const double lowest = 1 / std::sqrt(variance.reach() + epsilon);
    const double change = std::max(highest.value - factor.value, factor.value - lowest);
    return std::isfinite(change) ? factor.withError(highest.error + Error::upTo(change)) : factor;
}

/// FusedActivation(Scale * (Input - Mean) / sqrt(Variance + Epsilon) + Bias)
void batchNormalization(const BatchNormalization& op, const Bounding& on) {
    Limits& output = on.limitsOf(op.OutputTensor);
    const Input x = on.input(op.InputTensor);
    const Input mean = on.inputOrZero(op.MeanTensor, output.sizes());
    const Input variance = on.inputOrZero(op.VarianceTensor, output.sizes());
    const Input scale = on.inputOrZero(op.ScaleTensor, output.sizes());
    const Input bias = on.inputOrZero(op.BiasTensor, output.sizes());
    const Activation activation(op.FusedActivation, output.type());
    output.define(128, [&](const Dims& at) {
        const Estimate factor = (scale[at] * rsqrt(variance[at] + op.Epsilon)).shared();
        const Estimate shift = bias[at].shared();
        return activation.fused(centredTimes(x[at], mean[at].shared(), factor, shift.value) + shift);
    });
}

/// The parts of BATCH_NORMALIZATION_TRAINING that MEAN_VARIANCE_NORMALIZATION lacks.
struct Training {
    std::optional<Tensor> addend;
    Limits* means = nullptr;
    Limits* variances = nullptr;
};

/// FusedActivation(Scale * (Input - mean) / sqrt(variance + Epsilon) + Bias + FusedAdd)
void normalizeGroups(const MeanVarianceNormalization2& op, const Training& training, const Bounding& on) {
    Limits& output = on.limitsOf(op.OutputTensor);
    const Groups groups(output.sizes(), op.Axes, Passes::One);
    const Activation activation(op.FusedActivation, output.type());
    const std::optional<NumberFormat>& stored = on.arithmetic().intermediates;
    parallelForEach(groups.count(), 16 * groups.length(), [&](Index group) {
        const Tensor part = groups.membersOf(op.OutputTensor, group);
        const bool wantsStatistics =
            training.means && (training.means->isWanted(group) || training.variances->isWanted(group));
        if (!output.wantsAnyOf(part) && !wantsStatistics) {
            return;
        }
        const auto read = [&](const std::optional<Tensor>& tensor) {
            return tensor ? on.input(groups.membersOf(tensor->broadcastTo(output.sizes()), group)).all()
                          : std::vector<Estimate>();
        };
        const std::vector<Estimate> x = read(op.InputTensor);
        const GroupSums sums(part.sizes, on);
        const Estimate mean = op.UseMean ? sums.mean(x) : on.given(0);
        const Estimate variance = op.UseVariance ? sums.variance(x, mean) : on.given(1);
        if (training.means) {
            training.means->set(group, mean);
            training.variances->set(group, variance);
        }
        const Estimate factor = op.UseVariance ? reciprocalDeviation(variance, op.Epsilon).shared() : on.given(1);
        const std::vector<Estimate> scale = read(op.ScaleTensor);
        const std::vector<Estimate> bias = read(op.BiasTensor);
        const std::vector<Estimate> addend = read(training.addend);
        const auto about = [&](const Estimate& centre, Index k) {
            const Estimate gain = scale.empty() ? 1 : scale[k];
            Estimate y = centredTimes(x[k], centre, factor * gain, bias.empty() ? 0 : bias[k].value);
            if (stored && !(scale.empty() && bias.empty()) && std::isfinite(y.value)) {
                // The normalized value may be narrowed before it is scaled.
                const double normalized = (x[k].value - mean.value) * factor.value;
                y.error += conversionError(Estimate{normalized, factor.error * normalized, y.arithmetic}, *stored) *
                           gain.value;
            }
            y = bias.empty() ? y : y + bias[k];
            return activation.fused(addend.empty() ? y : narrowed(y) + addend[k]);
        };
        const auto apartFromMean = [&](Index k) {
            const double sensitivity = factor.value * (scale.empty() ? 1 : scale[k].value);
            const double ofBoth = mean.limit() * std::abs(sensitivity) *
                                  (factor.limit() / factor.value + 4 * (stored ? *stored : factor.format()).epsilon);
            return std::pair(
                sensitivity,
                Error::upTo(op.FusedActivation ? INFINITY : about(mean.withError({}), k).limit() + ofBoth));
        };
        output.defineRow(part, std::bind_front(about, mean.shared()), apartFromMean);
    });
}

template <typename Desc>
void meanVariance(const Desc& op, const Bounding& on) {
    normalizeGroups(newest(op), {}, on);
}

void batchTraining(const BatchNormalizationTraining& op, const Bounding& on) {
    const Dims axes = sharedAxesOf(op.ScaleTensor.sizes);
    normalizeGroups({.InputTensor = op.InputTensor,
                     .ScaleTensor = op.ScaleTensor,
                     .BiasTensor = op.BiasTensor,
                     .OutputTensor = op.OutputTensor,
                     .Axes = axes,
                     .UseMean = true,
                     .UseVariance = true,
                     .Epsilon = op.Epsilon,
                     .FusedActivation = op.FusedActivation},
                    {op.FusedAddTensor, &on.limitsOf(op.OutputMeanTensor), &on.limitsOf(op.OutputVarianceTensor)}, on);
}

template <typename Desc>
void batchGradient(const Desc& op, const Bounding& on) {
    Limits& output = on.limitsOf(op.OutputGradientTensor);
    Limits& scaleGradient = on.limitsOf(op.OutputScaleGradientTensor);
    Limits& biasGradient = on.limitsOf(op.OutputBiasGradientTensor);
    const Groups groups(output.sizes(), sharedAxesOf(op.MeanTensor.sizes), Passes::One);
    parallelForEach(groups.count(), 16 * groups.length(), [&](Index group) {
        const Tensor part = groups.membersOf(op.OutputGradientTensor, group);
        if (!output.wantsAnyOf(part) && !scaleGradient.isWanted(group) && !biasGradient.isWanted(group)) {
            return;
        }
        const auto parameter = [&](const Tensor& tensor) {
            return on.input(tensor)[coordinatesOf(group, tensor.sizes)].shared();
        };
        const std::vector<Estimate> x = on.input(groups.membersOf(op.InputTensor, group)).all();
        const std::vector<Estimate> dy = on.input(groups.membersOf(op.InputGradientTensor, group)).all();
        const GroupSums sums(part.sizes, on);
        const model::Sum total = sums.of([&](Index k) { return dy[k]; });
        // The sum of dy * (x - mean). The mean's error meets all of dy at once.
        const auto weightedAbout = [&](const Estimate& mean) {
            const Estimate sum = sums.of([&](Index k) { return dy[k] * (x[k] - mean.withError({})); }).total();
            return sum.plus(mean.error * total.total().reach());
        };
        const Estimate factor = rsqrt(parameter(op.VarianceTensor) + op.Epsilon);
        const Estimate gain = (parameter(op.ScaleTensor) * factor).shared();
        biasGradient.set(group, total.total());
        scaleGradient.set(group, weightedAbout(parameter(op.MeanTensor)) * factor);
        if constexpr (std::is_same_v<Desc, BatchNormalizationGrad>) {
            output.definePart(part, [&](Index k) { return dy[k] * gain; });
        } else {
            const auto count = static_cast<double>(x.size());
            const Estimate mean = sums.mean(x).shared();
            const Estimate meanOfDy = total.dividedBy(count).shared();
            const Estimate slope = (weightedAbout(mean) / count * factor * factor).shared();
            output.definePart(part, [&](Index k) {
                return gain * (dy[k] - meanOfDy - centredTimes(x[k], mean, slope, dy[k].value));
            });
        }
    });
}

/// Input / (norm + Epsilon)
void lpNormalization(const LpNormalization& op, const Bounding& on) {
    Limits& output = on.limitsOf(op.OutputTensor);
    const Groups lines(output.sizes(), Dims{op.Axis}, Passes::One);
    parallelForEach(lines.count(), 16 * lines.length(), [&](Index line) {
        const Tensor part = lines.membersOf(op.OutputTensor, line);
        if (!output.wantsAnyOf(part)) {
            return;
        }
        const std::vector<Estimate> x = on.input(lines.membersOf(op.InputTensor, line)).all();
        const Estimate total =
            GroupSums(part.sizes, on).of([&](Index k) { return op.P == 2 ? x[k] * x[k] : abs(x[k]); }).total();
        // The norm may be narrowed before the division, although it may not overflow then.
        const Estimate divisor = (op.P == 2 ? sqrtOfNonNegative(total) : total) + op.Epsilon;
        const std::optional<NumberFormat>& stored = on.arithmetic().intermediates;
        const Estimate used = divisor.plus(stored ? conversionError(divisor, *stored) : Error{}).shared();
        output.definePart(part, [&](Index k) { return x[k] / used; });
    });
}

} // namespace

void defineNormalizations(Definitions& definitions) {
    constexpr const char* ofStatistics =
        "The errors of the mean and of the variance, each a sum or a running update, carried through the formula. A "
        "variance taken as mean(x^2) - mean(x)^2 must be declared.";
    constexpr const char* ofGradient = "The formulas step by step, with the errors of their sums.";
    definitions.add<BatchNormalization>(Work::Computes,
                                        "The formula step by step, also with its constants folded into one factor and "
                                        "one offset; the reciprocal root has a relative error of 2^-21.",
                                        batchNormalization);
    definitions.add<MeanVarianceNormalization>(Work::Sums, ofStatistics, meanVariance);
    definitions.add<MeanVarianceNormalization1>(Work::Sums, ofStatistics, meanVariance);
    definitions.add<MeanVarianceNormalization2>(Work::Sums, ofStatistics, meanVariance);
    definitions.add<BatchNormalizationTraining>(Work::Sums, ofStatistics, batchTraining);
    definitions.add<BatchNormalizationGrad>(Work::Sums, ofGradient, batchGradient);
    definitions.add<BatchNormalizationTrainingGrad>(Work::Sums, ofGradient, batchGradient);
    definitions.add<LpNormalization>(Work::Sums, "Relative: the errors of the norm's sum and of a division.",
                                     lpNormalization);
}

} // namespace dmlref::ops
