#include "localize/parts.h"

#include "backends/backend.h"
#include "ops/attention/cache.h"
#include "ops/graph_values.h"
#include "oracle/threads.h"

#include <algorithm>

namespace dmlref::conformance {
namespace {

using format::Buffer;
using format::Case;
using Bytes = std::span<const std::byte>;

Buffer bufferOf(const TensorDesc& tensor, Bytes bytes) {
    Buffer buffer = Buffer::of(tensor);
    std::copy_n(bytes.begin(), std::min(bytes.size(), buffer.bytes.size()), buffer.bytes.begin());
    return buffer;
}

std::vector<Bytes> inputsOf(const Case& testCase) {
    std::vector<Bytes> inputs;
    for (const std::string& name : testCase.graph->inputs) {
        inputs.push_back(testCase.inputs.contains(name) ? Bytes(testCase.inputs.at(name).bytes) : Bytes());
    }
    return inputs;
}

std::vector<Bytes> initialOutputs(const Case& testCase, const Graph& graph) {
    std::vector<Bytes> initials;
    for (const GraphOutput& output : graph.outputs) {
        const Buffer* given = initialValues(testCase, output.name);
        initials.push_back(given != nullptr ? Bytes(given->bytes) : Bytes());
    }
    return initials;
}

} // namespace

format::Result Part::resultFrom(const Values& values) const {
    format::Result result{.name = testCase.name};
    for (const auto& [name, source] : outputs) {
        result.outputs[name] = values.at(source);
    }
    return result;
}

std::optional<Values> Part::valuesIn(format::Result result) const {
    Values values;
    for (const auto& [name, source] : outputs) {
        const auto found = result.outputs.find(name);
        if (found == result.outputs.end()) {
            return std::nullopt;
        }
        values.emplace(source, std::move(found->second));
    }
    return values;
}

GraphParts::GraphParts(const Case& whole)
    : whole_(whole), positions_(graph().nodes.size()), names_(graph().inputs.begin(), graph().inputs.end()) {
    for (const Index node : executionOrder(graph())) {
        names_.insert(graph().nodes[node].name);
        if (graph().nodes[node].desc) {
            positions_[node] = std::ssize(operators_);
            operators_.push_back(node);
        }
        for (const std::optional<GraphSource>& source : graph().nodes[node].inputs) {
            if (source) {
                readers_[*source].push_back(node);
            }
        }
    }
    for (const auto& [name, source] : graph().outputs) {
        require(source && graph().tensorAt(*source) != nullptr, "the graph's output", name,
                "it must come from an operator");
        outputNames_.emplace(*source, name);
        names_.insert(name);
    }
}

std::vector<GraphSource> GraphParts::outputsOf(Index node) const {
    std::vector<GraphSource> values;
    const std::vector<Slot> slots = graph().nodes[node].slots(FieldKind::Output);
    for (Index slot = 0; slot < std::ssize(slots); ++slot) {
        if (slots[slot].tensor != nullptr) {
            values.push_back({node, slot});
        }
    }
    return values;
}

Index GraphParts::elementsOf(const Nodes& nodes) const {
    Index elements = 0;
    for (const Index node : nodes) {
        for (const FieldValue& field : graph().nodes[node].desc->fields) {
            for (const TensorDesc& tensor : field.tensors) {
                elements += tensor.bufferElements();
            }
        }
    }
    return elements;
}

Nodes GraphParts::sorted(Nodes nodes) const {
    std::sort(nodes.begin(), nodes.end(), [&](Index a, Index b) { return positions_[a] < positions_[b]; });
    nodes.erase(std::unique(nodes.begin(), nodes.end()), nodes.end());
    return nodes;
}

Nodes GraphParts::coneOf(Index node, FunctionRef<bool(GraphSource)> isHidden, Index mostNodes) const {
    Nodes cone = {node};
    for (Index done = 0; done < std::ssize(cone); ++done) {
        for (const std::optional<GraphSource>& source : graph().nodes[cone[done]].inputs) {
            if (source && graph().tensorAt(*source) != nullptr && isHidden(*source) &&
                std::count(cone.begin(), cone.end(), source->node) == 0) {
                cone.push_back(source->node);
            }
            if (std::ssize(cone) > mostNodes) {
                return {};
            }
        }
    }
    return sorted(std::move(cone));
}

Nodes GraphParts::withProducers(Index node) const {
    Nodes nodes = {node};
    for (const std::optional<GraphSource>& source : graph().nodes[node].inputs) {
        if (source && graph().tensorAt(*source) != nullptr) {
            nodes.push_back(source->node);
        }
    }
    return sorted(std::move(nodes));
}

bool GraphParts::isCache(GraphSource value) const {
    const GraphNode& node = graph().nodes[value.node];
    return ops::isReadToo(*node.desc, node.slots(FieldKind::Output)[value.index]);
}

void GraphParts::addInput(Part& part, const std::string& name, GraphSource source, const TensorDesc& tensor,
                          const Values& values) const {
    const TensorDesc* written = graph().tensorAt(source);
    part.testCase.inputs[name] =
        bufferOf(tensor, written != nullptr      ? values.at(source).bytes
                         : source.isGraphInput() ? whole_.inputs.at(graph().inputs[source.index]).bytes
                                                 : graph().nodes[source.node].constant.bytes);
    if (written != nullptr && written->type == tensor.type) {
        part.computedInputs.push_back(name);
    }
    const auto offset =
        source.isGraphInput() ? whole_.bindingOffsets.find(graph().inputs[source.index]) : whole_.bindingOffsets.end();
    if (offset != whole_.bindingOffsets.end()) {
        part.testCase.bindingOffsets[name] = offset->second;
    }
}

void GraphParts::addOutput(Part& part, const std::string& name, GraphSource value) const {
    part.outputs[name] = value;
    if (isOutput(value) && whole_.bindingOffsets.contains(outputNames_.at(value))) {
        part.testCase.bindingOffsets[name] = whole_.bindingOffsets.at(outputNames_.at(value));
    }
    if (!isCache(value)) {
        return;
    }
    const std::optional<ops::CacheLoad> load = ops::findCacheLoad(graph(), value);
    const bool hasStart = isOutput(value)
                              ? initialValues(whole_, outputNames_.at(value)) != nullptr
                              : load && initialValues(whole_, graph().outputs[load->graphOutput].name) != nullptr;
    if (hasStart) {
        part.testCase.inputs[name] =
            bufferOf(*graph().tensorAt(value), ops::initialValueOf(graph(), value, initialOutputs(whole_, graph())));
    }
}

/// Not the edge's own name, which a runner could not tell from the edge.
std::string GraphParts::newName(GraphSource value, const Part& part) const {
    const std::string& stem = value.isGraphInput() ? graph().inputs[value.index] : graph().nodes[value.node].name;
    for (Index number = value.isGraphInput() ? 1 : value.index;; ++number) {
        std::string name = fmt::format("{}:{}", stem, number);
        if (!names_.contains(name) && !part.outputs.contains(name) && !part.testCase.inputs.contains(name)) {
            return name;
        }
    }
}

Part GraphParts::whole() const {
    Part part{whole_};
    part.testCase.expected.clear();
    part.testCase.tolerance.reset();
    for (const auto& [name, source] : graph().outputs) {
        part.outputs[name] = *source;
    }
    return part;
}

Part GraphParts::exposed() const {
    Part part = whole();
    for (const Index node : operators_) {
        for (const GraphSource value : outputsOf(node)) {
            if (!isOutput(value)) {
                const std::string name = newName(value, part);
                part.testCase.graph->outputs.push_back({name, value});
                addOutput(part, name, value);
            }
        }
    }
    return part;
}

Part GraphParts::loneOperator(Index index, const Values& values) const {
    const GraphNode& node = graph().nodes[index];
    Part part{{.name = whole_.name, .desc = node.desc, .executionFlags = whole_.executionFlags}};
    const std::vector<Slot> inputs = node.slots(FieldKind::Input);
    for (std::size_t slot = 0; slot < inputs.size(); ++slot) {
        if (node.inputs[slot]) {
            addInput(part, inputs[slot].name, *node.inputs[slot], *inputs[slot].tensor, values);
        }
    }
    const std::vector<Slot> outputs = node.slots(FieldKind::Output);
    for (const GraphSource value : outputsOf(index)) {
        addOutput(part, outputs[value.index].name, value);
    }
    return part;
}

Part GraphParts::subgraph(const Nodes& nodes, const Values& values, FunctionRef<bool(GraphSource)> isShown) const {
    Part part{{.name = whole_.name, .graph = Graph(), .executionFlags = whole_.executionFlags}};
    Graph& cut = *part.testCase.graph;
    std::map<Index, Index> placeOf;
    // An input has one type and length, so readers that see a value differently get one each.
    std::map<std::tuple<GraphSource, DataType, Index>, Index> inputOf;
    const auto sourceInCut = [&](GraphSource source, const TensorDesc& tensor) -> GraphSource {
        const bool isConstant = !source.isGraphInput() && !graph().nodes[source.node].desc;
        if (isConstant && placeOf.emplace(source.node, std::ssize(cut.nodes)).second) {
            cut.nodes.push_back(graph().nodes[source.node]);
        }
        if (placeOf.contains(source.node)) {
            return {placeOf.at(source.node), source.index};
        }
        const auto [input, isNew] =
            inputOf.emplace(std::tuple(source, tensor.type, tensor.bufferElements()), std::ssize(cut.inputs));
        if (isNew) {
            const bool keepsName = source.isGraphInput() && !part.testCase.inputs.contains(graph().nameOf(source));
            cut.inputs.push_back(keepsName ? graph().nameOf(source) : newName(source, part));
            addInput(part, cut.inputs.back(), source, tensor, values);
        }
        return {GraphSource::graphInput, input->second};
    };
    for (const Index index : nodes) {
        GraphNode node = graph().nodes[index];
        const std::vector<Slot> slots = node.slots(FieldKind::Input);
        for (std::size_t slot = 0; slot < slots.size(); ++slot) {
            if (node.inputs[slot]) {
                node.inputs[slot] = sourceInCut(*node.inputs[slot], *slots[slot].tensor);
            }
        }
        placeOf[index] = std::ssize(cut.nodes);
        cut.nodes.push_back(std::move(node));
        for (const GraphSource value : outputsOf(index)) {
            if (isShown(value)) {
                const std::string name = isOutput(value) ? outputNames_.at(value) : newName(value, part);
                cut.outputs.push_back({name, GraphSource{placeOf[index], value.index}});
                addOutput(part, name, value);
            }
        }
    }
    return part;
}

Part GraphParts::fusable(const Nodes& nodes, const Values& values) const {
    std::set<GraphSource> read;
    for (const Index node : nodes) {
        for (const std::optional<GraphSource>& source : graph().nodes[node].inputs) {
            if (source) {
                read.insert(*source);
            }
        }
    }
    // A cache gets its earlier rows only as an output.
    return subgraph(nodes, values,
                    [&](GraphSource value) { return !read.contains(value) || isOutput(value) || isCache(value); });
}

void requireValidGraph(const Case& testCase) {
    requireInputs(testCase);
    ops::requireValid(*testCase.graph, inputsOf(testCase));
}

Values referenceValues(const Case& testCase) {
    const Graph& graph = *testCase.graph;
    const std::vector<Bytes> inputs = inputsOf(testCase);
    Values values;
    oracle::onOracleThreads([&] {
        for (auto& [source, bytes] : ops::computeValues(graph, inputs, initialOutputs(testCase, graph))) {
            const TensorDesc& tensor = *graph.tensorAt(source);
            values[source] = {tensor.type, tensor.bufferElements(), std::move(bytes)};
        }
    });
    return values;
}

} // namespace dmlref::conformance
