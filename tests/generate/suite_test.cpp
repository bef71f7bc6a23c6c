#include "run_case.h"

#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>

namespace dmlref::test {
namespace {

/// The message that refuses a desc, or "".
std::string refusalOf(const OperatorDesc& desc) {
    try {
        const ops::Operator op(desc, Extensions::Refused);
        return "";
    } catch (const InvalidArgument& error) {
        return error.what();
    }
}

TEST_CASE("a suite reaches every goal, and CreateOperator agrees with the recipes on which descs are valid") {
    generate::Coverage coverage;
    for (const OperatorSchema& schema : allOperators()) {
        for (const format::Case& testCase : generate::generateCases(schema, {.seed = 11}, coverage)) {
            const std::string refusal = refusalOf(*testCase.desc);
            CHECK_MESSAGE(refusal.empty() == testCase.error.empty(), testCase.name, ": ", refusal, testCase.note);
        }
    }
    CHECK_MESSAGE(coverage.isComplete(), coverage.report());
    CHECK(coverage.reached(generate::Aspect::Types) >= 2372);
}

TEST_CASE("the report names what is missed") {
    generate::Coverage coverage;
    generate::generateCases(schemaOf(OperatorType::Gemm), {.count = 1, .reachesGoals = false}, coverage);
    CHECK_FALSE(coverage.isComplete());
    CHECK(coverage.report().find("missed: GEMM ATensor FLOAT") != std::string::npos);
}

TEST_CASE("the random numbers are SplitMix64's") {
    generate::Random random(1234567, "");
    CHECK(random.bits() == 6457827717110365317U);
    CHECK(random.bits() == 3203168211198807973U);
}

TEST_CASE("every kind of data is what its name says") {
    using generate::Style;
    generate::Random random(1, "");
    const auto draw = [&](Style style, const generate::Specials& specials = {}) {
        const format::Buffer buffer = drawBuffer(TensorDesc::of(DataType::Float16, {400}), {}, style, specials, random);
        std::vector<double> values;
        for (Index offset = 0; offset < buffer.count; ++offset) {
            values.push_back(buffer.at(offset).as<double>());
        }
        return values;
    };
    const auto count = [](const std::vector<double>& values, bool (*holds)(double)) {
        return std::count_if(values.begin(), values.end(), holds);
    };
    CHECK(count(draw(Style::Whole), [](double x) { return x == std::round(x); }) == 400);
    CHECK(count(draw(Style::LargeMean), [](double x) { return std::abs(x - 100) <= 1; }) == 400);
    CHECK(count(draw(Style::HalfOverflow), [](double x) { return x * x > 65504 && std::isfinite(x); }) == 400);
    CHECK(count(draw(Style::Special), [](double x) { return std::isfinite(x); }) == 400);
    CHECK(count(draw(Style::Special, generate::allSpecials), [](double x) { return !std::isfinite(x); }) > 0);
    const std::vector<double> constant = draw(Style::Constant);
    CHECK(std::count(constant.begin(), constant.end(), constant[0]) == 400);
    const std::vector<double> cancelling = draw(Style::Cancelling);
    CHECK(std::abs(cancelling[0]) > 90);
    CHECK(std::abs(cancelling[0] + cancelling[1]) <= 2);
}

} // namespace
} // namespace dmlref::test
