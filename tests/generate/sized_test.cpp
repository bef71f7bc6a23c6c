#include "generate/models.h"
#include "generate/recipes/recipes.h"
#include "generate/sized.h"
#include "generate/vetting.h"
#include "oracle/oracle.h"
#include "run_case.h"

#include <doctest/doctest.h>

#include <algorithm>

namespace dmlref::test {
namespace {

using generate::presentSlots;
using generate::SizedCandidate;

Index longestSize(const OperatorDesc& desc) {
    Index longest = 0;
    for (const Slot& slot : presentSlots(desc)) {
        longest = std::max(longest, *std::max_element(slot.tensor->sizes.begin(), slot.tensor->sizes.end()));
    }
    return longest;
}

/// SUITE_SEED asks for another seed, and for the oracle's word on every one of its cases.
std::uint64_t chosenSeed() {
    const std::string text = environmentVariable("SUITE_SEED");
    return text.empty() ? 0 : std::stoull(text);
}

TEST_CASE("every operator has valid plain cases past every tile edge, and the large ones are sound tests") {
    const generate::Scope plain = {.strides = false, .fusion = false};
    const std::uint64_t seed = chosenSeed() != 0 ? chosenSeed() : 31;
    Index number = 0;
    for (const OperatorSchema& schema : allOperators()) {
        INFO(std::string(schema.name));
        std::set<Index> edgesPassed;
        for (const SizedCandidate& sized : generate::sizedCandidates(schema, seed, {})) {
            INFO(sized.label, " ", toString(sized.type));
            const OperatorDesc& desc = *sized.candidate.testCase.desc;
            CHECK_NOTHROW(ops::Operator{desc});
            const Index longest = longestSize(desc);
            for (const Index edge : generate::tileEdges) {
                if (plain.admits(desc) && longest > edge && longest < 5 * edge) {
                    edgesPassed.insert(edge);
                }
            }
            if (longest > 16384 && (chosenSeed() != 0 || (++number % 16 == 0 && longest < 70000))) {
                CHECK(generate::flawOf(sized.candidate.withData(seed, sized.label, sized.type),
                                       sized.candidate.values) == "");
            }
        }
        const bool stopsEarly = std::string_view(schema.family) == "recurrent";
        CHECK(edgesPassed.size() >= (stopsEarly ? 4 : 6));
    }
}

TEST_CASE("a model names only dimensions and choices that its recipe has") {
    Index count = 0;
    for (const OperatorSchema& schema : allOperators()) {
        for (generate::Model& model : generate::modelsOf(schema)) {
            generate::Random random(1, "");
            generate::Draft draft(schema, model.plan, random, {});
            generate::applyRecipe(draft);
            const auto checkAsked = [&](const auto& given, const auto& asked) {
                for (const auto& entry : given) {
                    const auto isThis = [&](const auto& one) { return one.name == entry.first; };
                    CHECK_MESSAGE(std::any_of(asked.begin(), asked.end(), isThis), model.name, " ", entry.first);
                }
            };
            checkAsked(model.plan.sizes, model.plan.askedDimensions());
            checkAsked(model.plan.choices, model.plan.askedChoices());
            ++count;
        }
    }
    CHECK(count > 100);
}

TEST_CASE("on random cases the reference passes with nothing left open, and zeros fail") {
    const Executor executor({.threads = 1});
    for (const OperatorSchema& schema : allOperators()) {
        for (const format::Case& testCase : casesOf(schema, {.seed = 32, .scope = {.invalidDescs = false}})) {
            std::vector<oracle::Bytes> inputs;
            for (const Slot& slot : testCase.inputSlots()) {
                inputs.push_back(slot.tensor == nullptr ? oracle::Bytes() : testCase.inputs.at(slot.name).bytes);
            }
            const auto verdictOn = [&](const format::Buffers& buffers) {
                std::vector<oracle::OutputBuffer> outputs;
                for (const Slot& slot : testCase.outputSlots()) {
                    const auto filled = testCase.inputs.find(slot.name);
                    outputs.push_back({slot.tensor == nullptr ? oracle::Bytes() : buffers.at(slot.name).bytes,
                                       filled == testCase.inputs.end() ? oracle::Bytes() : filled->second.bytes});
                }
                const bool allowsHalf = (testCase.executionFlags & format::allowHalfPrecisionFlag) != 0;
                return oracle::judge(*testCase.desc, inputs, outputs,
                                     allowsHalf ? oracle::Profile(model::halfPrecision) : oracle::Profile());
            };
            INFO(testCase.name);
            format::Buffers outputs = runCase(testCase, executor);
            const oracle::Verdict verdict = verdictOn(outputs);
            CHECK(verdict.passed());
            CHECK((verdict.unconstrainedShare() == 0 || schema.type == OperatorType::NonzeroCoordinates));
            for (auto& output : outputs) {
                std::fill(output.second.bytes.begin(), output.second.bytes.end(), std::byte());
            }
            CHECK(verdictOn(outputs).status() == oracle::Status::Fail);
        }
    }
}

TEST_CASE("vetting refuses undefined results, zeros that pass, and a term that does not count") {
    const auto flawOf = [](OperatorType type, DataType dataType, const std::vector<std::vector<double>>& operands) {
        format::Case testCase = {.desc = OperatorDesc(type)};
        OperatorDesc& desc = *testCase.desc;
        std::map<std::string, generate::Values> values;
        for (std::size_t index = 0; index < operands.size(); ++index) {
            const char* name = desc.schema->fields[index].name;
            const bool isColumn = type == OperatorType::Gemm && index == 1;
            desc[name].tensors = {TensorDesc::of(dataType, {isColumn ? 2 : 1, isColumn ? 1 : 2})};
            values[name] = generate::listed(operands[index]);
            generate::Random random(1, "");
            testCase.inputs[name] = drawBuffer(desc[name].tensors[0], values[name], {}, {}, random);
        }
        desc["OutputTensor"].tensors = {TensorDesc::of(dataType, {1, type == OperatorType::Gemm ? 1 : 2})};
        if (type == OperatorType::Gemm) {
            desc["Alpha"].numbers = {1};
            values["ATensor"].lines = {generate::Lines::Kind::Sum, {1}};
        }
        return generate::flawOf(testCase, values);
    };
    using enum OperatorType;
    CHECK(flawOf(ElementWiseDivide, DataType::Int32, {{6, 6}, {3, 2}}) == "");
    CHECK(flawOf(ElementWiseDivide, DataType::Int32, {{6, 6}, {3, 0}}).find("may be anything") != std::string::npos);
    CHECK(flawOf(ElementWiseDivide, DataType::Int32, {{1, 1}, {3, 2}}).starts_with("zeros pass"));
    CHECK(flawOf(Gemm, DataType::Float16, {{1000, 10}, {1, 1}}) == "");
    CHECK(flawOf(Gemm, DataType::Float16, {{1000, 0.01}, {1, 1}}).starts_with("sums pass"));
}

TEST_CASE("in a long float16 line, each end and each tile edge is worth more than a rounding of the total") {
    using Kind = generate::Lines::Kind;
    constexpr Index length = 65541;
    for (const generate::Style style : {generate::Style::Exact, generate::Style::Edges}) {
        for (const Kind kind : {Kind::Magnitudes, Kind::Squares}) {
            generate::Random random(1, "");
            const format::Buffer line = drawBuffer(TensorDesc::of(DataType::Float16, {length}),
                                                   generate::Values().along(kind, {0}), style, {}, random);
            const auto termAt = [&](Index place) {
                const double value = std::abs(line.at(place).as<double>());
                return kind == Kind::Squares ? value * value : value;
            };
            double total = 0;
            double least = termAt(0);
            for (Index place = 0; place < length; ++place) {
                total += termAt(place);
                least = std::min(least, termAt(place));
            }
            CHECK(least > 0);
            CHECK(total < 65504);
            CHECK(std::min(termAt(0), termAt(length - 1)) > total / 512);
            for (const Index edge : generate::tileEdges) {
                CHECK(std::min(termAt(edge - 1), termAt(edge)) > total / 1024);
            }
        }
    }
}

} // namespace
} // namespace dmlref::test
