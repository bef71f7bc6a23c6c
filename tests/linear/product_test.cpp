#include "support/run_operator.h"

#include <doctest/doctest.h>

#include <cmath>

using namespace dmlref;
using test::Call;
using test::randomValues;
using test::Values;

namespace {

constexpr DataType f32 = DataType::Float32;

Call gemm(Index rows, Index depth, Index columns) {
    Call call(OperatorType::Gemm);
    call.input("ATensor", f32, {rows, depth}, randomValues(rows * depth, 1))
        .input("BTensor", f32, {depth, columns}, randomValues(depth * columns, 2))
        .output("OutputTensor", f32, {rows, columns})
        .setNumber("Alpha", 1);
    return call;
}

double plainSum(const Values& a, const Values& b, Index row, Index column, Index depth, Index columns) {
    double sum = 0;
    for (Index k = 0; k < depth; ++k) {
        sum += a[row * depth + k] * b[k * columns + column];
    }
    return sum;
}

} // namespace

TEST_CASE("a fused activation sees the unrounded product") {
    OperatorDesc linear(OperatorType::ActivationLinear);
    linear["Alpha"].numbers = {0x1p30F};
    linear["Beta"].numbers = {-0x1p30F};
    Call call = gemm(1, 2, 1);
    call.input("ATensor", f32, {1, 2}, {1, 0x1p-30}).input("BTensor", f32, {2, 1}, {1, 3});
    CHECK(call.setActivations("FusedActivation", {linear}).run().values("OutputTensor") == Values{3});
}

TEST_CASE("a fused RELU or CLIP ignores NaN, and a product overflows to infinity") {
    OperatorDesc clip(OperatorType::ElementWiseClip);
    clip["Min"].numbers = {-1};
    clip["Max"].numbers = {6};
    for (const SimdLevel level : {SimdLevel::Baseline, SimdLevel::Avx2, SimdLevel::Avx3}) {
        Call call(OperatorType::Convolution);
        call.input("InputTensor", f32, {1, 1, 1, 3}, {NAN, 0x1p100, -0x1p100})
            .input("FilterTensor", f32, {8, 1, 1, 1}, {0x1p100}, {0, 0, 0, 0})
            .output("OutputTensor", f32, {1, 8, 1, 3}, {24, 1, 24, 8})
            .set("GroupCount", 1);
        call.setArray("Strides", {1, 1}).setArray("Dilations", {1, 1}).setArray("OutputPadding", {0, 0});
        call.setArray("StartPadding", {0, 0}).setArray("EndPadding", {0, 0});
        const auto firstChannel = [&](const OperatorDesc& activation) {
            const Values y = call.setActivations("FusedActivation", {activation})
                                 .run({.threads = 1, .simdCeiling = level})
                                 .values("OutputTensor");
            return Values{y[0], y[8], y[16]};
        };
        CHECK(firstChannel(OperatorDesc(OperatorType::ActivationRelu)) == Values{0, INFINITY, 0});
        CHECK(firstChannel(clip) == Values{6, 6, -1});
    }
}

TEST_CASE("GEMM with a fused tanh is the correctly rounded formula of both") {
    Call call = gemm(9, 40, 70);
    const Values c = randomValues(70, 3);
    call.input("CTensor", f32, {9, 70}, c, {0, 1}).setNumber("Beta", 0.5);
    call.desc["BTensor"].tensors[0].flags = TensorDesc::ownedByDmlFlag;
    call.setActivations("FusedActivation", {OperatorDesc(OperatorType::ActivationTanh)}).run();
    const Values a = call.values("ATensor");
    const Values b = call.values("BTensor");
    Values expected;
    for (Index i = 0; i < 9 * 70; ++i) {
        expected.push_back(static_cast<float>(std::tanh(plainSum(a, b, i / 70, i % 70, 40, 70) + c[i % 70] / 2)));
    }
    CHECK(call.values("OutputTensor") == expected);
}

TEST_CASE("a tall product with one or two columns equals its formula") {
    constexpr Index rows = 83;
    constexpr Index depth = 270;
    for (const Index columns : {1, 2}) {
        Call call = gemm(rows, depth, columns);
        const Values c = randomValues(rows, 3);
        call.input("CTensor", f32, {rows, columns}, c, {1, 0}).setNumber("Beta", 1);
        call.desc["BTensor"].tensors[0].flags = TensorDesc::ownedByDmlFlag;
        const Values a = call.values("ATensor");
        const Values b = call.values("BTensor");
        Values expected;
        for (Index i = 0; i < rows * columns; ++i) {
            expected.push_back(plainSum(a, b, i / columns, i % columns, depth, columns) + c[i / columns]);
        }
        CHECK(call.run({.threads = 1}, true).values("OutputTensor") == expected);
    }
}

TEST_CASE("many small matrices give the formula's values, and in fast mode the bits of each alone") {
    constexpr Index rows = 3;
    constexpr Index depth = 5;
    constexpr Index columns = 2;
    for (const std::vector<Index>& batch : {std::vector<Index>{2, 300}, {9, 1}}) {
        const Index count = batch[0] * batch[1];
        const Values a = randomValues(count * rows * depth, 1);
        const Values b = randomValues(count * depth * columns, 2);
        const Values c = randomValues(columns, 3);
        const auto callOn = [&](Index outer, Index inner) {
            Call call(OperatorType::Gemm);
            call.input("ATensor", f32, {outer, inner, rows, depth}, a)
                .input("BTensor", f32, {outer, inner, depth, columns}, b)
                .input("CTensor", f32, {outer, inner, rows, columns}, c, {0, 0, 0, 1})
                .output("OutputTensor", f32, {outer, inner, rows, columns})
                .setNumber("Alpha", 2)
                .setNumber("Beta", 1);
            return call;
        };
        Values expected;
        for (Index i = 0; i < count * rows * columns; ++i) {
            const Values own(b.begin() + i / (rows * columns) * depth * columns, b.end());
            expected.push_back(2 * plainSum(a, own, i / columns, i % columns, depth, columns) + c[i % columns]);
        }
        CHECK(callOn(batch[0], batch[1]).run({.threads = 3}, true).values("OutputTensor") == expected);

        const Settings fast{.threads = 1, .precision = Precision::Fast};
        const Values few = callOn(1, 4).run(fast).values("OutputTensor");
        const Values many = callOn(batch[0], batch[1]).run(fast).values("OutputTensor");
        CHECK(std::equal(few.begin(), few.end(), many.begin()));
    }
}

TEST_CASE("a fused softmax is right in each slab of a large product") {
    constexpr Index side = 2100;
    Call call = gemm(side, 2, side);
    call.setActivations("FusedActivation", {OperatorDesc(OperatorType::ActivationSoftmax)}).run();
    const Values a = call.values("ATensor");
    const Values b = call.values("BTensor");
    for (const Index row : {Index{0}, side / 2, side - 1}) {
        double total = 0;
        for (Index column = 0; column < side; ++column) {
            total += std::exp(plainSum(a, b, row, column, 2, side));
        }
        CHECK(loadElement<double>(f32, call.data("OutputTensor"), row * side + 5) ==
              static_cast<float>(std::exp(plainSum(a, b, row, 5, 2, side)) / total));
    }
}

TEST_CASE("an integer sum wraps at 32 bits") {
    constexpr Index depth = 40000;
    Call call(OperatorType::MatrixMultiplyInteger);
    call.input("ATensor", DataType::Uint8, {1, depth}, {255}, {0, 0})
        .input("BTensor", DataType::Uint8, {depth, 1}, {255}, {0, 0})
        .output("OutputTensor", DataType::Int32, {1, 1});
    CHECK(call.run().values("OutputTensor") == Values{255.0 * 255 * depth - 0x1p32});
}

TEST_CASE("an integer sum wraps from one end of INT32 to the other, and no sooner") {
    // Their first terms sum to 2^31 and to -2^31.
    for (const double factor : {128, -128}) {
        for (const double last : {-1, 0, 1}) {
            constexpr Index depth = (1 << 17) + 1;
            Values a(depth, 128);
            Values b(depth, factor > 0 ? 127 : -128);
            const double zeroPoint = factor > 0 ? -1 : 0;
            a.back() = 1;
            b.back() = last + zeroPoint;
            Call call(OperatorType::MatrixMultiplyInteger);
            call.input("ATensor", DataType::Uint8, {1, depth}, a)
                .input("BTensor", DataType::Int8, {depth, 1}, b)
                .input("BZeroPointTensor", DataType::Int8, {1}, {zeroPoint})
                .output("OutputTensor", DataType::Int32, {1, 1});
            CHECK(call.run().values("OutputTensor") == Values{last < 0 ? INT32_MAX : INT32_MIN + last});
        }
    }
}

TEST_CASE("products of 32-bit integers cancel exactly") {
    Call call(OperatorType::MatrixMultiplyIntegerToFloat);
    call.input("ATensor", DataType::Int32, {1, 2}, {2147483647, -2147483646})
        .input("BTensor", DataType::Uint32, {2, 1}, {4294967293, 4294967295})
        .input("AScaleTensor", f32, {1}, {1})
        .input("BScaleTensor", f32, {1}, {1})
        .output("OutputTensor", f32, {1, 1});
    CHECK(call.run().values("OutputTensor") == Values{1});
}

TEST_CASE("a sum of products of 32-bit integers may pass 64 bits, in either direction") {
    constexpr Index depth = 1 << 10;
    Call call(OperatorType::MatrixMultiplyIntegerToFloat);
    call.input("ATensor", DataType::Int32, {2, depth}, {-0x1p31, 0x3p29}, {1, 0})
        .input("BTensor", DataType::Uint32, {depth, 1}, {0x3p30}, {0, 0})
        .input("AScaleTensor", f32, {1, 1}, {1})
        .input("BScaleTensor", f32, {1, 1}, {1})
        .output("OutputTensor", f32, {2, 1});
    CHECK(call.run().values("OutputTensor") == Values{-0x3p71, 0x9p69});
}

TEST_CASE("a refusal names the operator, the field, its value and the rule") {
    Call call = gemm(2, 3, 4);
    CHECK(call.input("BTensor", f32, {5, 4}, {}).refusal() ==
          "DML_OPERATOR_GEMM: BTensor.Sizes, after any transpose, is [5, 4]: it must be [..., K, N] = [3, 4], as "
          "ATensor is [..., M, K] = [2, 3]");
    CHECK(call.input("BTensor", DataType::Int8, {3, 4}, {}).refusal() ==
          "DML_OPERATOR_GEMM: BTensor.DataType is INT8: it must be one of FLOAT32, FLOAT16, BFLOAT16, FLOAT8_E4M3FN, "
          "FLOAT8_E5M2");
}
