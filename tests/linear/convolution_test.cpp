// CONVOLUTION and CONVOLUTION_INTEGER against the formula of the operator table, written out as plain loops.
#include "support/run_operator.h"

#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

using namespace dmlref;
using test::Values;

namespace {

std::vector<Index> listOf(const Dims& dims) {
    return {dims.begin(), dims.end()};
}

Values wholeNumbers(const Dims& sizes, unsigned seed) {
    Values values = test::randomValues(sizes.product(), seed, -6, 6);
    std::transform(values.begin(), values.end(), values.begin(), [](double x) { return std::floor(x); });
    return values;
}

struct Geometry {
    bool isBackward = false;
    bool flips = false;
    Index groups = 1;
    Dims input, filter, output, strides, dilations, padding, outputPadding;

    /// The sums, from input and filter values less their zero points.
    Values sums(const Values& x, const Values& w) const {
        Values y(output.product());
        // FORWARD gathers from the input around each output; BACKWARD scatters around each input.
        const Dims& anchors = isBackward ? input : output;
        const Dims& reached = isBackward ? output : input;
        const Dims reachedStrides = packedStrides(reached);
        const Dims filterStrides = packedStrides(filter);
        const Dims taps = filter.from(1);
        for (Index position = 0; position < anchors.product(); ++position) {
            const Dims anchor = coordinatesOf(position, anchors);
            Dims tap = Dims::filled(taps.size(), 0);
            do {
                Index other = anchor[0] * reachedStrides[0] +
                              (anchor[1] / (anchors[1] / groups) * filter[1] + tap[0]) * reachedStrides[1];
                Index weight = anchor[1] * filterStrides[0] + tap[0] * filterStrides[1];
                bool isInside = true;
                for (Index axis = 0; axis < strides.size(); ++axis) {
                    const Index k = tap[axis + 1];
                    const Index at = anchor[axis + 2] * strides[axis] + k * dilations[axis] - padding[axis];
                    isInside = isInside && at >= 0 && at < reached[axis + 2] &&
                               (isBackward ? at : anchor[axis + 2]) < output[axis + 2] - outputPadding[axis];
                    other += at * reachedStrides[axis + 2];
                    weight += (flips ? filter[axis + 2] - 1 - k : k) * filterStrides[axis + 2];
                }
                if (isInside) {
                    y[isBackward ? other : position] += x[isBackward ? position : other] * w[weight];
                }
            } while (advance(tap, taps));
        }
        return y;
    }

    test::Call call(OperatorType type, DataType inputType, DataType outputType) const {
        test::Call result(type);
        result.input("InputTensor", inputType, listOf(input), wholeNumbers(input, 1))
            .input("FilterTensor", inputType, listOf(filter), wholeNumbers(filter, 2))
            .output("OutputTensor", outputType, listOf(output))
            .setArray("Strides", listOf(strides))
            .setArray("Dilations", listOf(dilations))
            .setArray("StartPadding", listOf(padding))
            .setArray("EndPadding", listOf(padding))
            .set("GroupCount", groups);
        return result;
    }
};

/// One round in four is large along one of its sizes, so that it takes several tiles or passes. As many
/// are depthwise.
Geometry randomGeometry(unsigned seed, bool isPlain) {
    std::mt19937 random(seed);
    const auto upTo = [&](Index most) { return static_cast<Index>(random() % most) + 1; };
    const Index large = upTo(16);
    Geometry g{.isBackward = !isPlain && upTo(2) == 1, .flips = !isPlain && upTo(2) == 1, .groups = upTo(2)};
    const bool isDepthwise = large > 12;
    g.groups = isDepthwise ? 7 + upTo(large == 16 ? 70 : 12) : g.groups;
    const Index inputs = isDepthwise ? 1 : large == 1 ? 90 : upTo(3);
    const Index outputs = isDepthwise ? 1 : large == 2 ? 135 : upTo(large % 2 == 0 ? 7 : 30);
    g.input = {upTo(2), inputs * g.groups};
    g.output = {g.input[0], outputs * g.groups};
    g.filter = g.isBackward ? Dims{g.input[1], outputs} : Dims{g.output[1], inputs};
    for (Index axis = 0, axes = large == 3 ? 1 : upTo(isPlain || large <= 4 || isDepthwise ? 2 : 3); axis < axes;
         ++axis) {
        const Index most = large == 3 ? 2500 : large == 4 ? 60 : axes == 3 || large <= 2 ? 4 : 14;
        g.input.append(upTo(most));
        g.output.append(upTo(most));
        g.filter.append(upTo(axes == 3 ? 2 : 4));
        g.strides.append(upTo(2) == 1 ? 1 : upTo(4));
        g.dilations.append(upTo(2) == 1 ? 1 : upTo(4));
        g.padding.append(upTo(4) - 1);
        g.outputPadding.append(!isPlain && upTo(5) == 1 ? 1 : 0);
    }
    return g;
}

} // namespace

TEST_CASE("CONVOLUTION equals its formula for any geometry") {
    for (unsigned seed = 0; seed < 160; ++seed) {
        const Geometry g = randomGeometry(seed, false);
        const Dims biasSizes = Dims::filled(g.output.size(), 1).with(1, g.output[1]);
        const Values bias = wholeNumbers(biasSizes, 3);
        Values expected = g.sums(wholeNumbers(g.input, 1), wholeNumbers(g.filter, 2));
        for (Index i = 0; i < std::ssize(expected); ++i) {
            expected[i] = std::max(expected[i] + bias[i / g.output.from(2).product() % g.output[1]], 0.0);
        }
        test::Call call = g.call(OperatorType::Convolution, DataType::Float32, DataType::Float32);
        call.desc["FilterTensor"].tensors[0].flags = seed % 7 < 4 ? TensorDesc::ownedByDmlFlag : 0;
        call.input("BiasTensor", DataType::Float32, listOf(biasSizes), bias)
            .setArray("OutputPadding", listOf(g.outputPadding))
            .set("Direction", g.isBackward)
            .set("Mode", !g.flips)
            .setActivations("FusedActivation", {OperatorDesc(OperatorType::ActivationRelu)})
            .run({.threads = 1 + static_cast<int>(seed % 5 == 0) * 2,
                  .simdCeiling = SimdLevel(seed % 3),
                  .precision = Precision(seed % 2)});
        CHECK_MESSAGE(call.values("OutputTensor") == expected, "seed ", seed);
    }
}

TEST_CASE("CONVOLUTION_INTEGER pads with the zero point") {
    for (unsigned seed = 0; seed < 30; ++seed) {
        const Geometry g = randomGeometry(seed, true);
        const Values zeroPoints = wholeNumbers({g.output[1]}, 4);
        Values x = wholeNumbers(g.input, 1);
        Values w = wholeNumbers(g.filter, 2);
        std::transform(x.begin(), x.end(), x.begin(), [](double value) { return value - 100; });
        for (Index i = 0; i < std::ssize(w); ++i) {
            w[i] -= zeroPoints[i / g.filter.from(1).product()];
        }
        test::Call call = g.call(OperatorType::ConvolutionInteger, DataType::Int8, DataType::Int32);
        call.input("InputZeroPointTensor", DataType::Int8, {1}, {100})
            .input("FilterZeroPointTensor", DataType::Int8, {g.output[1]}, zeroPoints)
            .run();
        CHECK_MESSAGE(call.values("OutputTensor") == g.sums(x, w), "seed ", seed);
    }
}

TEST_CASE("CONVOLUTION_INTEGER gives the same sums with adjacent channels") {
    const Geometry g{.input = {1, 70, 5, 6},
                     .filter = {19, 70, 3, 3},
                     .output = {1, 19, 5, 6},
                     .strides = {1, 1},
                     .dilations = {1, 1},
                     .padding = {1, 1},
                     .outputPadding = {0, 0}};
    test::Call call = g.call(OperatorType::ConvolutionInteger, DataType::Int8, DataType::Int32);
    call.input("InputZeroPointTensor", DataType::Int8, {1}, {100})
        .input("FilterZeroPointTensor", DataType::Int8, {19}, wholeNumbers({19}, 4))
        .output("OutputTensor", DataType::Int32, listOf(g.output), {570, 1, 114, 19});
    Values x = wholeNumbers(g.input, 1);
    Values w = wholeNumbers(g.filter, 2);
    const Values zeroPoints = wholeNumbers({19}, 4);
    std::transform(x.begin(), x.end(), x.begin(), [](double value) { return value - 100; });
    for (Index i = 0; i < std::ssize(w); ++i) {
        w[i] -= zeroPoints[i / 630];
    }
    const Values planar = g.sums(x, w);
    Values expected;
    for (Index i = 0; i < 570; ++i) {
        expected.push_back(planar[i % 19 * 30 + i / 19]);
    }
    CHECK(call.run().values("OutputTensor") == expected);
}

TEST_CASE("CONVOLUTION_INTEGER with an owned filter equals its formula, with and without zero points") {
    for (const Index taps : {1, 3}) {
        const Geometry g{.input = {1, 300, 2, 3},
                         .filter = {150, 300, taps, taps},
                         .output = {1, 150, 2, 3},
                         .strides = {1, 1},
                         .dilations = {1, 1},
                         .padding = {taps / 2, taps / 2},
                         .outputPadding = {0, 0}};
        for (const Values& zeroPoints : {wholeNumbers({150}, 4), Values(150)}) {
            test::Call call = g.call(OperatorType::ConvolutionInteger, DataType::Int8, DataType::Int32);
            call.input("InputZeroPointTensor", DataType::Int8, {1}, {100})
                .input("FilterZeroPointTensor", DataType::Int8, {150}, zeroPoints);
            call.desc["FilterTensor"].tensors[0].flags = TensorDesc::ownedByDmlFlag;
            Values x = wholeNumbers(g.input, 1);
            Values w = wholeNumbers(g.filter, 2);
            std::transform(x.begin(), x.end(), x.begin(), [](double value) { return value - 100; });
            for (Index i = 0; i < std::ssize(w); ++i) {
                w[i] -= zeroPoints[i / g.filter.from(1).product()];
            }
            CHECK(call.run({.threads = 2}).values("OutputTensor") == g.sums(x, w));
        }
    }
}

TEST_CASE("a quantized convolution rounds every exact half to even, whatever its scales") {
    const Geometry g{.input = {1, 1, 1, 256},
                     .filter = {1, 1, 1, 1},
                     .output = {1, 1, 1, 256},
                     .strides = {1, 1},
                     .dilations = {1, 1},
                     .padding = {0, 0}};
    Values x(256);
    std::iota(x.begin(), x.end(), 0);
    for (double weight = 1; weight < 256; ++weight) {
        Values expected;
        for (const double value : x) {
            expected.push_back(std::nearbyint(value / 2));
        }
        test::Call call = g.call(OperatorType::QuantizedLinearConvolution, DataType::Uint8, DataType::Uint8);
        call.input("InputTensor", DataType::Uint8, listOf(g.input), x)
            .input("FilterTensor", DataType::Uint8, listOf(g.filter), {weight})
            .input("InputScaleTensor", DataType::Float32, {1}, {1})
            .input("FilterScaleTensor", DataType::Float32, {1}, {1})
            .input("OutputScaleTensor", DataType::Float32, {1}, {2 * weight});
        CHECK(call.run().values("OutputTensor") == expected);
    }
}

TEST_CASE("a depthwise CONVOLUTION_INTEGER is exact on either side of what a float holds") {
    constexpr Index groups = 19;
    for (const Index taps : {3, 16, 17}) {
        const Geometry g{.input = {1, groups, taps, taps + 1},
                         .filter = {groups, 1, taps, taps},
                         .output = {1, groups, 1, 2},
                         .strides = {1, 1},
                         .dilations = {1, 1},
                         .padding = {0, 0}};
        Values zeroPoints;
        Values expected;
        for (Index group = 0; group < groups; ++group) {
            zeroPoints.push_back(static_cast<double>(group));
            expected.insert(expected.end(), 2, static_cast<double>(255 * (255 - group) * taps * taps));
        }
        test::Call call = g.call(OperatorType::ConvolutionInteger, DataType::Uint8, DataType::Int32);
        call.input("InputTensor", DataType::Uint8, listOf(g.input), Values(g.input.product(), 255))
            .input("FilterTensor", DataType::Uint8, listOf(g.filter), Values(g.filter.product(), 255))
            .input("FilterZeroPointTensor", DataType::Uint8, {groups}, zeroPoints)
            .set("GroupCount", groups);
        CHECK(call.run().values("OutputTensor") == expected);
    }
}

TEST_CASE("CONVOLUTION_INTEGER is exact where its sums outgrow a float") {
    for (const Index taps : {1, 5, 17}) {
        const Index channels = 3 + 1000 / taps / taps;
        const Geometry g{.input = {1, channels, taps, taps + 1},
                         .filter = {1, channels, taps, taps},
                         .output = {1, 1, 1, 2},
                         .strides = {1, 1},
                         .dilations = {1, 1},
                         .padding = {0, 0}};
        test::Call call = g.call(OperatorType::ConvolutionInteger, DataType::Uint8, DataType::Int32);
        call.input("InputTensor", DataType::Uint8, listOf(g.input), Values(g.input.product(), 255))
            .input("FilterTensor", DataType::Uint8, listOf(g.filter), Values(g.filter.product(), 255));
        CHECK(call.run().values("OutputTensor") == Values(2, 255.0 * 255 * static_cast<double>(g.filter.product())));
    }
}
