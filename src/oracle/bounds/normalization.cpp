// Normalizations over groups, and their gradients.
#include "oracle/bounds/formulas.h"
#include "oracle/bounds/groups.h"
#include "oracle/bounds/rules.h"
#include "oracle/model/functions.h"
#include "simd/map.h"
#include "simd/transfer.h"

namespace dmlref::oracle {
namespace {

using simd::Block;

/// (x - mean) * factor, and what it costs to compute that as x * factor - mean * factor instead.
Estimate centredTimes(const Estimate& x, const Estimate& mean, const Estimate& factor, double bias) {
    const Estimate y = (x - mean) * factor;
    if (mean.reach() == 0) {
        return y;
    }
    const double ofProducts = (std::abs(x.value) + 2 * mean.reach()) * factor.reach();
    if (!(ofProducts <= y.format->largest)) {
        return std::isnan(x.value + mean.value + factor.value) ? y : y.unbounded();
    }
    // Both forms inherit the same errors, and then round differently.
    const double offset = mean.reach() * factor.reach();
    const auto rounding = [&](double size) { return y.format->ulp(size) / 2; };
    const double direct = (x - mean).error.worst - x.error.worst - mean.error.worst;
    const double folded =
        rounding(x.reach() * factor.reach()) + 2 * rounding(offset) + rounding(offset + std::abs(bias));
    return y.plus(Error::upTo(std::max(folded - direct * std::abs(factor.value) - rounding(y.value), 0.0)));
}

/// Turns exact results y into |y - bias|.
void removeBias(const Tensor& bias, Index first, Block<double> y) {
    double memory[simd::blockLength];
    const Block<double> biases(memory, y.size());
    simd::read(bias, first, biases);
    y -= biases;
    simd::apply(simd::Unary::Abs, y);
}

/// The errors of a reciprocal square root and of one multiplication, relative to the result less its bias.
constexpr double leastRelativeError = (instructionEpsilons + 0.25) * float32.epsilon;

void boundBatchNormalization(Trial& trial) {
    OutputCheck& output = trial.output();
    const auto input = [&](std::string_view field) { return trial.input(field).broadcastTo(output.sizes()); };
    const Tensor x = input("InputTensor");
    const Tensor mean = input("MeanTensor");
    const Tensor variance = input("VarianceTensor");
    const Tensor scale = input("ScaleTensor");
    const Tensor bias = input("BiasTensor");
    const double epsilon = trial.number("Epsilon");
    const OperatorDesc* activation = trial.fusedActivation();
    output.forEachOpen(128, [&](Index i, const Dims& at) {
        const Estimate factor = trial.given(scale, at) * rsqrt(trial.given(variance, at) + epsilon);
        const double shift = bias.get<double>(at);
        const Estimate y = centredTimes(trial.given(x, at), trial.given(mean, at), factor, shift) + shift;
        output.bound(i, withFused(activation, y, trial.arithmetic()));
    });
}

/// The error of the factor, and the least that the folded form's roundings of the offset come to.
void settleBatchNormalization(Trial& trial) {
    OutputCheck& output = trial.output();
    if (trial.fusedActivation() != nullptr) {
        return;
    }
    const std::vector<Tensor> inputs = trial.inputs();
    Dims sizes = inputs[1].sizes;
    for (const Tensor& parameter : std::span(inputs).subspan(2)) {
        std::transform(sizes.begin(), sizes.end(), parameter.sizes.begin(), sizes.begin(),
                       [](Index a, Index b) { return std::max(a, b); });
    }
    const simd::Scratch<double> offsets(sizes.product());
    const auto sizeOfOffsets = [epsilon = trial.number("Epsilon")](double mean, double variance, double scale,
                                                                   double bias) {
        return mean == 0 ? 0 : 3 * std::abs(mean * scale) / std::sqrt(variance + epsilon) + std::abs(bias);
    };
    simd::mapEach<double>(offsets.shaped(sizes), sizeOfOffsets, inputs[1], inputs[2], inputs[3], inputs[4]);
    const Tensor offset = offsets.shaped(sizes).broadcastTo(output.sizes());
    const Tensor bias = inputs[4].broadcastTo(output.sizes());
    output.settleWithin([&](Index first, Block<double> y) {
        double memory[2][simd::blockLength];
        const Block<double> rounded(memory[0], y.size());
        const Block<double> last(memory[1], y.size());
        simd::read(offset, first, rounded);
        simd::assign(last, y);
        simd::apply(simd::Unary::Abs, last);
        rounded += last;
        removeBias(bias, first, y);
        y *= leastRelativeError;
        simd::addProduct(y, rounded, float32.unit() / 2);
    });
}

/// On data with a steady trend, the steps of a running mean are all alike, and so are their roundings. This is their
/// worst case on such data, and 0 on any other.
double driftOfRunningMean(std::span<const double> values, const Format& format) {
    constexpr double steadyShare = 0.9;
    double mean = values.front();
    double travelled = 0;
    double worst = 0;
    for (std::size_t k = 1; k < values.size(); ++k) {
        const auto count = static_cast<double>(k + 1);
        const double step = (values[k] - mean) / count;
        mean += step;
        travelled += std::abs(step);
        worst += format.unit() * std::abs(mean) * count / static_cast<double>(values.size());
    }
    return std::abs(mean - values.front()) > steadyShare * travelled ? worst : 0;
}

Estimate meanOf(std::span<const double> values, const Arithmetic& arithmetic) {
    const Estimate mean = Sum(arithmetic).totalOf(values) / static_cast<double>(values.size());
    if (!std::isfinite(mean.value)) {
        return std::isinf(mean.value) ? mean.unbounded() : mean; // a running mean becomes NaN
    }
    return {mean.value, eitherOf(mean.error, Error::upTo(driftOfRunningMean(values, *mean.format))), mean.format};
}

/// The mean of (x - mean)^2, by two passes or by Welford's running update. An error in the mean shifts all differences
/// alike, and as these add up to 0, only its square counts.
Estimate varianceOf(std::span<const double> values, const Estimate& mean, const Arithmetic& arithmetic) {
    const auto count = static_cast<double>(values.size());
    Sum squares(arithmetic);
    double running = 0;
    double runningSquares = 0;
    for (const double x : values) {
        const Estimate centred = given(x, arithmetic) - Estimate{mean.value, {}, mean.format};
        squares.add(centred * centred);
        running += centred.value;
        runningSquares += running * running;
    }
    const Estimate variance = squares.total() / count;
    if (!std::isfinite(variance.value)) {
        return variance.plus(mean.error);
    }
    // Each rounding of a running mean meets one difference at once, and all later ones together.
    const double exposure = 2 * (std::sqrt(variance.value) + std::sqrt(runningSquares) / count);
    const Error ofRunningMean = Error::uniform(mean.format->unit() * std::abs(mean.value)) * exposure;
    return variance.plus(Error::upTo(mean.limit() * mean.limit()) +
                         Error{ofRunningMean.worst * count, 0, ofRunningMean.deviation});
}

/// 1 / sqrt(variance + epsilon), where no rounding can make the variance negative.
Estimate reciprocalDeviation(const Estimate& variance, double epsilon) {
    const Estimate factor = rsqrt(variance + epsilon);
    if (epsilon <= 0 || !variance.error.isBounded() || variance.limit() < variance.value) {
        return factor;
    }
    const Estimate highest = rsqrt(Estimate{0, {}, variance.format} + epsilon);
    const double lowest = 1 / std::sqrt(variance.reach() + epsilon);
    const double change = std::max(highest.value - factor.value, factor.value - lowest);
    return std::isfinite(change) ? Estimate{factor.value, highest.error + Error::upTo(change), factor.format} : factor;
}

/// The fields of the three versions of MEAN_VARIANCE_NORMALIZATION and of BATCH_NORMALIZATION_TRAINING.
struct Normalization {
    Groups groups;
    bool usesMean;
    bool usesVariance;

    explicit Normalization(const Trial& trial)
        : groups(groupsOf(trial)), usesMean(!trial.has("UseMean") || trial.flag("UseMean")),
          usesVariance(trial.type() == OperatorType::BatchNormalizationTraining || trial.flag("NormalizeVariance") ||
                       trial.flag("UseVariance")) {}

    static Groups groupsOf(const Trial& trial) {
        const Dims sizes = trial.input("InputTensor").sizes;
        if (trial.type() == OperatorType::BatchNormalizationTraining) {
            return Groups::reducedTo(sizes, trial.input("ScaleTensor").sizes);
        }
        return {sizes, trial.has("Axes")            ? trial.integers("Axes")
                       : trial.flag("CrossChannel") ? Dims{1, 2, 3}
                                                    : Dims{2, 3}};
    }
};

void boundMeanVariance(Trial& trial) {
    OutputCheck& output = trial.output();
    OutputCheck* means = trial.output("OutputMeanTensor");
    OutputCheck* variances = trial.output("OutputVarianceTensor");
    const Normalization op(trial);
    const Arithmetic& arithmetic = trial.arithmetic();
    const OperatorDesc* activation = trial.fusedActivation();
    const bool hasSecondStage = trial.has("ScaleTensor") || trial.has("BiasTensor");
    const bool adds = trial.has("FusedAddTensor");
    output.sharing = op.groups.length();
    op.groups.forEach([&](Index group) {
        if (!op.groups.anyOpen(output, group) &&
            (means == nullptr || !(means->isOpen(group) || variances->isOpen(group)))) {
            return;
        }
        const auto read = [&](std::string_view field, const double& absent) {
            return op.groups.read(trial.inputOr(field, absent, output.sizes()), group);
        };
        const std::vector<double> x = read("InputTensor", zero);
        const std::vector<double> scale = read("ScaleTensor", one);
        const std::vector<double> bias = read("BiasTensor", zero);
        const std::vector<double> addend = read("FusedAddTensor", zero);
        const Estimate mean = op.usesMean ? meanOf(x, arithmetic) : trial.given(0);
        const Estimate variance = varianceOf(x, mean, arithmetic);
        const Estimate factor =
            op.usesVariance ? reciprocalDeviation(variance, trial.number("Epsilon")) : trial.given(1);
        if (means != nullptr) {
            means->bound(group, mean);
            variances->bound(group, variance);
        }
        op.groups.bound(output, group, [&](Index k) {
            Estimate y = centredTimes(trial.given(x[k]), mean, factor * scale[k], bias[k]);
            if (hasSecondStage && arithmetic.narrows() && std::isfinite(y.value)) {
                y.error += conversionError((trial.given(x[k]) - mean) * factor, float16) * scale[k];
            }
            y = adds ? narrowed(y + bias[k], arithmetic) + addend[k] : y + bias[k];
            return withFused(activation, y, arithmetic);
        });
    });
}

/// The deviation that the sums for the mean and for the variance bring to y.
void settleMeanVariance(Trial& trial) {
    OutputCheck& output = trial.output();
    const Normalization op(trial);
    if (trial.fusedActivation() != nullptr || trial.has("FusedAddTensor") || !op.usesVariance) {
        return;
    }
    const auto length = static_cast<double>(op.groups.length());
    const double deviation = leastDeviationOfSum(op.groups.length(), float32);
    const Tensor input = trial.input("InputTensor");
    const double epsilon = trial.number("Epsilon");
    const simd::Scratch<double> ofMean(op.groups.count());
    op.groups.forEach([&](Index group) {
        std::vector<double> values = op.groups.read(input, group);
        const Block<double> x(values.data(), op.groups.length());
        const double mean = simd::sum(x) / length;
        const double factor = 1 / std::sqrt(simd::dot(x, x) / length - mean * mean + epsilon);
        simd::apply(simd::Unary::Abs, x);
        ofMean[group] =
            op.usesMean && std::isfinite(factor) ? deviation * (simd::sum(x) / length + std::abs(mean)) * factor : 0;
    });
    const Tensor ofMeans = ofMean.shaped(op.groups.reducedSizes()).broadcastTo(output.sizes());
    const Tensor scale = trial.inputOr("ScaleTensor", one, output.sizes());
    const Tensor bias = trial.inputOr("BiasTensor", zero, output.sizes());
    output.settleIfTypical(leastReachOfSum(op.groups.length()), [&](Index first, Block<double> y) {
        double memory[2][simd::blockLength];
        const Block<double> scales(memory[0], y.size());
        const Block<double> shared(memory[1], y.size());
        simd::read(scale, first, scales);
        simd::read(ofMeans, first, shared);
        simd::apply(simd::Unary::Abs, scales);
        removeBias(bias, first, y);
        y *= leastRelativeError / deviationsAllowed;
        simd::addProduct(y, scales, shared);
    });
}

/// The sum of `term(k)` over a group.
Estimate sumOver(Index length, const Arithmetic& arithmetic, FunctionRef<Estimate(Index)> term) {
    Sum sum(arithmetic);
    for (Index k = 0; k < length; ++k) {
        sum.add(term(k));
    }
    return sum.total();
}

void boundNormalizationGradient(Trial& trial) {
    OutputCheck& output = trial.output();
    const Arithmetic& arithmetic = trial.arithmetic();
    const Groups groups = Groups::reducedTo(output.sizes(), trial.input("MeanTensor").sizes);
    const auto count = static_cast<double>(groups.length());
    output.sharing = groups.length();
    groups.forEach([&](Index group) {
        const auto parameter = [&](std::string_view field) {
            return trial.given(trial.input(field), coordinatesOf(group, groups.reducedSizes()));
        };
        const std::vector<double> x = groups.read(trial.input("InputTensor"), group);
        const std::vector<double> dy = groups.read(trial.input("InputGradientTensor"), group);
        const auto weightedBy = [&](const Estimate& mean) {
            return sumOver(groups.length(), arithmetic, [&](Index k) { return dy[k] * (trial.given(x[k]) - mean); });
        };
        const Estimate factor = rsqrt(parameter("VarianceTensor") + trial.number("Epsilon"));
        const Estimate gain = parameter("ScaleTensor") * factor;
        const Estimate total = Sum(arithmetic).totalOf(dy);
        trial.output("OutputBiasGradientTensor")->bound(group, total);
        trial.output("OutputScaleGradientTensor")->bound(group, weightedBy(parameter("MeanTensor")) * factor);
        if (trial.type() == OperatorType::BatchNormalizationGrad) {
            return groups.bound(output, group, [&](Index k) { return dy[k] * gain; });
        }
        const Estimate mean = meanOf(x, arithmetic);
        const Estimate slope = weightedBy(mean) / count * factor * factor;
        groups.bound(output, group, [&](Index k) {
            return gain * (dy[k] - total / count - centredTimes(trial.given(x[k]), mean, slope, dy[k]));
        });
    });
}

void boundLpNormalization(Trial& trial) {
    OutputCheck& output = trial.output();
    const Groups lines(output.sizes(), {trial.integer("Axis")});
    const bool isL2 = trial.integer("P") == 2;
    output.sharing = lines.length();
    lines.forEach([&](Index line) {
        if (!lines.anyOpen(output, line)) {
            return;
        }
        const std::vector<double> x = lines.read(trial.input("InputTensor"), line);
        const Estimate total = sumOver(lines.length(), trial.arithmetic(), [&](Index k) {
            return isL2 ? trial.given(x[k]) * x[k] : abs(trial.given(x[k]));
        });
        // The root may be a reciprocal one, and the norm may be narrowed before the division.
        const Estimate norm = isL2 ? sqrtOfNonNegative(total) : total;
        const Estimate divisor =
            norm.plus(Error::upTo(isL2 ? 2 * norm.format->epsilon * norm.value : 0)) + trial.number("Epsilon");
        const Error narrowing = trial.arithmetic().narrows() ? conversionError(divisor, float16) : Error{};
        lines.bound(output, line, [&](Index k) { return x[k] / divisor.plus(narrowing); });
    });
}

} // namespace

const Rule batchNormalizationRule{Work::Computes,
                                  "The formula step by step, also with its constants folded into one factor and one "
                                  "offset; the reciprocal root has a relative error of 2^-21.",
                                  boundBatchNormalization, settleBatchNormalization};
const Rule meanVarianceRule{Work::Computes,
                            "The errors of the mean and of the variance, each a sum in any order or a running update, "
                            "carried through the formula. A variance taken as mean(x^2) - mean(x)^2 is not legal.",
                            boundMeanVariance, settleMeanVariance};
const Rule normalizationGradientRule{Work::Computes, "The formulas step by step, with their sums in any order.",
                                     boundNormalizationGradient};
const Rule lpNormalizationRule{
    Work::Computes, "Relative: the errors of the norm, a sum in any order, and of a division.", boundLpNormalization};

} // namespace dmlref::oracle
