#include "movement/checks.h"

#include <algorithm>
#include <limits>

using namespace dmlref;
using namespace dmlref::test;

namespace {

constexpr double notANumber = std::numeric_limits<double>::quiet_NaN();

Call topK(DataType type, const Values& line, Index k, AxisDirection direction) {
    Call call(OperatorType::TopK1);
    call.input("InputTensor", type, {std::ssize(line)}, line).set("K", k).set("AxisDirection", direction);
    return call.output("OutputValueTensor", type, {k}).output("OutputIndexTensor", DataType::Uint32, {k});
}

} // namespace

TEST_CASE("gathers clamp an index out of range, and leave only its item undefined") {
    for (const OperatorType type : {OperatorType::Gather, OperatorType::GatherElements, OperatorType::GatherNd}) {
        Call call(type);
        call.input("InputTensor", f32, {3, 1}, {10, 20, 30}).output("OutputTensor", f32, {5, 1});
        Sizes indices = {5, 1};
        if (type == OperatorType::Gather) {
            call.set("IndexDimensions", 1);
            indices = {1, 5};
        } else if (type == OperatorType::GatherNd) {
            call.set("InputDimensionCount", 2).set("IndicesDimensionCount", 2);
        }
        call.input("IndicesTensor", DataType::Int64, indices, {-0x1p63, -4, -3, 3, 0x1p63});
        CHECK(undefinedElements(call, "OutputTensor") == "??.??");
        CHECK(call.values("OutputTensor") == Values{10, 10, 10, 30, 30});
        call.input("IndicesTensor", DataType::Uint64, indices, {0x1p64, 0x1p63, 0x1p32, 1, 0});
        CHECK(undefinedElements(call, "OutputTensor") == "???..");
        CHECK(call.values("OutputTensor") == Values{30, 30, 30, 20, 10});
    }
}

TEST_CASE("the later update wins, and an element is undefined only if its updates differ") {
    Call call(OperatorType::ScatterNd);
    call.input("InputTensor", f32, {3, 2}, counting(6)).output("OutputTensor", f32, {3, 2});
    call.input("UpdatesTensor", f32, {2, 2}, {7, 8, 7, 9})
        .set("InputDimensionCount", 2)
        .set("IndicesDimensionCount", 2);
    call.input("IndicesTensor", DataType::Int32, {2, 1}, {1, -2});
    CHECK(undefinedElements(call, "OutputTensor") == "...?..");
    CHECK(call.values("OutputTensor") == Values{1, 2, 7, 9, 5, 6});
    call.input("IndicesTensor", DataType::Int32, {2, 1}, {0, INT32_MIN});
    CHECK(undefinedElements(call, "OutputTensor") == "??????");
    CHECK(call.values("OutputTensor") == Values{7, 8, 3, 4, 5, 6});
}

TEST_CASE("colliding updates give the serial result on many threads") {
    const Sizes updateSizes = {6, 300, 40};
    const Values updates = counting(productOf(updateSizes));
    Values indices;
    Values expected(6 * 5 * 40);
    Dice dice(1);
    for (Index i = 0; i < std::ssize(updates); ++i) {
        const Index index = dice(-7, 6);
        indices.push_back(static_cast<double>(index));
        if (index >= -5 && index < 5) {
            expected[(i / 12000 * 5 + (index + 5) % 5) * 40 + i % 40] = updates[i];
        }
    }
    Call call(OperatorType::ScatterElements);
    call.input("InputTensor", f32, {6, 5, 40}, {}).output("OutputTensor", f32, {6, 5, 40}).set("Axis", 1);
    call.input("IndicesTensor", DataType::Int32, updateSizes, indices)
        .input("UpdatesTensor", f32, updateSizes, updates);
    CHECK(call.run({.threads = 7}, true).values("OutputTensor") == expected);
}

TEST_CASE("ONE_HOT leaves a line off for an index out of range") {
    Call call(OperatorType::OneHot);
    call.input("ValuesTensor", f32, {2, 1}, {5, 0, 0, 9}, {3, 1}).output("OutputTensor", f32, {4, 2}).set("Axis", 1);
    call.input("IndicesTensor", DataType::Int64, {4, 1}, {-3, -2, 0x1p32, 2});
    CHECK(undefinedElements(call, "OutputTensor") == "........");
    CHECK(call.values("OutputTensor") == Values{5, 5, 9, 5, 5, 5, 5, 5});
}

TEST_CASE("sizes that a count leaves out must be 1") {
    Call call(OperatorType::Gather);
    call.input("InputTensor", f32, {3, 2}, {}).input("IndicesTensor", DataType::Int32, {2, 2}, {});
    call.output("OutputTensor", f32, {2, 2});
    checkRefusal(call.set("IndexDimensions", 1), "IndicesTensor.Sizes is [2, 2]: IndexDimensions is 1, so all sizes");
    checkRefusal(call.set("IndexDimensions", 2), "OutputTensor.Sizes is [2, 2]");
    checkRefusal(call.set("IndexDimensions", largestUint), "IndexDimensions is 4294967295: it must be from 0 to");
    checkRefusal(call.set("Axis", 2), "Axis is 2: it must be below the rank of InputTensor");
}

TEST_CASE("TOP_K is a stable sort, also when K takes several passes") {
    for (const auto& [size, k] : {std::pair<Index, Index>{1, 1}, {50, 50}, {3000, 7}, {70'000, 66'000}}) {
        const AxisDirection direction = k % 2 == 0 ? AxisDirection::Increasing : AxisDirection::Decreasing;
        Values line = randomValues(size, 1, -100, 100);
        std::transform(line.begin(), line.end(), line.begin(), [](double value) { return std::trunc(value); });
        std::multimap<double, double> sorted;
        for (Index i = 0; i < size; ++i) {
            sorted.emplace(direction == AxisDirection::Increasing ? line[i] : -line[i], i);
        }
        Values expected;
        for (auto next = sorted.begin(); std::ssize(expected) < k; ++next) {
            expected.push_back(next->second);
        }
        for (const DataType type : {DataType::Float16, DataType::Int8}) {
            CHECK(topK(type, line, k, direction).run().values("OutputIndexTensor") == expected);
        }
    }
}

TEST_CASE("TOP_K of a few from many short lines is a stable sort") {
    constexpr Index lines = 300;
    constexpr Index length = 9;
    Values x = randomValues(length * lines, 1, -3, 3);
    std::transform(x.begin(), x.end(), x.begin(), [](double value) { return std::round(value); });
    for (const Index k : {1, 4, 9}) {
        Values values(k * lines);
        Values indices(k * lines);
        for (Index line = 0; line < lines; ++line) {
            Dims order = Dims::iota(length);
            std::stable_sort(order.begin(), order.end(),
                             [&](Index a, Index b) { return x[a * lines + line] > x[b * lines + line]; });
            for (Index i = 0; i < k; ++i) {
                values[i * lines + line] = x[order[i] * lines + line];
                indices[i * lines + line] = static_cast<double>(order[i]);
            }
        }
        Call call(OperatorType::TopK);
        call.input("InputTensor", f32, {length, lines}, x).set("K", k).output("OutputValueTensor", f32, {k, lines});
        call.output("OutputIndexTensor", DataType::Uint32, {k, lines}).run();
        CHECK(call.values("OutputValueTensor") == values);
        CHECK(call.values("OutputIndexTensor") == indices);
    }
}

TEST_CASE("TOP_K puts NaN first, but does not hold a backend to that") {
    Call call = topK(f32, {1, notANumber, HUGE_VAL}, 2, AxisDirection::Decreasing);
    CHECK(undefinedElements(call, "OutputIndexTensor") == "??");
    CHECK(call.values("OutputIndexTensor") == Values{1, 2});
}

TEST_CASE("NONZERO_COORDINATES keeps the order across blocks, and its unused rows are undefined zeros") {
    constexpr Index count = 3000;
    Values input(count, -0.0);
    input[5] = notANumber;
    input[2999] = 0x1p-24;
    Call call(OperatorType::NonzeroCoordinates);
    call.input("InputTensor", DataType::Float16, {1, 3, 1000}, input)
        .output("OutputCountTensor", DataType::Uint32, {1});
    call.input("OutputCoordinatesTensor", DataType::Uint32, {count, 2}, counting(2 * count));
    CHECK(undefinedElements(call, "OutputCoordinatesTensor") == "...." + std::string(2 * count - 4, '?'));
    Values expected = {0, 5, 2, 999};
    expected.resize(2 * count);
    CHECK(call.values("OutputCoordinatesTensor") == expected);
    CHECK(call.values("OutputCountTensor") == Values{2});
}
