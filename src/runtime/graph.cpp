#include "runtime/graph.h"

#include "runtime/raw_value.h"

#include <algorithm>
#include <optional>
#include <queue>

namespace dmlref::runtime {
namespace {

/// No array of the caller's backs InputCount or OutputCount, so a wild one must not be used as a length.
constexpr UINT maxPorts = 1 << 20;

std::string labelOf(std::string position, const char* name) {
    return name == nullptr || *name == '\0' ? position : fmt::format("{} \"{}\"", position, name);
}

/// The struct that an element of Nodes or of an edge list points to.
template <typename Desc, typename Element>
const Desc& descOf(const Element& element, const std::string& position) {
    require(element.Desc != nullptr, position + ".Desc", "null", "it must point to the struct that Type names");
    return *static_cast<const Desc*>(element.Desc);
}

template <typename Element>
std::span<const Element> arrayOf(const char* field, const Element* elements, UINT count) {
    require(elements != nullptr || count == 0, field, "null", "its count is {}", count);
    return {elements, count};
}

class GraphReader {
public:
    using OperatorOf = FunctionRef<SharedOperator(IDMLOperator*, const std::string&)>;

    Graph read(const DML_GRAPH_DESC& desc, OperatorOf operatorOf) {
        require(desc.InputCount <= maxPorts, "InputCount", desc.InputCount, "it must be at most {}", maxPorts);
        require(desc.OutputCount <= maxPorts, "OutputCount", desc.OutputCount, "it must be at most {}", maxPorts);
        require(desc.NodeCount != 0, "NodeCount", 0, "a graph needs a node");
        graph_.inputCount = desc.InputCount;
        graph_.outputs.resize(desc.OutputCount);
        firstUses_.resize(desc.InputCount);
        outputEdges_.resize(desc.OutputCount);
        for (const DML_GRAPH_NODE_DESC& node : arrayOf("Nodes", desc.Nodes, desc.NodeCount)) {
            addNode(node, operatorOf);
        }
        addEdges<DML_INPUT_GRAPH_EDGE_DESC>("InputEdges", desc.InputEdges, desc.InputEdgeCount,
                                            DML_GRAPH_EDGE_TYPE_INPUT, "INPUT");
        addEdges<DML_INTERMEDIATE_GRAPH_EDGE_DESC>("IntermediateEdges", desc.IntermediateEdges,
                                                   desc.IntermediateEdgeCount, DML_GRAPH_EDGE_TYPE_INTERMEDIATE,
                                                   "INTERMEDIATE");
        addEdges<DML_OUTPUT_GRAPH_EDGE_DESC>("OutputEdges", desc.OutputEdges, desc.OutputEdgeCount,
                                             DML_GRAPH_EDGE_TYPE_OUTPUT, "OUTPUT");
        requireConnectedInputs();
        sort();
        // Single outputs may lack an edge: ONNX Runtime counts the optional outputs that a model leaves out.
        require(desc.OutputEdgeCount != 0, "OutputEdgeCount", 0, "a graph needs an output that has an edge");
        return std::move(graph_);
    }

private:
    struct Use {
        std::size_t node;
        std::size_t slot;
    };

    void addNode(const DML_GRAPH_NODE_DESC& desc, OperatorOf operatorOf) {
        const std::string position = fmt::format("Nodes[{}]", graph_.nodes.size());
        const std::string number = fmt::format("node {}", graph_.nodes.size());
        const std::uint32_t type = rawValue(desc.Type);
        Node& node = graph_.nodes.emplace_back();
        if (type == DML_GRAPH_NODE_TYPE_OPERATOR) {
            const auto& fields = descOf<DML_OPERATOR_GRAPH_NODE_DESC>(desc, position);
            node.label = labelOf(number, fields.Name);
            node.op = operatorOf(fields.Operator, "Operator of " + node.label);
            node.inputs.resize(node.op->inputs().size());
        } else if (type == DML_GRAPH_NODE_TYPE_CONSTANT) {
            const auto& fields = descOf<DML_CONSTANT_DATA_GRAPH_NODE_DESC>(desc, position);
            node.label = labelOf(number, fields.Name);
            require(fields.Data != nullptr, "Data of " + node.label, "null", "it must point to the constant");
            require(fields.DataSize != 0, "DataSize of " + node.label, 0, "a constant cannot be empty");
            const auto* bytes = static_cast<const std::byte*>(fields.Data);
            node.constant.resize(fields.DataSize);
            std::copy_n(bytes, fields.DataSize, node.constant.data());
        } else {
            refuse(position + ".Type", type, "it must be DML_GRAPH_NODE_TYPE_OPERATOR or DML_GRAPH_NODE_TYPE_CONSTANT");
        }
        inputEdges_.emplace_back(node.inputs.size());
    }

    template <typename Edge>
    void addEdges(const char* field, const DML_GRAPH_EDGE_DESC* edges, UINT count, std::uint32_t type,
                  const char* typeName) {
        std::size_t index = 0;
        for (const DML_GRAPH_EDGE_DESC& element : arrayOf(field, edges, count)) {
            const std::string position = fmt::format("{}[{}]", field, index++);
            require(rawValue(element.Type) == type, position + ".Type", rawValue(element.Type),
                    "in this list it must be DML_GRAPH_EDGE_TYPE_{}", typeName);
            const Edge& edge = descOf<Edge>(element, position);
            const std::string label = labelOf(position, edge.Name);
            try {
                addEdge(edge, label);
            } catch (const InvalidArgument& refusal) {
                throw InvalidArgument(fmt::format("{}: {}", label, refusal.what()));
            }
        }
    }

    void addEdge(const DML_INPUT_GRAPH_EDGE_DESC& edge, const std::string& label) {
        require(edge.GraphInputIndex < graph_.inputCount, "GraphInputIndex", edge.GraphInputIndex,
                "it must be below InputCount, which is {}", graph_.inputCount);
        const Use use{edge.ToNodeIndex, edge.ToNodeInputIndex};
        const bool isOwned = connect({Source::Kind::GraphInput, edge.GraphInputIndex}, use, label).ownedByDml();
        std::optional<Use>& first = firstUses_[edge.GraphInputIndex];
        if (!first) {
            first = use;
        } else if (slotOf(*first).tensor->ownedByDml() != isOwned) {
            refuse(describe(use), isOwned ? "OWNED_BY_DML" : "not OWNED_BY_DML",
                   "graph input {} also feeds {}, and cannot be both owned and not", edge.GraphInputIndex,
                   describe(*first));
        }
    }

    void addEdge(const DML_INTERMEDIATE_GRAPH_EDGE_DESC& edge, const std::string& label) {
        const Source source = nodeOutput(edge.FromNodeIndex, edge.FromNodeOutputIndex);
        const Use use{edge.ToNodeIndex, edge.ToNodeInputIndex};
        const TensorDesc& to = connect(source, use, label);
        const Node& from = graph_.nodes[source.index];
        if (to.ownedByDml()) {
            refuse(describe(use), "OWNED_BY_DML", "only a graph input can feed it, not {}", describe(from));
        }
        if (from.op == nullptr) {
            // ONNX Runtime leaves out the padding to a multiple of 4 bytes.
            const auto needed = static_cast<std::size_t>(bytesOf(to.type, to.bufferElements()));
            if (from.constant.size() < needed) {
                refuse("DataSize of " + describe(from), from.constant.size(), "{} needs {} bytes", describe(use),
                       needed);
            }
        } else if (const Slot& output = from.op->outputs()[source.output]; output.tensor->totalBytes != to.totalBytes) {
            refuse("TotalTensorSizeInBytes of " + describe(use), to.totalBytes,
                   "it must equal that of {} of {}, which is {}", output.name, describe(from),
                   output.tensor->totalBytes);
        }
    }

    void addEdge(const DML_OUTPUT_GRAPH_EDGE_DESC& edge, const std::string& label) {
        const Source source = nodeOutput(edge.FromNodeIndex, edge.FromNodeOutputIndex);
        const Node& from = graph_.nodes[source.index];
        require(from.op != nullptr, "FromNodeIndex", edge.FromNodeIndex, "{} can feed only intermediate edges",
                describe(from));
        require(edge.GraphOutputIndex < graph_.outputs.size(), "GraphOutputIndex", edge.GraphOutputIndex,
                "it must be below OutputCount, which is {}", graph_.outputs.size());
        std::string& earlier = outputEdges_[edge.GraphOutputIndex];
        require(earlier.empty(), "GraphOutputIndex", edge.GraphOutputIndex, "{} feeds that output already", earlier);
        earlier = label;
        graph_.outputs[edge.GraphOutputIndex] = source;
    }

    const Node& nodeAt(const char* field, std::size_t index) const {
        require(index < graph_.nodes.size(), field, index, "it must be below NodeCount, which is {}",
                graph_.nodes.size());
        return graph_.nodes[index];
    }

    static void requireSlot(const char* field, std::size_t index, std::span<const Slot> slots, const Node& node) {
        if (index >= slots.size()) {
            refuse(field, index, "it must be below {} for {}", slots.size(), describe(node));
        }
        if (slots[index].tensor == nullptr) {
            refuse(field, index, "{} of {} is null, so it takes no edge", slots[index].name, describe(node));
        }
    }

    Source nodeOutput(std::size_t nodeIndex, std::size_t output) const {
        const Node& node = nodeAt("FromNodeIndex", nodeIndex);
        if (node.op != nullptr) {
            requireSlot("FromNodeOutputIndex", output, node.op->outputs(), node);
        } else {
            require(output == 0, "FromNodeOutputIndex", output, "{} has only output 0", describe(node));
        }
        return {Source::Kind::Node, nodeIndex, output};
    }

    const TensorDesc& connect(const Source& source, const Use& use, const std::string& label) {
        const Node& node = nodeAt("ToNodeIndex", use.node);
        requireSlot("ToNodeInputIndex", use.slot, node.op == nullptr ? std::span<const Slot>() : node.op->inputs(),
                    node);
        std::string& earlier = inputEdges_[use.node][use.slot];
        if (!earlier.empty()) {
            refuse("ToNodeInputIndex", use.slot, "{} feeds {} already", earlier, describe(use));
        }
        earlier = label;
        graph_.nodes[use.node].inputs[use.slot] = source;
        return *slotOf(use).tensor;
    }

    void requireConnectedInputs() const {
        for (std::size_t node = 0; node < graph_.nodes.size(); ++node) {
            for (std::size_t slot = 0; slot < inputEdges_[node].size(); ++slot) {
                if (slotOf({node, slot}).tensor != nullptr && inputEdges_[node][slot].empty()) {
                    refuse(describe({node, slot}), "unconnected", "an edge must lead to input {} of that node", slot);
                }
            }
        }
    }

    void sort() {
        const std::size_t count = graph_.nodes.size();
        std::vector<std::vector<std::size_t>> consumers(count);
        std::vector<std::size_t> waitingFor(count);
        std::priority_queue<std::size_t, std::vector<std::size_t>, std::greater<>> ready;
        for (std::size_t node = 0; node < count; ++node) {
            for (const Source& source : graph_.nodes[node].inputs) {
                if (source.kind == Source::Kind::Node) {
                    consumers[source.index].push_back(node);
                    ++waitingFor[node];
                }
            }
            if (waitingFor[node] == 0) {
                ready.push(node);
            }
        }
        while (!ready.empty()) {
            graph_.order.push_back(ready.top());
            ready.pop();
            for (const std::size_t consumer : consumers[graph_.order.back()]) {
                if (--waitingFor[consumer] == 0) {
                    ready.push(consumer);
                }
            }
        }
        if (graph_.order.size() != count) {
            refuseCycle(waitingFor);
        }
    }

    /// Each node that still waits is fed by another that does, so walking upstream must come round.
    [[noreturn]] void refuseCycle(const std::vector<std::size_t>& waitingFor) const {
        const auto waits = [&](const Source& source) {
            return source.kind == Source::Kind::Node && waitingFor[source.index] != 0;
        };
        std::vector<bool> seen(waitingFor.size());
        std::size_t node = std::max_element(waitingFor.begin(), waitingFor.end()) - waitingFor.begin();
        for (;;) {
            seen[node] = true;
            const std::vector<Source>& inputs = graph_.nodes[node].inputs;
            const std::size_t slot = std::find_if(inputs.begin(), inputs.end(), waits) - inputs.begin();
            if (seen[inputs[slot].index]) {
                refuse(inputEdges_[node][slot], "part of a cycle", "it leads from {} to {}, on which that node depends",
                       describe(graph_.nodes[inputs[slot].index]), describe(graph_.nodes[node]));
            }
            node = inputs[slot].index;
        }
    }

    const Slot& slotOf(const Use& use) const { return graph_.nodes[use.node].op->inputs()[use.slot]; }

    static std::string describe(const Node& node) {
        return fmt::format("{} ({})", node.label, node.op == nullptr ? "a constant" : node.op->desc().schema->name);
    }

    std::string describe(const Use& use) const {
        return fmt::format("{} of {}", slotOf(use).name, describe(graph_.nodes[use.node]));
    }

    Graph graph_;
    /// The labels of the edges that end at each node's inputs and at the graph's outputs; empty where none does.
    std::vector<std::vector<std::string>> inputEdges_;
    std::vector<std::string> outputEdges_;
    /// By graph input.
    std::vector<std::optional<Use>> firstUses_;
};

} // namespace

Graph Graph::of(SharedOperator op) {
    const auto sourcesOf = [](std::span<const Slot> slots, Source::Kind kind) {
        std::vector<Source> sources(slots.size());
        for (std::size_t slot = 0; slot < slots.size(); ++slot) {
            if (slots[slot].tensor != nullptr) {
                sources[slot] = kind == Source::Kind::Node ? Source{kind, 0, slot} : Source{kind, slot};
            }
        }
        return sources;
    };
    return {.inputCount = op->inputs().size(),
            .nodes = {Node{.op = op, .inputs = sourcesOf(op->inputs(), Source::Kind::GraphInput)}},
            .outputs = sourcesOf(op->outputs(), Source::Kind::Node),
            .order = {0}};
}

Graph Graph::from(const DML_GRAPH_DESC& desc, GraphReader::OperatorOf operatorOf) {
    return GraphReader().read(desc, operatorOf);
}

} // namespace dmlref::runtime
