// What a failure says, how graphs are judged, and the C interface.
#include "api/desc_conversion.h"
#include "checks.h"

#include <dmlref/oracle.h>
#include <doctest/doctest.h>

namespace dmlref::test {
namespace {

using enum DataType;

constexpr Index side = 12;

format::Case negation(const Values& x, const std::string& output = tensor(Float32, {1, 1, side, side})) {
    return caseOf("ELEMENT_WISE_NEGATE",
                  fmt::format(R"("InputTensor": {}, "OutputTensor": {})", tensor(Float32, {1, 1, side, side}), output),
                  {{"InputTensor", x}});
}

/// The verdict on a negation whose results `change(row, column, right value)` has altered.
Verdict afterChange(FunctionRef<double(Index, Index, double)> change) {
    const Values x = normalValues(side * side, 1);
    Values y;
    for (Index i = 0; i < side * side; ++i) {
        y.push_back(change(i / side, i % side, -x[i]));
    }
    return verdictOn(negation(x), y);
}

} // namespace

TEST_CASE("a failure gives the place, both values and how far past the bound it is") {
    const std::string desc = fmt::format(R"("InputTensor": {0}, "OutputTensor": {0})", tensor(Float32, {2, 2}));
    const Verdict verdict =
        verdictOn(caseOf("ELEMENT_WISE_EXP", desc, {{"InputTensor", {0, 0, 0, 0}}}), {1, 1, 1 + 0x1p-20, 1});
    const oracle::TensorVerdict& failure = *verdict.firstFailure();
    CHECK(failure.failingShare() == 0.25);
    CHECK(failure.errorOverBound == std::vector<float>{0, 0, 2, 0});
    CHECK(
        toString(verdict).starts_with("OutputTensor: 1 of 4 elements fail (25%)\n"
                                      "  worst at [1, 0]: 1.000001 (0x3f800008), expected 1 (0x3f800000)\n"
                                      "  error 9.54e-07 (relative 9.54e-07, 8 ULP), 2 times the limit of 4.77e-07\n"));
}

TEST_CASE("a failure names the likely cause") {
    const Values x = normalValues(side * side, 1);
    CHECK(blames(afterChange([](Index, Index column, double y) { return column >= 9 ? y * y : y; }),
                 "only the last 3 columns"));
    CHECK(blames(afterChange([](Index row, Index, double y) { return row == 0 ? 0 : y; }), "only the first row"));
    CHECK(
        blames(afterChange([](Index row, Index column, double y) { return row % 11 == 0 || column % 11 == 0 ? 9 : y; }),
               "only at the borders"));
    CHECK(blames(afterChange([](Index, Index, double y) { return 2 * y; }), "2 times the right value"));
    CHECK(blames(afterChange([](Index, Index, double y) { return y + 0.5; }), "off by +0.5"));
    CHECK(blames(afterChange([](Index, Index, double y) { return float16.truncated(y); }), "only float16's precision"));
    CHECK(
        blames(afterChange([&](Index row, Index column, double) { return -x[column * side + row]; }), "wrong places"));
    CHECK(afterChange([](Index row, Index column, double y) { return (row * 5 + column) % 7 == 0 ? y * y + 3 : y; })
              .tensors[0]
              .likelyCauses.empty());
}

TEST_CASE("poison shows what was never written, and what should not have been") {
    const format::Case strided = negation(
        normalValues(side * side, 1), R"({"DataType": "FLOAT32", "Sizes": [1, 1, 12, 12], "Strides": [0, 0, 13, 1]})");
    const Values poison(13 * side + 4, 777);
    const auto judge = [&](const Values& actual) {
        const format::Buffer before = bufferOf(Float32, poison);
        const format::Buffer after = bufferOf(Float32, actual);
        const oracle::Bytes inputs[] = {strided.inputs.at("InputTensor").bytes};
        const oracle::OutputBuffer outputs[] = {{after.bytes, before.bytes}};
        return oracle::judge(*strided.desc, inputs, outputs);
    };
    Values right = poison;
    for (Index i = 0; i < side * side; ++i) {
        right[i / side * 13 + i % side] = -strided.inputs.at("InputTensor").at(i).as<double>();
    }
    const auto with = [&](Index offset, double value) {
        Values changed = right;
        changed[offset] = value;
        return changed;
    };
    CHECK(judge(right).passed());
    CHECK(blames(judge(poison), "output never written"));
    CHECK(blames(judge(with(5, 777)), "the failing elements were never written"));
    CHECK(judge(with(12, 0)).passed()); // a gap between strides may hold anything
    CHECK(blames(judge(with(13 * side, 0)), "wrote past the tensor"));
}

TEST_CASE("a failure says when it rests on a reading") {
    const auto readingsFor = [](int localSize) {
        const std::string desc = fmt::format(
            R"("InputTensor": {0}, "OutputTensor": {0}, "CrossChannel": true, "LocalSize": {1}, "Alpha": 1, "Beta": 1, "Bias": 1)",
            tensor(Float32, {1, 3, 1, 1}), localSize);
        return verdictOn(caseOf("LOCAL_RESPONSE_NORMALIZATION", desc, {{"InputTensor", {1, 2, 3}}}), Values{9, 9, 9})
            .readings;
    };
    CHECK(readingsFor(3).empty());
    REQUIRE(readingsFor(2).size() == 1);
    CHECK(readingsFor(2)[0].text.find("even window") != std::string::npos);
}

TEST_CASE("a reading is named only where the other one would change the failing elements") {
    const std::string desc = fmt::format(
        R"("InputTensor": {}, "OutputTensor": {}, "PaddingMode": "WRAP", "PaddingValue": 0, "StartPadding": [1], "EndPadding": [0])",
        tensor(Float32, {3}), tensor(Float32, {4}));
    const format::Case padding = caseOf("PADDING", desc, {{"InputTensor", {1, 2, 3}}});
    CHECK(verdictOn(padding, Values{3, 1, 9, 3}).readings.empty());
    CHECK(verdictOn(padding, Values{9, 1, 2, 3}).readings.at(0).id == "wrap-padding");
}

TEST_CASE("a result that owes its pass to a stalled accumulator or to undefined elements is inconclusive") {
    const format::Case sums =
        rowSums(Float16, 1, tabulate(8192, [](Index i) { return 0.9 + 0.001 * static_cast<double>(i % 200); }));
    const Profile half = Profile::parse("half");
    const Verdict stalled = verdictOn(sums, Values{4096}, half);
    CHECK(stalled.status() == Status::Inconclusive);
    CHECK(stalled.reason().find("accumulator") != std::string::npos);
    CHECK(stalled.arithmetic == "half");
    CHECK(stalled.resolution() > 0.5);
    CHECK(verdictOn(sums, Values{8100}, half).passed());
    CHECK(verdictOn(sums, Values{4096}).status() == Status::Fail);

    const std::string cast =
        fmt::format(R"("InputTensor": {}, "OutputTensor": {})", tensor(Float32, {2}), tensor(Uint8, {2}));
    CHECK(verdictOn(caseOf("CAST", cast, {{"InputTensor", {-5, 300}}}), Values{1, 2}).status() == Status::Inconclusive);
    const Verdict partly = verdictOn(caseOf("CAST", cast, {{"InputTensor", {5, 300}}}), Values{5, 2});
    CHECK(partly.passed());
    CHECK(partly.unconstrainedShare() == 0.5);
}

TEST_CASE("a graph's limits allow for the errors of earlier nodes") {
    // exp(x) - y, where the subtraction cancels and so exposes the exp's error.
    constexpr Index count = 200;
    const Values x = normalValues(count, 2);
    Values y;
    for (const double value : x) {
        y.push_back(static_cast<float>(std::exp(value) * 0.999));
    }
    const std::string vector = tensor(Float32, {count});
    const format::Case first = caseOf(
        "ELEMENT_WISE_EXP", fmt::format(R"("InputTensor": {0}, "OutputTensor": {0})", vector), {{"InputTensor", x}});
    const format::Case second =
        caseOf("ELEMENT_WISE_SUBTRACT", fmt::format(R"("ATensor": {0}, "BTensor": {0}, "OutputTensor": {0})", vector),
               {{"ATensor", y}, {"BTensor", y}});
    const auto judge = [&](double errorOfExp) {
        Values result;
        for (Index i = 0; i < count; ++i) {
            result.push_back(static_cast<float>(std::exp(x[i]) * (1 + errorOfExp)) - y[i]);
        }
        const format::Buffer actual = bufferOf(Float32, result);
        const Graph graph{{"x", "y"},
                          {{"exp", first.desc, {GraphSource{.index = 0}}},
                           {"subtract", second.desc, {GraphSource{.node = 0}, GraphSource{.index = 1}}}},
                          {{"difference", GraphSource{.node = 1}}}};
        const oracle::Bytes inputs[] = {first.inputs.at("InputTensor").bytes, second.inputs.at("BTensor").bytes};
        const oracle::OutputBuffer outputs[] = {{actual.bytes}};
        return oracle::judgeGraph(graph, inputs, outputs);
    };
    CHECK(judge(3e-7).passed());
    const Verdict wrong = judge(2e-5);
    CHECK(!wrong.estimated);
    CHECK(wrong.tensors[0].name == "difference");
    CHECK(wrong.tensors[0].failing == count);
}

TEST_CASE("the C interface takes a DML_OPERATOR_DESC, and explains a bad request") {
    const format::Case testCase = negation(Values(side * side, 1));
    const ApiDesc desc(*testCase.desc);
    std::vector<float> result(side * side, -1);
    const DmlrefBuffer input{testCase.inputs.at("InputTensor").bytes.data(), 4 * side * side};
    DmlrefBuffer output{result.data(), 4 * side * side};
    DmlrefRequest request{.size = sizeof request,
                          .desc = desc.get(),
                          .inputCount = 1,
                          .outputCount = 1,
                          .inputs = &input,
                          .outputs = &output};
    const auto messageOf = [&](DmlrefStatus expected) {
        const DmlrefVerdict* verdict = nullptr;
        CHECK(dmlrefJudge(&request, &verdict) == expected);
        CHECK(verdict->failingElements == (expected == DMLREF_FAIL ? 1 : 0));
        const std::string message = verdict->message;
        dmlrefFreeVerdict(verdict);
        return message;
    };
    CHECK(dmlrefJudge(&request, nullptr) == DMLREF_PASS);
    result[13] = 1;
    CHECK(messageOf(DMLREF_FAIL).find("worst at [0, 0, 1, 1]") != std::string::npos);
    output.bytes = 8;
    CHECK(messageOf(DMLREF_ERROR) == "The size of OutputTensor's buffer is 8: its elements take 576 bytes\n");
    request.inputCount = 0;
    CHECK(messageOf(DMLREF_ERROR).starts_with("The number of inputs is 0"));
    request.desc = nullptr;
    request.descJson = R"({"type": "GEM", "desc": {}})";
    CHECK(messageOf(DMLREF_ERROR).find("GEMM") != std::string::npos);
    request.size = 4;
    CHECK(messageOf(DMLREF_ERROR).starts_with("size is 4"));
    CHECK(dmlrefJudge(nullptr, nullptr) == DMLREF_ERROR);
}

} // namespace dmlref::test
