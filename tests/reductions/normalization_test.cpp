#include "reductions/checks.h"

using namespace dmlref;
using namespace dmlref::test;

namespace {

const Sizes inputSizes = {3, 2, 4};
const Sizes channelSizes = {1, 2, 1};

struct BatchNormValues {
    Values x = randomValues(24, 1);
    Values scale = randomValues(2, 2);
    Values bias = randomValues(2, 3);
    Values mean = randomValues(2, 4);
    Values variance = randomValues(2, 5, 0.5, 2);

    Call call(OperatorType type) const {
        Call result(type);
        const auto give = [&](const char* field, const Sizes& sizes, const Values& values) {
            if (result.desc.schema->indexOf(field) >= 0) {
                result.input(field, f32, sizes, values);
            }
        };
        give("InputTensor", inputSizes, x);
        give("ScaleTensor", channelSizes, scale);
        give("BiasTensor", channelSizes, bias);
        give("MeanTensor", channelSizes, mean);
        give("VarianceTensor", channelSizes, variance);
        for (const char* field : {"OutputTensor", "OutputGradientTensor"}) {
            give(field, inputSizes, {});
        }
        for (const char* field :
             {"OutputMeanTensor", "OutputVarianceTensor", "OutputScaleGradientTensor", "OutputBiasGradientTensor"}) {
            give(field, channelSizes, {});
        }
        return result.setNumber("Epsilon", 0.125);
    }
};

void checkBatchNormGradients(const BatchNormValues& point, OperatorType forward, OperatorType backward) {
    const Values dy = randomValues(24, 6);
    Call gradient = point.call(backward).input("InputGradientTensor", f32, inputSizes, dy);
    const auto check = [&](const char* output, Values BatchNormValues::*variable) {
        const Values expected = numericGradient(point.*variable, [&](const Values& values) {
            BatchNormValues moved = point;
            moved.*variable = values;
            Call call = moved.call(forward);
            return dotProduct(exactly(call), dy);
        });
        INFO(output);
        CHECK(worstError(exactly(gradient, output), expected) < 1e-6);
    };
    check("OutputGradientTensor", &BatchNormValues::x);
    check("OutputScaleGradientTensor", &BatchNormValues::scale);
    check("OutputBiasGradientTensor", &BatchNormValues::bias);
}

Call localResponse(OperatorType type, const Sizes& sizes, const Values& x, bool crossChannel, Index localSize) {
    Call call(type);
    call.input("InputTensor", f32, sizes, x).set("CrossChannel", crossChannel).set("LocalSize", localSize);
    call.output(type == OperatorType::LocalResponseNormalization ? "OutputTensor" : "OutputGradientTensor", f32, sizes);
    return call.setNumber("Alpha", 1.5).setNumber("Beta", 0.75).setNumber("Bias", 2);
}

} // namespace

TEST_CASE("the gradients of batch normalization agree with finite differences") {
    BatchNormValues point;
    checkBatchNormGradients(point, OperatorType::BatchNormalization, OperatorType::BatchNormalizationGrad);
    Call training = point.call(OperatorType::BatchNormalizationTraining);
    point.mean = exactly(training, "OutputMeanTensor");
    point.variance = exactly(training, "OutputVarianceTensor");
    checkBatchNormGradients(point, OperatorType::BatchNormalizationTraining,
                            OperatorType::BatchNormalizationTrainingGrad);
}

TEST_CASE("the training gradient of batch normalization follows its formula on groups of several tiles") {
    constexpr Index batch = 5;
    constexpr Index channels = 17;
    constexpr Index area = 900;
    const Values x = randomValues(batch * channels * area, 1);
    const Values dy = randomValues(batch * channels * area, 2);
    const Values ones(channels, 1);
    for (const Sizes& strides : {Sizes{channels * area, area, 1}, Sizes{channels * area, 1, channels}}) {
        Values expected(x.size());
        for (Index channel = 0; channel < channels; ++channel) {
            const auto offsetOf = [&](Index i) {
                return i / area * strides[0] + channel * strides[1] + i % area * strides[2];
            };
            const auto meanOf = [&](const auto& term) {
                double total = 0;
                for (Index i = 0; i < batch * area; ++i) {
                    total += term(offsetOf(i));
                }
                return total / (batch * area);
            };
            const double centre = meanOf([&](Index at) { return x[at]; });
            const double meanOfDy = meanOf([&](Index at) { return dy[at]; });
            const double slope = meanOf([&](Index at) { return (x[at] - centre) * dy[at]; });
            for (Index i = 0; i < batch * area; ++i) {
                expected[offsetOf(i)] = dy[offsetOf(i)] - meanOfDy - (x[offsetOf(i)] - centre) * slope;
            }
        }
        Call call(OperatorType::BatchNormalizationTrainingGrad);
        call.input("InputTensor", f32, {batch, channels, area}, x, strides)
            .input("InputGradientTensor", f32, {batch, channels, area}, dy, strides)
            .output("OutputGradientTensor", f32, {batch, channels, area}, strides);
        for (const char* field :
             {"MeanTensor", "VarianceTensor", "ScaleTensor", "OutputScaleGradientTensor", "OutputBiasGradientTensor"}) {
            call.input(field, f32, {1, channels, 1}, ones);
        }
        CHECK(worstError(exactly(call, "OutputGradientTensor"), expected) < 1e-11);
    }
}

TEST_CASE("a fused activation equals the formula of both") {
    for (const OperatorType type : {OperatorType::BatchNormalization, OperatorType::BatchNormalizationTraining,
                                    OperatorType::MeanVarianceNormalization2}) {
        Call call = BatchNormValues().call(type);
        if (type == OperatorType::MeanVarianceNormalization2) {
            call.setArray("Axes", {2}).set("UseVariance", 1);
        }
        Values expected = exactly(call);
        for (double& value : expected) {
            value = std::tanh(value);
        }
        call.setActivations("FusedActivation", {OperatorDesc(OperatorType::ActivationTanh)});
        CHECK(worstError(exactly(call), expected) < 1e-14);
    }
}

TEST_CASE("the parameters of batch normalization broadcast each on its own, also into a transposed output") {
    Call call(OperatorType::BatchNormalization);
    call.input("InputTensor", f32, {2, 3}, {1, 2, 3, 4, 5, 6}).output("OutputTensor", f32, {2, 3}, {1, 2});
    call.input("MeanTensor", f32, {2, 1}, {1, 2}).input("VarianceTensor", f32, {1, 3}, {1, 4, 16});
    call.input("ScaleTensor", f32, {2, 3}, {4}, {0, 0}).input("BiasTensor", f32, {1, 1}, {10});
    CHECK(exactly(call) == Values{10, 18, 12, 16, 12, 14});
}

TEST_CASE("a large mean does not cancel the variance, even in fast mode") {
    Call call(OperatorType::MeanVarianceNormalization1);
    call.input("InputTensor", f32, {4}, {1e6 - 1, 1e6 + 1, 1e6 - 1, 1e6 + 1}).output("OutputTensor", f32, {4});
    call.setArray("Axes", {0}).set("NormalizeVariance", 1).run({.threads = 1, .precision = Precision::Fast});
    CHECK(call.values("OutputTensor") == Values{-1, 1, -1, 1});
}

TEST_CASE("the gradient of local response normalization agrees with finite differences") {
    // The long axes span two patches.
    const std::pair<Sizes, bool> shapes[] = {
        {{2, 5, 1, 2}, true}, {{1, 2, 4, 5}, false}, {{1, 260, 1, 1}, true}, {{1, 1, 2, 100}, false}};
    for (const auto& shape : shapes) {
        for (const Index localSize : {Index{3}, Index{4}, Index{UINT32_MAX}}) {
            INFO(toString(shape.first), " with LocalSize ", localSize);
            const Values x = randomValues(countOf(shape.first), 7);
            const Values dy = randomValues(countOf(shape.first), 8);
            const auto callAt = [&](OperatorType type, const Values& values) {
                return localResponse(type, shape.first, values, shape.second, localSize);
            };
            const Values expected = numericGradient(x, [&](const Values& values) {
                Call call = callAt(OperatorType::LocalResponseNormalization, values);
                return dotProduct(exactly(call), dy);
            });
            Call call = callAt(OperatorType::LocalResponseNormalizationGrad, x);
            call.input("InputGradientTensor", f32, shape.first, dy);
            CHECK(worstError(exactly(call, "OutputGradientTensor"), expected) < 1e-7);
        }
    }
}

TEST_CASE("an even window within a channel reaches further after its centre, also across patches") {
    constexpr Index side = 100;
    const Values x = randomValues(side * side, 9);
    const auto squareAt = [&](Index h, Index w) { return h < side && w < side ? std::pow(x[h * side + w], 2) : 0; };
    Values expected;
    for (Index h = 0; h < side; ++h) {
        for (Index w = 0; w < side; ++w) {
            const double sum = squareAt(h, w) + squareAt(h, w + 1) + squareAt(h + 1, w) + squareAt(h + 1, w + 1);
            expected.push_back(x[h * side + w] / std::pow(2 + 1.5 / 2 * sum, 0.75));
        }
    }
    Call call = localResponse(OperatorType::LocalResponseNormalization, {1, 1, side, side}, x, false, 2);
    CHECK(worstError(exactly(call), expected) < 1e-14);
}

TEST_CASE("normalizations are refused with field, value and rule") {
    CHECK(reasonOf(localResponse(OperatorType::LocalResponseNormalization, {1, 1, 1, 1}, {}, true, 0)) ==
          "LocalSize is 0: it must be at least 1");
    CHECK(reasonOf(BatchNormValues().call(OperatorType::BatchNormalization).input("BiasTensor", f32, {2, 2, 1}, {})) ==
          "BiasTensor.Sizes is [2, 2, 1]: each size must be 1 or as in InputTensor.Sizes, which is [3, 2, 4]");
    Call lp(OperatorType::LpNormalization);
    lp.input("InputTensor", f32, {2}, {}).output("OutputTensor", f32, {2}).set("P", 3);
    CHECK(reasonOf(lp) == "P is 3: it must be 1 or 2");
}
