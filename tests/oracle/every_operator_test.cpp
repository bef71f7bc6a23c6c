// On generated cases of every operator: float32 arithmetic passes, and one wrong element fails.
#include "checks.h"
#include "generate/suite.h"
#include "oracle/readings.h"

#include <doctest/doctest.h>

#include <random>

namespace dmlref::test {
namespace {

/// ORACLE_SEED and ORACLE_CASES give a longer run on other cases.
Index setting(const char* variable, Index usual) {
    const std::string text = environmentVariable(variable);
    return text.empty() ? usual : std::stoll(text);
}

std::vector<format::Case> casesOf(const OperatorSchema& schema) {
    generate::Coverage coverage;
    const generate::Options options{.seed = static_cast<std::uint64_t>(setting("ORACLE_SEED", 1)),
                                    .count = setting("ORACLE_CASES", 24),
                                    .reachesGoals = false};
    return generate::generateCases(schema, options, coverage);
}

/// Moves one element: a float by 2% of its own size or of the tensor's median, if that is more, and an integer by 2.
bool plantError(const TensorDesc& desc, format::Buffer& buffer, std::mt19937& bits) {
    const Tensor view = desc.view(buffer.bytes.data());
    std::vector<Index> offsets;
    Values sizes;
    for (Index i = 0; i < view.count(); ++i) {
        const Index offset = view.offsetOf(coordinatesOf(i, view.sizes));
        if (std::isfinite(view.load<double>(offset))) {
            offsets.push_back(offset);
            sizes.push_back(std::abs(view.load<double>(offset)));
        }
    }
    if (offsets.empty()) {
        return false;
    }
    const Index offset = offsets[bits() % offsets.size()];
    if (!isFloat(desc.type)) {
        view.store(offset, view.load<std::int64_t>(offset) ^ 2);
        return true;
    }
    std::sort(sizes.begin(), sizes.end());
    const double value = view.load<double>(offset);
    const double size = std::max(std::abs(value), sizes[sizes.size() / 2]);
    view.store(offset, value - std::copysign(0.02 * (size < 1e-4 ? 1 : size), value));
    return true;
}

} // namespace

TEST_CASE("the float32 kernels pass, with and without shortcuts and under every profile") {
    for (const OperatorSchema& schema : allOperators()) {
        for (const format::Case& testCase : casesOf(schema)) {
            const format::Buffers outputs = outputsOf(testCase, Precision::Fast);
            for (const std::string name : {"default", "tf32", "half"}) {
                const Effort effort = name == "default" ? Effort::Thorough : Effort::Least;
                const Verdict verdict = verdictOn(testCase, outputs, Profile::parse(name), effort);
                INFO(testCase.name, " under ", name, ": ", toString(verdict));
                CHECK(verdict.passed());
            }
        }
    }
}

// Some elements of generated cases rightly accept anything, or far more than 2%: those that DirectML leaves undefined,
// and those after an overflow or a cancellation. So the test asks for a share.
TEST_CASE("an error planted in one element fails, for every output of every operator") {
    std::mt19937 bits(1);
    Index allPlanted = 0;
    Index allCaught = 0;
    for (const OperatorSchema& schema : allOperators()) {
        std::map<std::string, std::pair<Index, Index>> byField;
        for (const format::Case& testCase : casesOf(schema)) {
            const format::Buffers right = outputsOf(testCase);
            for (const Slot& slot : testCase.outputSlots()) {
                format::Buffers wrong = right;
                if (slot.tensor != nullptr && plantError(*slot.tensor, wrong.at(slot.name), bits)) {
                    auto& [planted, caught] = byField[schema.fields[slot.field].name];
                    const Verdict verdict = verdictOn(testCase, wrong);
                    ++planted;
                    caught += !verdict.passed() && verdict.firstFailure()->name == slot.name ? 1 : 0;
                }
            }
        }
        CHECK_MESSAGE(!byField.empty(), std::string(schema.name));
        for (const auto& entry : byField) {
            const auto counts = entry.second;
            INFO(std::string(schema.name), " ", entry.first, ": ", counts.second, " of ", counts.first);
            CHECK(2 * counts.second > counts.first);
            allPlanted += counts.first;
            allCaught += counts.second;
        }
    }
    fmt::print("{} of {} planted errors fail\n", allCaught, allPlanted);
    CHECK(10 * allCaught > 9 * allPlanted);
}

TEST_CASE("every operator's bound has a description") {
    for (const OperatorSchema& schema : allOperators()) {
        CHECK(oracle::describeBound(schema.type).ends_with("."));
    }
    CHECK(oracle::describeBound(OperatorType::Gather) == "Exact.");
}

TEST_CASE("every reading is in the operator table") {
    for (const oracle::OpenPoint& reading : oracle::allReadings()) {
        CHECK_MESSAGE(reading.text() != nullptr, std::string(reading.words));
    }
}

} // namespace dmlref::test
