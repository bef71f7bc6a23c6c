#include "judging/ask_oracle.h"

#include "backends/backend.h"

#include <deque>

namespace dmlref::conformance {
namespace {

using format::Buffer;
using format::Case;
using format::GraphSource;

/// Gives the oracle each output together with what its buffer held before.
class OutputBuffers {
public:
    OutputBuffers(const Case& testCase, const format::Buffers& outputs) : case_(testCase), outputs_(outputs) {}

    oracle::OutputBuffer operator[](const std::string& name) {
        const Buffer& actual = outputs_.at(name);
        const Buffer* given = initialValues(case_, name);
        // Only a backend that dmlref drove itself started from poison, and it matters only where some is left.
        bool hasPoison = false;
        for (Index offset = 0; given == nullptr && !hasPoison && offset < actual.count; ++offset) {
            hasPoison = actual.at(offset).bits == poisonAt(actual.type, offset).bits;
        }
        if (given == nullptr && !hasPoison) {
            return {actual.bytes, {}, false};
        }
        std::vector<std::byte>& initial =
            initials_.emplace_back(given == nullptr ? std::vector<std::byte>() : given->bytes);
        initial.resize(actual.bytes.size(), poison);
        return {actual.bytes, initial, false};
    }

private:
    const Case& case_;
    const format::Buffers& outputs_;
    std::deque<std::vector<std::byte>> initials_;
};

/// Node indices such that each comes after those that feed it.
std::vector<Index> executionOrder(const format::Graph& graph) {
    std::vector<Index> waitingFor(graph.nodes.size());
    std::vector<std::vector<Index>> consumers(graph.nodes.size());
    std::vector<Index> order;
    for (Index node = 0; node < std::ssize(graph.nodes); ++node) {
        for (const std::optional<GraphSource>& source : graph.nodes[node].inputs) {
            if (source && source->node != GraphSource::graphInput) {
                consumers[source->node].push_back(node);
                ++waitingFor[node];
            }
        }
        if (waitingFor[node] == 0) {
            order.push_back(node);
        }
    }
    for (std::size_t done = 0; done < order.size(); ++done) {
        for (const Index consumer : consumers[order[done]]) {
            if (--waitingFor[consumer] == 0) {
                order.push_back(consumer);
            }
        }
    }
    require(order.size() == graph.nodes.size(), "the graph", "cyclic", "no node may depend on itself");
    return order;
}

oracle::Verdict askAboutGraph(const Case& testCase, OutputBuffers& outputs, oracle::Profile profile) {
    const format::Graph& graph = *testCase.graph;
    // The values are the graph's inputs, then each node's outputs.
    std::vector<oracle::Bytes> values;
    for (const std::string& name : graph.inputs) {
        values.push_back(testCase.inputs.contains(name) ? testCase.inputs.at(name).bytes : oracle::Bytes());
    }
    std::vector<Index> firstValue;
    for (const format::GraphNode& node : graph.nodes) {
        firstValue.push_back(std::ssize(values));
        values.resize(values.size() + (node.desc ? slotsOf(*node.desc, FieldKind::Output).size() : 1),
                      node.constant.bytes);
    }
    const auto valueOf = [&](GraphSource source) {
        return (source.node == GraphSource::graphInput ? 0 : firstValue[source.node]) + source.index;
    };

    std::vector<oracle::GraphNode> nodes;
    for (const Index index : executionOrder(graph)) {
        const format::GraphNode& node = graph.nodes[index];
        if (!node.desc) {
            continue;
        }
        oracle::GraphNode& added = nodes.emplace_back(oracle::GraphNode{&*node.desc});
        for (const std::optional<GraphSource>& source : node.inputs) {
            added.inputs.push_back(source ? valueOf(*source) : -1);
        }
        for (const Slot& slot : slotsOf(*node.desc, FieldKind::Output)) {
            added.outputs.push_back(slot.tensor == nullptr ? -1 : valueOf({index, std::ssize(added.outputs)}));
        }
    }
    std::vector<oracle::GraphOutput> graphOutputs;
    for (const auto& [name, source] : graph.outputs) {
        require(source.node != GraphSource::graphInput && graph.nodes[source.node].desc, "the graph's output", name,
                "it must come from an operator");
        graphOutputs.push_back({name, valueOf(source), outputs[name]});
    }
    return oracle::judgeGraph(nodes, values, graphOutputs, profile);
}

} // namespace

oracle::Verdict askOracle(const Case& testCase, const format::Buffers& outputs, oracle::Profile profile) {
    if ((testCase.executionFlags & format::allowHalfPrecisionFlag) != 0) {
        profile = oracle::Profile::Half;
    }
    OutputBuffers buffers(testCase, outputs);
    if (testCase.graph) {
        return askAboutGraph(testCase, buffers, profile);
    }
    std::vector<oracle::Bytes> inputs;
    for (const Slot& slot : testCase.inputSlots()) {
        inputs.push_back(slot.tensor == nullptr ? oracle::Bytes() : testCase.inputs.at(slot.name).bytes);
    }
    std::vector<oracle::OutputBuffer> actual;
    for (const Slot& slot : testCase.outputSlots()) {
        actual.push_back(slot.tensor == nullptr ? oracle::OutputBuffer() : buffers[slot.name]);
    }
    return oracle::judge(*testCase.desc, inputs, actual, profile);
}

} // namespace dmlref::conformance
