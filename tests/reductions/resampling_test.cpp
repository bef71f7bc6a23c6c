#include "reductions/checks.h"

#include <algorithm>
#include <cfloat>
#include <cmath>

using namespace dmlref;
using namespace dmlref::test;

namespace {

/// With half-pixel centres.
Call resample(const Sizes& inputSizes, const Values& x, const Sizes& outputSizes, const std::vector<float>& scales,
              InterpolationMode mode = InterpolationMode::Linear, DataType type = f32) {
    Call call(OperatorType::Resample3);
    call.input("InputTensor", type, inputSizes, x).output("OutputTensor", type, outputSizes);
    call.setNumbers("InputPixelOffsets", std::vector<float>(scales.size(), 0.5));
    call.setNumbers("OutputPixelOffsets", std::vector<float>(scales.size(), -0.5));
    return call.set("InterpolationMode", mode).setNumbers("Scales", scales);
}

} // namespace

TEST_CASE("the gradient of a resampling is its transpose") {
    struct Shape {
        Sizes input;
        Sizes output;
        std::vector<float> scales;
    };
    const Shape shapes[] = {
        {{2, 3, 5, 4}, {3, 2, 11, 9}, {1.5, 0.7F, 2, 1.3F}},
        {{70, 20}, {90, 17}, {1.25, 0.4F}},
        {{3}, {5000}, {1700}},
        {{9000}, {600}, {0.07F}},
        {{2, 1}, {400, 200}, {200, 200}}, // more sources for one element of the gradient than a tile holds
    };
    for (const Shape& shape : shapes) {
        for (const InterpolationMode mode : {InterpolationMode::NearestNeighbor, InterpolationMode::Linear}) {
            INFO(toString(shape.input), " to ", toString(shape.output), ", mode ", static_cast<int>(mode));
            const Values x = randomValues(countOf(shape.input), 1);
            const Values dy = randomValues(countOf(shape.output), 2);
            Call forward = resample(shape.input, x, shape.output, shape.scales, mode);
            Call backward(OperatorType::ResampleGrad1);
            backward.input("InputGradientTensor", f32, shape.output, dy)
                .output("OutputGradientTensor", f32, shape.input);
            backward.setNumbers("InputPixelOffsets", forward.desc["OutputPixelOffsets"].numbers);
            backward.setNumbers("OutputPixelOffsets", forward.desc["InputPixelOffsets"].numbers);
            backward.set("InterpolationMode", mode).setNumbers("Scales", shape.scales);
            CHECK(dotProduct(exactly(backward, "OutputGradientTensor"), x) ==
                  doctest::Approx(dotProduct(exactly(forward), dy)).epsilon(1e-12));
        }
    }
}

TEST_CASE("antialiasing sums a normalized triangle over repeated edges") {
    for (const auto& [size, scale] : {std::pair<Index, float>{23, 0.3F}, {5000, 0.0007F}, {2, 0.1F}}) {
        const Values x = randomValues(size, 3);
        const auto outputSize = static_cast<Index>(static_cast<float>(size) * scale) + 3;
        Values expected;
        for (Index output = 0; output < outputSize; ++output) {
            const double centre = (static_cast<double>(output) + 0.5) / scale - 0.5;
            double sum = 0;
            double total = 0;
            for (auto i = static_cast<Index>(centre - 2 / scale); i < static_cast<Index>(centre + 2 / scale); ++i) {
                const double weight = std::max(0.0, 1 - std::abs(static_cast<double>(i) - centre) * scale);
                sum += weight * x[std::clamp<Index>(i, 0, size - 1)];
                total += weight;
            }
            expected.push_back(sum / total);
        }
        Call call = resample({size}, x, {outputSize}, {scale}).set("Antialiased", 1);
        CHECK(worstError(exactly(call), expected) < 1e-12);
    }
}

TEST_CASE("extreme scales and offsets stay inside the input") {
    for (const float scale : {FLT_TRUE_MIN, 1e-20F, 1.0F, FLT_MAX, INFINITY}) {
        for (const float offset : {0.0F, -FLT_MAX, FLT_MAX, INFINITY, NAN}) {
            INFO("scale ", scale, ", offset ", offset);
            Call call = resample({3}, {7, 7, 7}, {4}, {scale}).set("Antialiased", 1);
            CHECK(worstError(exactly(call.setNumbers("OutputPixelOffsets", {offset})), Values(4, 7)) < 1e-12);
        }
    }
}

TEST_CASE("an element that is only copied keeps its sign and ignores its neighbours") {
    Call call = resample({2, 2}, {-0.0, INFINITY, NAN, 1}, {2, 2}, {1, 1});
    CHECK(worstError(exactly(call), {0, INFINITY, NAN, 1}) == 0);
    CHECK(std::signbit(exactly(call)[0]));
}

TEST_CASE("8-bit results round to even") {
    Call call = resample({6}, {0, 1, 1, 2, -3, -2}, {3}, {0.5}, InterpolationMode::Linear, DataType::Int8);
    CHECK(exactly(call) == Values{0, 2, -2});
}

TEST_CASE("resamplings are refused with field, value and rule") {
    CHECK(reasonOf(resample({2, 2}, {}, {2, 2}, {1, 0})) == "Scales[1] is 0: it must be above 0" + ourReading);
    CHECK(reasonOf(resample({2}, {}, {2}, {NAN})) == "Scales[0] is nan: it must be above 0" + ourReading);
    CHECK(reasonOf(resample({2, 2}, {}, {2, 2}, {1})) ==
          "DimensionCount is 1: it must be the rank of InputTensor, which is 2");
    Call wraps(OperatorType::Upsample2d);
    wraps.input("InputTensor", f32, {1, 1, 1, 2}, {}).output("OutputTensor", f32, {1, 1, 1, 2});
    CHECK(reasonOf(wraps.setArray("ScaleSize", {0x80000001, 1})).ends_with("which is [1, 1, 1, 4294967298]"));
}

TEST_CASE("nearest neighbours at whole and other ratios are those of the formula") {
    constexpr Index size = 12;
    constexpr Index channels = 16;
    const Values x = randomValues(size * channels, 1);
    for (const Index count : {3, 6, 7, 12, 24, 30, 36}) {
        const float scale = static_cast<float>(count) / size;
        Call call = resample({size, channels}, x, {count, channels}, {scale, 1}, InterpolationMode::NearestNeighbor);
        call.setNumbers("InputPixelOffsets", {0, 0}).setNumbers("OutputPixelOffsets", {-0.25, 0});
        call.set("RoundingDirection", AxisDirection::Decreasing);
        Values expected;
        for (Index i = 0; i < count * channels; ++i) {
            const Index row = i / channels;
            expected.push_back(x[(4 * row + 1) * size / (4 * count) * channels + i % channels]);
        }
        CHECK_MESSAGE(call.run().values("OutputTensor") == expected, count);
    }
}
