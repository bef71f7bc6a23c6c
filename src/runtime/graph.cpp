#include "runtime/graph.h"

#include "ops/reading.h"
#include "runtime/raw_value.h"

#include <algorithm>
#include <optional>

namespace dmlref::runtime {
namespace {

using ops::byOurReading;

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

    CheckedGraph read(const DML_GRAPH_DESC& desc, OperatorOf operatorOf) {
        byOurReading([&] {
            require(desc.InputCount <= maxPorts, "InputCount", desc.InputCount, "it must be at most {}", maxPorts);
            require(desc.OutputCount <= maxPorts, "OutputCount", desc.OutputCount, "it must be at most {}", maxPorts);
            require(desc.NodeCount != 0, "NodeCount", 0, "a graph needs a node");
        });
        graph_.inputs.resize(desc.InputCount);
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
        requireNoCycle();
        // Single outputs may lack an edge: ONNX Runtime counts the optional outputs that a model leaves out.
        require(desc.OutputEdgeCount != 0, "OutputEdgeCount", 0, "a graph needs an output that has an edge");
        return {std::move(graph_), std::move(operators_)};
    }

private:
    struct Use {
        Index node;
        Index slot;
    };

    void addNode(const DML_GRAPH_NODE_DESC& desc, OperatorOf operatorOf) {
        const Index index = std::ssize(graph_.nodes);
        const std::string position = fmt::format("Nodes[{}]", index);
        const std::uint32_t type = rawValue(desc.Type);
        GraphNode& node = graph_.nodes.emplace_back();
        SharedOperator& op = operators_.emplace_back();
        if (type == DML_GRAPH_NODE_TYPE_OPERATOR) {
            const auto& fields = descOf<DML_OPERATOR_GRAPH_NODE_DESC>(desc, position);
            node.name = fields.Name != nullptr ? fields.Name : "";
            op = operatorOf(fields.Operator, "Operator of " + graph_.labelOf(index));
            node.desc = op->desc();
            node.inputs.resize(op->inputs().size());
        } else if (type == DML_GRAPH_NODE_TYPE_CONSTANT) {
            const auto& fields = descOf<DML_CONSTANT_DATA_GRAPH_NODE_DESC>(desc, position);
            node.name = fields.Name != nullptr ? fields.Name : "";
            const std::string label = graph_.labelOf(index);
            require(fields.Data != nullptr, "Data of " + label, "null", "it must point to the constant");
            byOurReading(
                [&] { require(fields.DataSize != 0, "DataSize of " + label, 0, "a constant cannot be empty"); });
            node.constant = {DataType::Uint8, static_cast<Index>(fields.DataSize),
                             std::vector<std::byte>(fields.DataSize)};
            std::copy_n(static_cast<const std::byte*>(fields.Data), fields.DataSize, node.constant.bytes.data());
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
        require(edge.GraphInputIndex < graph_.inputs.size(), "GraphInputIndex", edge.GraphInputIndex,
                "it must be below InputCount, which is {}", graph_.inputs.size());
        const Use use{edge.ToNodeIndex, edge.ToNodeInputIndex};
        const bool isOwned = connect({GraphSource::graphInput, edge.GraphInputIndex}, use, label).ownedByDml();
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
        const GraphSource source = nodeOutput(edge.FromNodeIndex, edge.FromNodeOutputIndex);
        const Use use{edge.ToNodeIndex, edge.ToNodeInputIndex};
        const TensorDesc& to = connect(source, use, label);
        const Index from = source.node;
        if (to.ownedByDml()) {
            refuse(describe(use), "OWNED_BY_DML", "only a graph input can feed it, not {}", graph_.describe(from));
        }
        if (operators_[from] == nullptr) {
            // ONNX Runtime leaves out the padding to a multiple of 4 bytes.
            const auto needed = static_cast<std::size_t>(bytesOf(to.type, to.bufferElements()));
            if (const std::size_t size = graph_.nodes[from].constant.bytes.size(); size < needed) {
                byOurReading([&] {
                    refuse("DataSize of " + graph_.describe(from), size, "{} needs {} bytes", describe(use), needed);
                });
            }
        } else if (const Slot& output = operators_[from]->outputs()[source.index];
                   output.tensor->totalBytes != to.totalBytes) {
            refuse("TotalTensorSizeInBytes of " + describe(use), to.totalBytes,
                   "it must equal that of {} of {}, which is {}", output.name, graph_.describe(from),
                   output.tensor->totalBytes);
        }
    }

    void addEdge(const DML_OUTPUT_GRAPH_EDGE_DESC& edge, const std::string& label) {
        const GraphSource source = nodeOutput(edge.FromNodeIndex, edge.FromNodeOutputIndex);
        const Index from = source.node;
        byOurReading([&] {
            require(operators_[from] != nullptr, "FromNodeIndex", edge.FromNodeIndex,
                    "{} can feed only intermediate edges", graph_.describe(from));
        });
        require(edge.GraphOutputIndex < graph_.outputs.size(), "GraphOutputIndex", edge.GraphOutputIndex,
                "it must be below OutputCount, which is {}", graph_.outputs.size());
        std::string& earlier = outputEdges_[edge.GraphOutputIndex];
        byOurReading([&] {
            require(earlier.empty(), "GraphOutputIndex", edge.GraphOutputIndex, "{} feeds that output already",
                    earlier);
        });
        earlier = label;
        graph_.outputs[edge.GraphOutputIndex].source = source;
    }

    /// Null for a constant.
    const ops::Operator* operatorAt(const char* field, Index node) const {
        require(node < std::ssize(operators_), field, node, "it must be below NodeCount, which is {}",
                operators_.size());
        return operators_[node].get();
    }

    void requireSlot(const char* field, Index index, std::span<const Slot> slots, Index node) const {
        if (index >= std::ssize(slots)) {
            refuse(field, index, "it must be below {} for {}", slots.size(), graph_.describe(node));
        }
        if (slots[index].tensor == nullptr) {
            byOurReading([&] {
                refuse(field, index, "{} of {} is null, so it takes no edge", slots[index].name, graph_.describe(node));
            });
        }
    }

    GraphSource nodeOutput(Index node, Index output) const {
        if (const ops::Operator* op = operatorAt("FromNodeIndex", node)) {
            requireSlot("FromNodeOutputIndex", output, op->outputs(), node);
        } else {
            require(output == 0, "FromNodeOutputIndex", output, "{} has only output 0", graph_.describe(node));
        }
        return {node, output};
    }

    const TensorDesc& connect(const GraphSource& source, const Use& use, const std::string& label) {
        const ops::Operator* op = operatorAt("ToNodeIndex", use.node);
        requireSlot("ToNodeInputIndex", use.slot, op == nullptr ? std::span<const Slot>() : op->inputs(), use.node);
        std::string& earlier = inputEdges_[use.node][use.slot];
        if (!earlier.empty()) {
            byOurReading([&] { refuse("ToNodeInputIndex", use.slot, "{} feeds {} already", earlier, describe(use)); });
        }
        earlier = label;
        graph_.nodes[use.node].inputs[use.slot] = source;
        return *slotOf(use).tensor;
    }

    void requireConnectedInputs() const {
        for (Index node = 0; node < std::ssize(graph_.nodes); ++node) {
            for (Index slot = 0; slot < std::ssize(inputEdges_[node]); ++slot) {
                if (slotOf({node, slot}).tensor != nullptr && inputEdges_[node][slot].empty()) {
                    refuse(describe({node, slot}), "unconnected", "an edge must lead to input {} of that node", slot);
                }
            }
        }
    }

    void requireNoCycle() const {
        try {
            executionOrder(graph_);
        } catch (const GraphCycle& cycle) {
            throw InvalidArgument(fmt::format("{}: {}", inputEdges_[cycle.node][cycle.slot], cycle.what()));
        }
    }

    const Slot& slotOf(const Use& use) const { return operators_[use.node]->inputs()[use.slot]; }

    std::string describe(const Use& use) const {
        return fmt::format("{} of {}", slotOf(use).name, graph_.describe(use.node));
    }

    Graph graph_;
    std::vector<SharedOperator> operators_;
    /// The labels of the edges that end at each node's inputs and at the graph's outputs; empty where none does.
    std::vector<std::vector<std::string>> inputEdges_;
    std::vector<std::string> outputEdges_;
    /// By graph input.
    std::vector<std::optional<Use>> firstUses_;
};

} // namespace

CheckedGraph CheckedGraph::of(SharedOperator op) {
    Graph graph = Graph::of(op->desc());
    return {std::move(graph), {std::move(op)}, true};
}

CheckedGraph CheckedGraph::from(const DML_GRAPH_DESC& desc, GraphReader::OperatorOf operatorOf) {
    return GraphReader().read(desc, operatorOf);
}

} // namespace dmlref::runtime
