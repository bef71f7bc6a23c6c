// The operators over groups against their plain formulas, on shapes that reach every way of tiling.
#include "reductions/checks.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>

using namespace dmlref;
using namespace dmlref::test;

namespace {

struct Shape {
    Sizes sizes;
    Sizes axes;

    Sizes reducedSizes() const {
        Sizes reduced = sizes;
        for (const Index axis : axes) {
            reduced[axis] = 1;
        }
        return reduced;
    }

    /// For each group, the row-major positions of its elements.
    std::vector<Sizes> groups() const {
        const Dims all(sizes);
        const Tensor groupNumbers = Tensor::over(nullptr, f32, Dims(reducedSizes())).broadcastTo(all);
        std::vector<Sizes> members(countOf(reducedSizes()));
        Dims at = Dims::filled(all.size(), 0);
        Index position = 0;
        do {
            members[groupNumbers.offsetOf(at)].push_back(position++);
        } while (advance(at, all));
        return members;
    }
};

const Shape shapes[] = {
    {{1}, {0}},         {{70, 33}, {1}},     {{1100, 3}, {1}},
    {{5, 1100}, {0}},   {{3, 130, 90}, {1}}, {{4, 5, 6, 7}, {3, 0, 2}},
    {{2, 600, 3}, {1}}, {{140001}, {0}},     {{2, 25, 300}, {1}},
};

using GroupFormula = std::function<Values(Values)>;

/// Checks both precisions. `formula` maps a group's inputs to one output, or to as many as it was given.
void checkFormula(Call call, const Shape& shape, bool reduces, const GroupFormula& formula, DataType outputType = f32) {
    INFO(call.desc.schema->name, " of ", toString(shape.sizes), " over ", toString(shape.axes));
    const Values x = randomValues(countOf(shape.sizes), 1, -1, 3);
    const Sizes outputSizes = reduces ? shape.reducedSizes() : shape.sizes;
    Values expected(countOf(outputSizes));
    Index number = 0;
    for (const Sizes& members : shape.groups()) {
        Values group;
        for (const Index position : members) {
            group.push_back(x[position]);
        }
        const Values results = formula(group);
        for (std::size_t i = 0; i < results.size(); ++i) {
            expected[reduces ? number : members[i]] = results[i];
        }
        ++number;
    }
    call.input("InputTensor", f32, shape.sizes, x).output("OutputTensor", outputType, outputSizes);
    if (call.desc.schema->indexOf("Axes") >= 0) {
        call.setArray("Axes", shape.axes);
    }
    CHECK(worstError(exactly(call), expected) < 1e-11);
    call.run({.threads = 2, .precision = Precision::Fast});
    CHECK(worstError(call.values("OutputTensor"), expected) < 1e-5);
}

double sumOf(
    const Values& x, double (*term)(double) = [](double value) { return value; }) {
    return std::transform_reduce(x.begin(), x.end(), 0.0, std::plus(), term);
}

Values each(Values x, const std::function<double(double)>& function) {
    std::transform(x.begin(), x.end(), x.begin(), function);
    return x;
}

Call reduction(ReduceFunction function) {
    return Call(OperatorType::Reduce).set("Function", function);
}

Call reduction(ReduceFunction function, const Values& row, DataType type = f32) {
    const bool findsIndex = function == ReduceFunction::Argmax || function == ReduceFunction::Argmin;
    return reduction(function)
        .input("InputTensor", type, {std::ssize(row)}, row)
        .output("OutputTensor", findsIndex ? DataType::Uint32 : type, {1})
        .setArray("Axes", {0});
}

double reduced(ReduceFunction function, const Values& row, DataType type = f32) {
    return reduction(function, row, type).run().values("OutputTensor")[0];
}

} // namespace

TEST_CASE("reductions follow their formulas for every tiling") {
    for (const Shape& shape : shapes) {
        checkFormula(reduction(ReduceFunction::Average), shape, true,
                     [](const Values& x) { return Values{sumOf(x) / static_cast<double>(x.size())}; });
        checkFormula(reduction(ReduceFunction::LogSumExp), shape, true,
                     [](const Values& x) { return Values{std::log(sumOf(x, std::exp))}; });
        const auto argmin = [](const Values& x) {
            return Values{static_cast<double>(std::min_element(x.begin(), x.end()) - x.begin())};
        };
        checkFormula(Call(OperatorType::Argmin), shape, true, argmin, DataType::Int64);
    }
}

TEST_CASE("softmax and layer normalization follow their formulas for every tiling") {
    for (const Shape& shape : shapes) {
        checkFormula(Call(OperatorType::ActivationSoftmax1), shape, false, [](const Values& x) {
            return each(x, [total = sumOf(x, std::exp)](double value) { return std::exp(value) / total; });
        });
        Call layerNorm(OperatorType::MeanVarianceNormalization1);
        checkFormula(layerNorm.set("NormalizeVariance", 1).setNumber("Epsilon", 0.5), shape, false, [](Values x) {
            const auto n = static_cast<double>(x.size());
            x = each(x, [mean = sumOf(x) / n](double value) { return value - mean; });
            return each(x, [deviation = std::sqrt(dotProduct(x, x) / n + 0.5)](double c) { return c / deviation; });
        });
    }
}

TEST_CASE("hardmax and running sums follow their formulas for every tiling") {
    for (const Shape& shape : shapes) {
        checkFormula(Call(OperatorType::ActivationHardmax1), shape, false, [](const Values& x) {
            Values y(x.size());
            y[std::max_element(x.begin(), x.end()) - x.begin()] = 1;
            return y;
        });
        if (shape.axes.size() == 1 && countOf(shape.sizes) < 100000) {
            checkFormula(Call(OperatorType::CumulativeSummation).set("Axis", shape.axes[0]), shape, false,
                         [](Values x) {
                             std::inclusive_scan(x.begin(), x.end(), x.begin());
                             return x;
                         });
        }
    }
}

TEST_CASE("tiles that are read and written in place give the bits of those that are copied") {
    for (const Shape& shape : shapes) {
        INFO(toString(shape.sizes), " over ", toString(shape.axes));
        const Values x = randomValues(countOf(shape.sizes), 2);
        const auto withGaps = [](const Values& values) {
            Values spread(2 * values.size() - 1);
            for (std::size_t i = 0; i < values.size(); ++i) {
                spread[2 * i] = values[i];
            }
            return spread;
        };
        Sizes strides;
        for (const Index stride : packedStrides(Dims(shape.sizes))) {
            strides.push_back(2 * stride);
        }
        Call packed(OperatorType::MeanVarianceNormalization1);
        packed.setArray("Axes", shape.axes).set("NormalizeVariance", 1).setNumber("Epsilon", 0.5);
        Call strided = packed;
        packed.input("InputTensor", f32, shape.sizes, x).output("OutputTensor", f32, shape.sizes);
        strided.input("InputTensor", f32, shape.sizes, withGaps(x), strides);
        strided.output("OutputTensor", f32, shape.sizes, strides);
        for (const Precision precision : {Precision::Reference, Precision::Fast}) {
            packed.run({.threads = 1, .precision = precision});
            strided.run({.threads = 7, .precision = precision});
            CHECK(worstError(strided.values("OutputTensor"), withGaps(packed.values("OutputTensor"))) == 0);
        }
    }
}

TEST_CASE("a decreasing exclusive sum carries across tiles") {
    for (const Shape& shape : {Shape{{2, 5000}, {1}}, Shape{{130, 90}, {0}}}) {
        Call call(OperatorType::CumulativeSummation);
        call.set("Axis", shape.axes[0]).set("AxisDirection", AxisDirection::Decreasing).set("HasExclusiveSum", 1);
        checkFormula(call, shape, false, [](Values x) {
            std::exclusive_scan(x.rbegin(), x.rend(), x.rbegin(), 0.0);
            return x;
        });
    }
}

TEST_CASE("ties far apart in a long group go to the first or the last") {
    Values x(140001, 0);
    x[5] = x[70000] = x[139999] = 2;
    Call call(OperatorType::Argmax);
    call.input("InputTensor", DataType::Int8, {140001}, x).output("OutputTensor", DataType::Int32, {1});
    CHECK(call.setArray("Axes", {0}).run().values("OutputTensor") == Values{5});
    CHECK(call.set("AxisDirection", AxisDirection::Decreasing).run().values("OutputTensor") == Values{139999});
}

TEST_CASE("intermediates that the tensor's type cannot hold do not spoil a reduction") {
    using enum ReduceFunction;
    Values alternating;
    for (int i = 0; i < 1000; ++i) {
        alternating.insert(alternating.end(), {0x1p100, 0x1p-100});
    }
    CHECK(reduced(Multiply, alternating) == 1);
    CHECK(reduced(L2, {0x3p100, 0x4p100}) == 0x5p100);
    CHECK(reduced(LogSumExp, {1000, -1000}) == 1000);
    CHECK(reduced(LogSumExp, {1, INFINITY}) == INFINITY);
    CHECK(reduced(LogSumExp, {-INFINITY, -INFINITY}) == -INFINITY);
    CHECK(reduced(Sum, {INT32_MAX, 1}, DataType::Int32) == INT32_MIN);
    CHECK(reduced(Max, {UINT32_MAX - 1, UINT32_MAX - 2}, DataType::Uint32) == UINT32_MAX - 1);
    CHECK(reduced(Multiply, {-3, 5}, DataType::Int32) == -15);
    CHECK(reduced(L1, {-0x1p63}, DataType::Int64) == -0x1p63);
}

TEST_CASE("extremes skip NaN, and only its group is undefined") {
    CHECK(reduced(ReduceFunction::Max, {NAN, 1, 2}) == 2);
    CHECK(reduced(ReduceFunction::Argmin, {NAN, 2, 1}) == 2);
    CHECK(reduced(ReduceFunction::Argmax, {NAN, NAN}) == 0);
    Call call(OperatorType::ActivationHardmax1);
    call.input("InputTensor", f32, {2, 3}, {1, NAN, 3, 4, 5, 0}).output("OutputTensor", f32, {2, 3});
    CHECK(undefinedMarks(call.setArray("Axes", {0})) == Values{0, 1, 0, 0, 1, 0});
    CHECK(call.values("OutputTensor") == Values{0, 0, 1, 1, 1, 0});
}

TEST_CASE("bad axes are refused with field, value and rule") {
    Call call = reduction(ReduceFunction::Sum, {1, 2});
    Call softmax(OperatorType::ActivationSoftmax1);
    softmax.input("InputTensor", f32, {2}, {1, 2}).output("OutputTensor", f32, {2});
    CHECK(reasonOf(softmax.setArray("Axes", {})) == "Axes is empty: AxisCount must be at least 1" + ourReading);
    CHECK(reasonOf(call.setArray("Axes", {0, 0})) == "Axes is [0, 0]: no axis may be listed twice" + ourReading);
    CHECK(reasonOf(call.setArray("Axes", Sizes(100, 0))).ends_with("no axis may be listed twice" + ourReading));
    CHECK(reasonOf(call.setArray("Axes", {UINT32_MAX})) ==
          "Axes is [4294967295]: each must be below the rank of InputTensor, which is 1");
    CHECK(reasonOf(call.setArray("Axes", {0}).output("OutputTensor", f32, {2})) ==
          "OutputTensor.Sizes is [2]: it must be InputTensor.Sizes with 1 on each of Axes, which is [1]");
}
