// The reductions that have loops of their own for long rows.
#include "support/run_operator.h"

#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>

using namespace dmlref;
using test::Call;
using test::Values;

namespace {

Values reduced(ReduceFunction function, DataType type, Index rows, const Values& x, DataType resultType,
               Precision precision = Precision::Reference) {
    Call call(OperatorType::Reduce);
    call.input("InputTensor", type, {rows, std::ssize(x) / rows}, x)
        .output("OutputTensor", resultType, {rows, 1})
        .set("Function", function)
        .setArray("Axes", {1});
    return call.run({.threads = 1, .precision = precision}).values("OutputTensor");
}

} // namespace

TEST_CASE("rows of integers are reduced as by a plain loop") {
    using enum ReduceFunction;
    using enum DataType;
    constexpr Index rows = 5;
    constexpr Index length = 301;
    std::mt19937_64 bits(1);
    for (const DataType type : {Int8, Uint8, Int16, Uint16, Int32, Uint32, Int64, Uint64}) {
        Values x(rows * length);
        for (double& value : x) {
            // Odd, so that products keep their bits; and short enough for a double.
            value = Scalar::of(type, (static_cast<Index>(bits()) >> 24 | 1) & (type == Uint64 ? INT32_MAX : -1))
                        .as<double>();
        }
        for (const ReduceFunction function : {Max, Min, Sum, L1, SumSquare, Multiply}) {
            if (bitsOf(type) < 32 && function != Max && function != Min) {
                continue;
            }
            Values expected;
            for (auto row = x.begin(); row != x.end(); row += length) {
                std::uint64_t total = function == Multiply ? 1 : 0;
                for (const double value : std::span(row, length)) {
                    const std::uint64_t term = static_cast<Index>(function == L1 ? std::abs(value) : value);
                    total = function == Multiply ? total * term : total + (function == SumSquare ? term * term : term);
                }
                expected.push_back(function == Max   ? *std::max_element(row, row + length)
                                   : function == Min ? *std::min_element(row, row + length)
                                                     : Scalar::of(type, total).as<double>());
            }
            CHECK_MESSAGE(reduced(function, type, rows, x, type) == expected, toString(type), " ",
                          static_cast<int>(function));
        }
    }
}

TEST_CASE("a long product neither overflows on the way nor loses a zero, an infinity or a sign") {
    constexpr DataType f32 = DataType::Float32;
    const auto productOf = [](const Values& x) { return reduced(ReduceFunction::Multiply, f32, 1, x, f32)[0]; };
    Values x;
    for (Index i = 0; i < 1001; ++i) {
        x.push_back(i == 1000 ? -3 : i % 2 == 0 ? 0x1p100 : 0x1p-100);
    }
    CHECK(productOf(x) == -3);
    CHECK(reduced(ReduceFunction::Multiply, f32, 1, x, f32, Precision::Fast)[0] == -3);
    x[500] = 0;
    CHECK((productOf(x) == 0 && std::signbit(productOf(x))));
    x[500] = INFINITY;
    CHECK(productOf(x) == -INFINITY);
    x[7] = 0;
    CHECK(std::isnan(productOf(x)));

    const Values nearOne = test::randomValues(20'001, 1, 0.99, 1.01);
    double plain = 1;
    for (const double factor : nearOne) {
        plain *= factor;
    }
    CHECK(productOf(nearOne) == static_cast<float>(plain));
    CHECK(reduced(ReduceFunction::Multiply, f32, 1, nearOne, f32, Precision::Fast)[0] ==
          doctest::Approx(plain).epsilon(1e-4));
}

TEST_CASE("ARGMAX finds the first maximum wherever it lies in a row") {
    constexpr Index length = 70;
    for (const DataType type : {DataType::Float32, DataType::Float16, DataType::Int32}) {
        Values x(length * length);
        Values expected;
        for (Index row = 0; row < length; ++row) {
            x[row * length + row] = x[row * length + length - 1] = 1;
            expected.push_back(static_cast<double>(row));
        }
        CHECK(reduced(ReduceFunction::Argmax, type, length, x, DataType::Int32) == expected);
    }
}
