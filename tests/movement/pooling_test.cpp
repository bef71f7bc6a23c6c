#include "movement/checks.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <random>

using namespace dmlref;
using namespace dmlref::test;

namespace {

constexpr double notANumber = std::numeric_limits<double>::quiet_NaN();

struct Geometry {
    Sizes image, pooled, window, strides, dilations, before, after;

    /// Some windows overhang the padding, and some are empty.
    static Geometry random(unsigned seed, Index mostDilation = 3) {
        Dice dice(seed);
        Geometry g;
        g.image = g.pooled = {dice(1, 2), dice(1, 3)};
        for (Index axis = seed % 3 == 0 ? -1 : 0; axis < 2; ++axis) {
            g.image.push_back(dice(1, axis == 1 ? 45 : 6));
            g.window.push_back(dice(1, 4));
            g.strides.push_back(dice(1, 3));
            g.dilations.push_back(dice(1, mostDilation));
            g.before.push_back(dice(0, 3));
            g.after.push_back(dice(0, 3));
            g.pooled.push_back(g.image.back() / g.strides.back() + dice(1, 2));
        }
        return g;
    }

    Call call(OperatorType type) const {
        Call call(type);
        call.setArray("WindowSize", window).setArray("Strides", strides);
        if (call.desc.schema->indexOf("Dilations") >= 0) {
            call.setArray("Dilations", dilations);
        }
        return call.setArray("StartPadding", before).setArray("EndPadding", after);
    }

    Call forward(OperatorType type, const Values& x, DataType dataType = f32) const {
        return call(type).input("InputTensor", dataType, image, x).output("OutputTensor", dataType, pooled);
    }

    /// For each window, the row-major positions of its taps inside the image.
    std::vector<Sizes> taps() const {
        std::vector<Sizes> all;
        const Dims imageStrides = packedStrides(Dims(image));
        for (Index i = 0; i < productOf(pooled); ++i) {
            const Dims at = coordinatesOf(i, Dims(pooled));
            Sizes positions = {dot(at.first(2), imageStrides)};
            for (Index axis = 0; axis < std::ssize(window); ++axis) {
                Sizes refined;
                for (const Index position : positions) {
                    for (Index k = 0; k < window[axis]; ++k) {
                        const Index j = at[axis + 2] * strides[axis] - before[axis] + k * dilations[axis];
                        if (j >= 0 && j < image[axis + 2]) {
                            refined.push_back(position + j * imageStrides[axis + 2]);
                        }
                    }
                }
                positions = refined;
            }
            all.push_back(positions);
        }
        return all;
    }
};

/// One row of `size` elements, with `count` windows.
Geometry row(Index size, Index count, Index window, Index stride, Index before = 0) {
    return {{1, 1, 1, size}, {1, 1, 1, count}, {1, window}, {1, stride}, {1, 1}, {0, before}, {0, 0}};
}

double largestDifference(const Values& a, const Values& b) {
    double largest = 0;
    for (std::size_t i = 0; i < a.size(); ++i) {
        largest = std::abs(a[i] - b[i]) <= largest ? largest
                  : std::isnan(a[i] - b[i])        ? HUGE_VAL
                                                   : std::abs(a[i] - b[i]);
    }
    return largest;
}

void checkAgainstPlainLoops(const Geometry& g, unsigned seed) {
    const Values x = randomValues(productOf(g.image), seed);
    const Index p = seed % 3 + 1;
    Values maxima, winners, averages, norms;
    for (const Sizes& taps : g.taps()) {
        const auto winner = std::max_element(taps.begin(), taps.end(), [&](Index a, Index b) { return x[a] < x[b]; });
        maxima.push_back(taps.empty() ? -HUGE_VAL : x[*winner]);
        winners.push_back(taps.empty() ? 0 : static_cast<double>(*winner));
        double sum = 0;
        double powers = 0;
        for (const Index tap : taps) {
            sum += x[tap];
            powers += std::pow(std::abs(x[tap]), p);
        }
        averages.push_back(taps.empty() ? 0 : sum / static_cast<double>(taps.size()));
        norms.push_back(std::pow(powers, 1.0 / static_cast<double>(p)));
    }
    Call max = g.forward(OperatorType::MaxPooling2, x).output("OutputIndicesTensor", DataType::Uint32, g.pooled);
    Call average = g.forward(OperatorType::AveragePooling1, x);
    const Values baseline =
        average.run({.threads = 1, .simdCeiling = SimdLevel::Baseline}, true).values("OutputTensor");
    CHECK(largestDifference(baseline, averages) < 1e-13);
    for (const SimdLevel level : {SimdLevel::Baseline, SimdLevel::Avx2, SimdLevel::Avx3}) {
        CHECK(max.run({.threads = 1, .simdCeiling = level}).values("OutputTensor") == maxima);
        CHECK(average.run({.threads = 1, .simdCeiling = level}, true).values("OutputTensor") == baseline);
    }
    CHECK(max.values("OutputIndicesTensor") == winners);
    Call lp = g.forward(OperatorType::LpPooling1, x).set("P", p);
    CHECK(largestDifference(lp.run({.threads = 1}, true).values("OutputTensor"), norms) < 1e-9);
}

/// The slope of dot(pool(x), dy) along a random direction, by central differences and by the gradient operator.
void checkGradient(const Geometry& g, OperatorType forwardType, OperatorType backwardType, unsigned seed) {
    const bool isMax = forwardType == OperatorType::MaxPooling2;
    // Distinct whole numbers, so that steps of a quarter are exact and change no winner.
    Values x = counting(productOf(g.image));
    std::shuffle(x.begin(), x.end(), std::mt19937(seed));
    const Values dy = randomValues(productOf(g.pooled), seed);
    Values direction = randomValues(std::ssize(x), seed + 1);
    std::transform(direction.begin(), direction.end(), direction.begin(), [](double v) { return std::round(v); });
    const auto loss = [&](double step) {
        Values moved = x;
        for (std::size_t i = 0; i < x.size(); ++i) {
            moved[i] += step * direction[i];
        }
        Call call = g.forward(forwardType, moved);
        if (!isMax) {
            call.set("IncludePadding", seed % 2);
        }
        Values y = call.run({.threads = 1}, true).values("OutputTensor");
        std::replace(y.begin(), y.end(), -HUGE_VAL, 0.0);
        return dotProduct(y, dy);
    };
    Call backward = g.call(backwardType);
    backward.input("InputGradientTensor", f32, g.pooled, dy).output("OutputGradientTensor", f32, g.image);
    isMax ? backward.input("InputTensor", f32, g.image, x) : backward.set("IncludePadding", seed % 2);
    const Values dx = backward.run({.threads = 2}, true).values("OutputGradientTensor");
    CHECK(dotProduct(dx, direction) == doctest::Approx((loss(0.25) - loss(-0.25)) * 2).epsilon(1e-6));
}

} // namespace

TEST_CASE("pooling equals plain loops on every instruction set") {
    for (unsigned seed = 0; seed < 90; ++seed) {
        CAPTURE(seed);
        checkAgainstPlainLoops(Geometry::random(seed), seed);
    }
}

TEST_CASE("pooling equals plain loops across tiles, and for windows larger than a tile") {
    checkAgainstPlainLoops({{1, 1, 150, 170}, {1, 1, 75, 86}, {3, 3}, {2, 2}, {1, 1}, {1, 1}, {1, 1}}, 0);
    checkAgainstPlainLoops({{2, 90, 7, 7}, {2, 90, 1, 1}, {7, 7}, {1, 1}, {1, 1}, {0, 0}, {0, 0}}, 0);
    checkAgainstPlainLoops(row(20'000, 10'001, 3, 2, 1), 1);
    checkAgainstPlainLoops(row(40'000, 4, 35'000, 20'000, 9), 1);
}

TEST_CASE("pooling gradients agree with finite differences") {
    const Geometry twoParts = {{1, 1, 370, 370}, {1, 1, 74, 74}, {7, 7}, {5, 5}, {1, 1}, {1, 1}, {1, 1}};
    for (unsigned seed = 0; seed <= 30; ++seed) {
        CAPTURE(seed);
        checkGradient(seed == 30 ? twoParts : Geometry::random(seed, 1), OperatorType::AveragePooling,
                      OperatorType::AveragePoolingGrad, seed);
        checkGradient(seed == 30 ? twoParts : Geometry::random(seed), OperatorType::MaxPooling2,
                      OperatorType::MaxPoolingGrad, seed);
    }
}

TEST_CASE("the largest windows, strides, dilations and padding cost only their taps inside") {
    const Sizes huge = {largestUint, largestUint};
    const Sizes half = {largestUint / 2, largestUint / 2};
    Geometry g = {{1, 1, 2, 2}, {1, 1, 2, 3}, huge, {1, 1}, {1, 1}, half, huge};
    CHECK(g.forward(OperatorType::AveragePooling1, counting(4)).run().values("OutputTensor") == Values(6, 2.5));
    g.strides = g.dilations = g.before = huge; // window 0 reads element 0 with tap 1, and window 1 with tap 0
    Call max = g.forward(OperatorType::MaxPooling2, counting(4), DataType::Int8);
    CHECK(undefinedElements(max, "OutputTensor") == "..?..?");
    CHECK(max.values("OutputTensor") == Values{1, 1, -128, 1, 1, -128});
    Call gradient = g.call(OperatorType::MaxPoolingGrad).input("InputTensor", f32, g.image, counting(4));
    gradient.input("InputGradientTensor", f32, g.pooled, counting(6)).output("OutputGradientTensor", f32, g.image);
    CHECK(gradient.run().values("OutputGradientTensor") == Values{12, 0, 0, 0});
}

TEST_CASE("NaN loses to any number, and its windows are undefined") {
    Call call =
        row(6, 3, 2, 2).forward(OperatorType::MaxPooling1, {notANumber, -HUGE_VAL, notANumber, notANumber, 3, 3});
    call.output("OutputIndicesTensor", DataType::Uint64, {1, 1, 1, 3});
    CHECK(undefinedElements(call, "OutputIndicesTensor") == "??.");
    CHECK(call.values("OutputIndicesTensor") == Values{1, 2, 4});
    CHECK(call.values("OutputTensor")[0] == -HUGE_VAL);
    CHECK(std::isnan(call.values("OutputTensor")[1]));
}

TEST_CASE("a window that overhangs the padding is divided by all its taps, and is undefined") {
    Call call = row(3, 2, 2, 2).forward(OperatorType::AveragePooling, {1, 2, 6});
    CHECK(undefinedElements(call, "OutputTensor") == "..");
    CHECK(undefinedElements(call.set("IncludePadding", true), "OutputTensor") == ".?");
    CHECK(call.values("OutputTensor") == Values{1.5, 3});
}

TEST_CASE("a high power neither overflows nor underflows") {
    Call call = row(4, 2, 2, 2).forward(OperatorType::LpPooling, {-0x1p120, 0x1p100, 0x1p-140, 0});
    CHECK(call.set("P", largestUint).run().values("OutputTensor") == Values{0x1p120, 0x1p-140});
    checkRefusal(call.set("P", 0), "P is 0: it must be at least 1");
    checkRefusal(call.setArray("WindowSize", {0, 2}), "WindowSize is [0, 2]: each must be at least 1");
}

TEST_CASE("quantized averages round halves to even and saturate") {
    Call call =
        row(6, 3, 2, 2).forward(OperatorType::QuantizedLinearAveragePooling, {1, 2, 2, 3, 255, 255}, DataType::Uint8);
    call.output("OutputTensor", DataType::Int8, {1, 1, 1, 3}).input("OutputZeroPointTensor", DataType::Int8, {1}, {1});
    call.input("InputScaleTensor", f32, {1}, {0.1}).input("OutputScaleTensor", f32, {1}, {0.1});
    CHECK(call.run().values("OutputTensor") == Values{3, 3, 127});
    CHECK(undefinedElements(call.input("OutputScaleTensor", f32, {1}, {0}), "OutputTensor") == "???");
    checkRefusal(call.input("InputScaleTensor", f32, {2}, {}),
                 "InputScaleTensor.Sizes is [2]: it must hold one element");
}

TEST_CASE("quantized averages take each channel's own scale and zero point, in either layout") {
    constexpr Index channels = 9;
    const Values numbers = {1, 2, 3, 4, 5, 6, 7, 8, 9};
    for (const std::vector<Index>& strides : {std::vector<Index>{}, {0, 1, 0, channels}}) {
        Call call = row(6, 3, 2, 2).forward(OperatorType::QuantizedLinearAveragePooling, {}, DataType::Uint8);
        call.input("InputTensor", DataType::Uint8, {1, channels, 1, 6}, Values(6 * channels, 10), strides)
            .input("InputScaleTensor", f32, {1, channels, 1, 1}, numbers)
            .input("InputZeroPointTensor", DataType::Uint8, {1, channels, 1, 1}, numbers)
            .input("OutputScaleTensor", f32, {1, 1, 1, 1}, {0.5})
            .output("OutputTensor", DataType::Uint8, {1, channels, 1, 3});
        Values expected;
        for (const double number : numbers) {
            expected.insert(expected.end(), 3, (10 - number) * number * 2);
        }
        CHECK(call.run().values("OutputTensor") == expected);
    }
}

TEST_CASE("MAX_UNPOOLING drops an index past the end") {
    Call call(OperatorType::MaxUnpooling);
    call.input("InputTensor", f32, {1, 1, 1, 3}, {1, 2, 3}).output("OutputTensor", f32, {1, 1, 2, 2}, {4, 4, 1, 2});
    CHECK(undefinedElements(call.input("IndicesTensor", DataType::Uint64, {1, 1, 1, 3}, {1, 3, 1}), "OutputTensor") ==
          "..?.");
    CHECK(call.values("OutputTensor") == Values{0, 0, 3, 2});
    CHECK(undefinedElements(call.input("IndicesTensor", DataType::Uint64, {1, 1, 1, 3}, {0x1p63, 4, 0}),
                            "OutputTensor") == "????");
    CHECK(call.values("OutputTensor") == Values{3, 0, 0, 0});
}
