// Faults planted in whole models are named, and sound backends pass. DMLREF_TEST_EVERY_NODE=1 plants them in every
// node, where a plain run takes a sample.
#include "core/function_ref.h"
#include "core/settings.h"
#include "emulator.h"
#include "generate/graphs/graphs.h"
#include "generate/graphs/models.h"
#include "localize/localizer.h"

#include <doctest/doctest.h>

namespace dmlref::test {
namespace {

using namespace conformance;
using format::Case;
using Graphs = Emulator::Graphs;
using Width = Emulator::Width;
using Names = std::vector<std::string>;

Case modelOf(void (*add)(generate::GraphBuilder&, Index), Index size, DataType type = DataType::Float32) {
    generate::GraphBuilder builder(fmt::format("{}-{}", size, type), type, 1);
    add(builder, size);
    return builder.finish();
}

std::vector<Case> models() {
    std::vector<Case> cases;
    for (const DataType type : {DataType::Float32, DataType::Float16}) {
        cases.push_back(modelOf(generate::addResNet, 3, type));
        cases.push_back(modelOf(generate::addDecoder, 2, type));
        cases.push_back(modelOf(generate::addLikeNodes, 40, type));
    }
    return cases;
}

/// The two types take different nodes.
void forSomeNodes(const Case& model, Index oneIn, FunctionRef<void(const GraphNode&)> body) {
    const Index step = environmentVariable("DMLREF_TEST_EVERY_NODE").empty() ? oneIn : 1;
    const Index count = std::ssize(model.graph->nodes);
    for (Index node = model.name.ends_with("16") ? step / 2 : 0; node < count; node += step) {
        INFO(model.name, ", ", model.graph->nodes[node].name);
        body(model.graph->nodes[node]);
    }
}

Finding check(const Case& testCase, Emulator& backend) {
    Judge judge({});
    return judgeAndLocalize(testCase, backend.run(testCase), judge, &backend);
}

Outcome compare(const Case& testCase, const format::Result& result) {
    Judge judge({});
    return judgeAndLocalize(testCase, result, judge, nullptr).outcome;
}

void checkNamed(const Outcome& outcome, const std::string& node, const Names& subgraph = {}) {
    INFO(explanationOf(outcome));
    CHECK(outcome.status == Status::Fail);
    REQUIRE(outcome.localization.has_value());
    CHECK(outcome.localization->firstFailingNode.value_or("none") == node);
    CHECK(outcome.localization->failingSubgraph == subgraph);
}

void checkPasses(const Outcome& outcome) {
    INFO(outcome.name, ": ", explanationOf(outcome));
    CHECK(outcome.status == Status::Pass);
}

TEST_CASE("a fault of 1% in any one node is named") {
    for (const Case& model : models()) {
        forSomeNodes(model, 4, [&](const GraphNode& node) {
            Emulator backend;
            backend.faultyNode = node.name;
            checkNamed(check(model, backend).outcome, node.name);
        });
    }
}

TEST_CASE("also by a backend that shows no intermediates, or shows other values than it uses") {
    for (const Case& model : models()) {
        forSomeNodes(model, 16, [&](const GraphNode& node) {
            Emulator hiding;
            Emulator wider;
            hiding.graphs = Graphs::OnlyFinalOutputs;
            wider.width = Width::AlwaysWider;
            for (Emulator* backend : {&hiding, &wider}) {
                backend->faultyNode = node.name;
                checkNamed(check(model, *backend).outcome, node.name);
            }
        });
    }
}

TEST_CASE("a fault of 1% that shows only when two nodes are fused is named with both") {
    for (const Case& model : models()) {
        forSomeNodes(model, 8, [&](const GraphNode& node) {
            if (!node.inputs[0]->isGraphInput() &&
                model.graph->nodes[node.inputs[0]->node].slots(FieldKind::Output).size() == 1) {
                Emulator backend;
                backend.faultyNode = node.name;
                backend.accomplices = {model.graph->nodes[node.inputs[0]->node].name};
                checkNamed(check(model, backend).outcome, node.name, {backend.accomplices[0], node.name});
            }
        });
    }
}

TEST_CASE("so is one in a longer fusion") {
    for (const DataType type : {DataType::Float32, DataType::Float16}) {
        Emulator backend;
        backend.faultyNode = "layer1/norm2-unit";
        backend.accomplices = {"layer1/norm2-square", "layer1/norm2-variance", "layer1/norm2-root"};
        checkNamed(check(modelOf(generate::addDecoder, 2, type), backend).outcome, backend.faultyNode,
                   backend.accomplices + Names{backend.faultyNode});
    }
}

TEST_CASE("a fault that takes two distant nodes is bisected") {
    Emulator backend;
    backend.faultyNode = "block2/relu1";
    backend.accomplices = {"stem"};
    backend.factor = -1;
    backend.needsHidden = false;
    const Case model = modelOf(generate::addResNet, 3);
    const Finding finding = check(model, backend);
    checkNamed(finding.outcome, "block2/relu1", {"stem", "block2/relu1"});
    REQUIRE(finding.culprits.size() == 1);
    CHECK(finding.culprits[0].graph->nodes.size() == 2);
    checkNamed(check(finding.culprits[0], backend).outcome, "block2/relu1", {"stem", "block2/relu1"});

    backend.needsHidden = true;
    checkNamed(check(model, backend).outcome, "block2/relu1", {"stem", "stem-norm", "block2/relu1"});
}

TEST_CASE("a node that makes the backend break down is named") {
    Emulator backend;
    backend.crashes = true;
    const Case model = modelOf(generate::addResNet, 1);
    backend.faultyType = OperatorType::MaxPooling;
    checkNamed(check(model, backend).outcome, "pool");
    backend.accomplices = {"stem-relu"};
    const Outcome fused = check(model, backend).outcome;
    checkNamed(fused, "pool", {"stem-relu", "pool"});
    CHECK(fused.failure == Failure::Crash);
}

TEST_CASE("a backend without graphs fails by a node, but never passes a graph") {
    const Case model = modelOf(generate::addDecoder, 1);
    Emulator backend;
    backend.graphs = Graphs::None;
    const Outcome sound = check(model, backend).outcome;
    CHECK(sound.status == Status::Skip);
    CHECK(sound.localization->passingNodes == std::ssize(model.graph->nodes));
    backend.faultyType = OperatorType::MultiheadAttention1;
    const Finding faulty = check(model, backend);
    checkNamed(faulty.outcome, "layer0/attention");
    CHECK(faulty.culprits.at(0).desc->type() == OperatorType::MultiheadAttention1);
}

TEST_CASE("no sound run fails") {
    const Index randomGraphs = environmentVariable("DMLREF_TEST_EVERY_NODE").empty() ? 18 : 400;
    for (const Case& graph : generate::generateGraphs(1, randomGraphs)) {
        for (const Width width : {Width::Declared, Width::WiderWhenHidden, Width::AlwaysWider}) {
            if (width != Width::Declared && graph.name.ends_with("32")) {
                continue;
            }
            for (const Graphs graphs : {Graphs::Any, Graphs::OnlyThis}) {
                INFO("width ", static_cast<int>(width), ", graphs ", static_cast<int>(graphs));
                Emulator backend;
                backend.width = width;
                backend.graphs = graphs;
                backend.onlyGraph = &*graph.graph;
                checkPasses(check(graph, backend).outcome);
            }
        }
    }
}

TEST_CASE("zeros never pass in a generated graph, although every node is right") {
    for (const Case& graph : generate::generateGraphs(2, 2)) {
        Emulator backend;
        format::Result zeros = backend.run(graph);
        for (auto& output : zeros.outputs) {
            output.second = format::Buffer::of(output.second.type, output.second.count);
        }
        Judge judge({});
        INFO(graph.name);
        CHECK(judgeAndLocalize(graph, zeros, judge, &backend).outcome.status != Status::Pass);
    }
}

TEST_CASE("a result with intermediates is localized without the backend") {
    const Case model = modelOf(generate::addLikeNodes, 40, DataType::Float16);
    for (const Width width : {Width::Declared, Width::AlwaysWider}) {
        Emulator backend;
        backend.width = width;
        checkPasses(compare(model, runWithIntermediates(model, backend)));
        backend.faultyNode = "product17";
        format::Result result = runWithIntermediates(model, backend);
        const Outcome outcome = compare(model, result);
        checkNamed(outcome, "product17");
        const std::vector<NodeError>& trace = outcome.localization->trace;
        REQUIRE(trace.size() == 40);
        CHECK(trace[16].error < 0.003);
        CHECK(trace[17].error == doctest::Approx(0.01).scale(0).epsilon(0.1));

        result.outputs.erase("product17.OutputTensor");
        checkNamed(compare(model, result), "product18", {"product17", "product18"});
    }
}

TEST_CASE("a fault among 1,000 nodes takes three runs of the backend") {
    generate::GraphBuilder builder("long", DataType::Float32, 1);
    generate::Edge x = builder.input("x", {1, 1, 1, 8}, -2, 2);
    for (Index node = 0; node < 1000; ++node) {
        x = builder.unary(fmt::format("negate{}", node), OperatorType::ElementWiseNegate, x);
    }
    builder.output("y", x);
    Emulator backend;
    backend.faultyNode = "negate987";
    checkNamed(check(builder.finish(), backend).outcome, "negate987");
    CHECK(backend.runs == 3);
}

} // namespace
} // namespace dmlref::test
