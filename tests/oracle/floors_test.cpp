// Floors spare most elements of a product their limits, and must change no verdict.
#include "checks.h"
#include "generate/suite.h"
#include "oracle/examination.h"

#include <doctest/doctest.h>

namespace dmlref::test {
namespace {

using model::Depth;

Values limitsAt(Depth depth, oracle::GraphLimits& limits) {
    ops::Limits& output = *limits.output(0);
    output.wantAll();
    limits.bound(depth);
    Values all;
    for (Index i = 0; i < output.count(); ++i) {
        all.push_back(output.errorAt(i).limit());
    }
    return all;
}

struct Posed {
    Graph graph;
    std::vector<oracle::Bytes> inputs;
    oracle::Problem problem{graph, inputs, std::vector<oracle::Bytes>(1)};

    explicit Posed(const format::Case& testCase) : graph(Graph::of(*testCase.desc)), inputs(inputsOf(testCase)) {}
};

} // namespace

TEST_CASE("no floor is above its limit, under any arithmetic") {
    for (const OperatorType type : {OperatorType::Gemm, OperatorType::Convolution}) {
        generate::Coverage coverage;
        Index useful = 0;
        for (const format::Case& testCase :
             generate::generateCases(schemaOf(type), {.seed = 1, .count = 80, .reachesGoals = false}, coverage)) {
            if (!ops::hasFloors(*testCase.desc)) {
                continue;
            }
            const Posed posed(testCase);
            for (const std::string profile : {"default", "tf32", "half", "directml"}) {
                oracle::GraphLimits limits(posed.problem, Profile::parse(profile));
                const Values floors = limitsAt(Depth::Floors, limits);
                const Values full = limitsAt(Depth::Moments, limits);
                Index above = 0;
                for (std::size_t i = 0; i < full.size(); ++i) {
                    above += floors[i] > full[i] * (1 + 1e-5) ? 1 : 0;
                    useful += floors[i] > full[i] / 2 ? 1 : 0;
                }
                CHECK_MESSAGE(above == 0, testCase.name, " under ", profile);
            }
        }
        CHECK(useful > 1000);
    }
}

TEST_CASE("with floors, the worst element of a product is still found, and one wrong element still fails") {
    constexpr Index size = 128;
    for (const double mean : {0.0, 1.0}) {
        const format::Case testCase =
            product(size, normalValues(size * 200, 1, mean), normalValues(size * 200, 2, mean));
        format::Buffers outputs = outputsOf(testCase, Precision::Fast);
        const Verdict verdict = verdictOn(testCase, outputs);
        REQUIRE(verdict.status() == Status::Pass);

        const Posed posed(testCase);
        oracle::GraphLimits limits(posed.problem, {});
        const TensorDesc& tensor = *testCase.outputSlots()[0].tensor;
        oracle::Comparison plain(*limits.output(0), tensor.view(outputs.at("OutputTensor").bytes.data()), true, {0});
        limitsAt(Depth::Moments, limits);
        plain.rate();
        CHECK(verdict.tensors[0].worst.errorOverBound == doctest::Approx(plain.ratioAt(plain.worst())));

        const Values full = limitsAt(Depth::Orders, limits);
        Values wrong = valuesOf(outputs.at("OutputTensor"));
        constexpr Index outsideTheSample = 9999;
        wrong[outsideTheSample] = plain.exactAt(outsideTheSample) + 1.3 * full[outsideTheSample];
        CHECK(verdictOn(testCase, wrong).tensors[0].failing == 1);
    }
}

TEST_CASE("two outputs of a graph that have one source are each checked in full") {
    constexpr Index size = 128;
    const format::Case testCase = product(size, normalValues(size * 200, 1), normalValues(size * 200, 2));
    Graph graph = Graph::of(*testCase.desc);
    graph.outputs.push_back({"again", graph.outputs[0].source});
    for (const Precision precision : {Precision::Reference, Precision::Fast}) {
        const format::Buffer right = outputsOf(testCase, precision).at("OutputTensor");
        for (const Index where : {9'990, 9'991, 9'992, 9'993, 9'994, 9'995}) {
            Values values = valuesOf(right);
            values[where] += 1;
            const format::Buffer wrong = bufferOf(DataType::Float32, values);
            const oracle::OutputBuffer outputs[] = {{wrong.bytes}, {right.bytes}};
            const Verdict verdict = oracle::judgeGraph(graph, inputsOf(testCase), outputs, {});
            CHECK(verdict.tensors[0].failing == 1);
            CHECK(verdict.tensors[1].failing == 0);
        }
    }
}

} // namespace dmlref::test
