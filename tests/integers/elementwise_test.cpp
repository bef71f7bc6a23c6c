// Integers go through vectors of their own width, or of floats. Plain 64-bit arithmetic says what must come out.
#include "support/run_operator.h"

#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <utility>

using namespace dmlref;
using test::Call;
using test::Values;
using enum OperatorType;

namespace {

constexpr DataType signedTypes[] = {DataType::Int8, DataType::Int16, DataType::Int32};
constexpr DataType allTypes[] = {DataType::Int8,  DataType::Int16,  DataType::Int32,
                                 DataType::Uint8, DataType::Uint16, DataType::Uint32};

double wrapped(DataType type, std::uint64_t bits) {
    return Scalar::of(type, bits).as<double>();
}

/// Every pair of the ends of the type, small numbers and random ones.
std::pair<Values, Values> pairsOf(DataType type) {
    Values some;
    std::mt19937_64 bits(1);
    for (Index i = 0; i < 9; ++i) {
        for (const std::uint64_t value :
             {std::uint64_t(i - 4), std::uint64_t(lowestOf(type) + i), std::uint64_t(highestOf(type) - i),
              std::uint64_t(bits()), std::uint64_t(bits() % 256)}) {
            some.push_back(wrapped(type, value));
        }
    }
    std::pair<Values, Values> pairs;
    for (const double a : some) {
        pairs.first.insert(pairs.first.end(), some.size(), a);
        pairs.second.insert(pairs.second.end(), some.begin(), some.end());
    }
    return pairs;
}

/// The operator's tensors are its inputs, then its output.
void checkOn(std::span<const DataType> types, const Call& prototype,
             const std::function<std::uint64_t(Index, Index, DataType)>& formula) {
    for (const DataType type : types) {
        const auto [a, b] = pairsOf(type);
        Call call = prototype;
        const char* output = nullptr;
        for (const Values* next = &a; const FieldSchema& field : call.desc.schema->fields) {
            if (field.kind == FieldKind::Input) {
                call.input(field.name, type, {std::ssize(a)}, *std::exchange(next, &b));
            } else if (field.kind == FieldKind::Output) {
                call.output(output = field.name, type, {std::ssize(a)});
            }
        }
        Values expected;
        for (std::size_t i = 0; i < a.size(); ++i) {
            expected.push_back(wrapped(type, formula(static_cast<Index>(a[i]), static_cast<Index>(b[i]), type)));
        }
        for (const SimdLevel level : {SimdLevel::Baseline, SimdLevel::Avx2, SimdLevel::Avx3}) {
            CHECK_MESSAGE(call.run({.threads = 1, .simdCeiling = level}).values(output) == expected,
                          std::string(call.desc.schema->name), " of ", toString(type));
        }
    }
}

std::uint64_t saturated(DataType type, double value) {
    return static_cast<Index>(
        std::clamp(value, static_cast<double>(lowestOf(type)), static_cast<double>(highestOf(type))));
}

} // namespace

TEST_CASE("integer arithmetic wraps") {
    using Bits = std::uint64_t;
    checkOn(allTypes, Call(ElementWiseSubtract), [](Bits a, Bits b, DataType) { return a - b; });
    checkOn(allTypes, Call(ElementWiseMultiply), [](Bits a, Bits b, DataType) { return a * b; });
    checkOn(allTypes, Call(ElementWiseDivide), [](Index a, Index b, DataType) { return b == 0 ? 0 : a / b; });
    checkOn(allTypes, Call(ElementWiseModulusTruncate), [](Index a, Index b, DataType) { return b == 0 ? 0 : a % b; });
    checkOn(allTypes, Call(ElementWiseModulusFloor),
            [](Index a, Index b, DataType) { return b == 0 ? 0 : (a % b + b) % b; });
    checkOn(signedTypes, Call(ElementWiseAbs), [](Index a, Index, DataType) { return std::abs(a); });
    checkOn(signedTypes, Call(ElementWiseNegate), [](Index a, Index, DataType) { return -a; });
    checkOn(signedTypes, Call(ActivationParameterizedRelu),
            [](Index a, Index b, DataType) { return a < 0 ? a * b : a; });
    checkOn(std::span(signedTypes).last(1), Call(ElementWiseMean),
            [](Index a, Index b, DataType) { return (a + b) / 2; });
}

TEST_CASE("integers are chosen and shrunk exactly") {
    checkOn(signedTypes, Call(ActivationRelu), [](Index a, Index, DataType) { return std::max<Index>(a, 0); });
    checkOn(signedTypes, Call(ActivationReluGrad), [](Index a, Index b, DataType) { return a > 0 ? b : 0; });
    checkOn(allTypes, Call(ElementWiseThreshold).setNumber("Min", 2),
            [](Index a, Index, DataType) { return std::max<Index>(a, 2); });
    for (const float threshold : {2.0F, 2.5F, -1.5F, 300.0F, -1e10F}) {
        for (const float bias : {0.0F, 0.25F, 3.0F, -3.75F, 1000.5F}) {
            checkOn(allTypes, Call(ActivationShrink).setNumber("Threshold", threshold).setNumber("Bias", bias),
                    [=](Index a, Index, DataType) {
                        const auto x = static_cast<double>(a);
                        return static_cast<Index>(x > threshold ? x - bias : x < -threshold ? x + bias : 0);
                    });
        }
    }
}

TEST_CASE("whole powers of integers are exact") {
    checkOn(allTypes, Call(ElementWisePow), [](Index a, Index b, DataType) {
        std::uint64_t result = b >= 0 || std::abs(a) == 1 ? 1 : 0;
        for (int bit = 32; bit >= 0; --bit) {
            result *= result * ((std::abs(b) >> bit & 1) != 0 ? a : 1);
        }
        return result;
    });
    for (const float exponent : {2.0F, 3.0F, 5.0F}) {
        checkOn(
            allTypes, Call(ElementWiseConstantPow).setNumber("Exponent", exponent),
            [=](Index a, Index, DataType type) { return saturated(type, std::pow(static_cast<double>(a), exponent)); });
    }
    checkOn(std::span(allTypes).last(3), Call(ElementWiseConstantPow).setNumber("Exponent", 1.5F),
            [](Index a, Index, DataType type) { return saturated(type, std::pow(static_cast<double>(a), 1.5)); });
}

TEST_CASE("64-bit integers divide exactly, small and large") {
    for (const double scale : {1.0, 0x1p31, 0x1p46, 0x1p48}) {
        const Values a = {7 * scale, -7 * scale, INT32_MAX, -INT32_MAX, 5};
        const Values b = {-2, 3, -1, INT32_MAX - 1, 0};
        for (const OperatorType type : {ElementWiseDivide, ElementWiseModulusFloor}) {
            Values expected;
            for (std::size_t i = 0; i < a.size(); ++i) {
                const double quotient = a[i] / b[i];
                expected.push_back(b[i] == 0                   ? 0
                                   : type == ElementWiseDivide ? std::trunc(quotient)
                                                               : a[i] - std::floor(quotient) * b[i]);
            }
            Call call(type);
            call.input("ATensor", DataType::Int64, {5}, a).input("BTensor", DataType::Int64, {5}, b);
            CHECK(call.output("OutputTensor", DataType::Int64, {5}).run().values("OutputTensor") == expected);
        }
    }
}
