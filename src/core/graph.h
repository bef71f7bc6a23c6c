// A graph of operators, as an owned value. Like a desc it can be invalid, so that it can be stored, sent and refused.
#pragma once

#include "core/desc.h"

#include <optional>

namespace dmlref {

/// Where an edge starts.
struct GraphSource {
    static constexpr Index graphInput = -1;

    /// Index into Graph::nodes, or graphInput.
    Index node = graphInput;
    /// The node's output slot, or the index into Graph::inputs.
    Index index = 0;

    bool isGraphInput() const { return node == graphInput; }
    auto operator<=>(const GraphSource&) const = default; // NOLINT(modernize-use-nullptr): on the generated code
};

/// Consumers read the bytes by their own descs. The type and count only say how a file shows them.
struct GraphConstant {
    DataType type = DataType::Unknown;
    Index count = 0;
    std::vector<std::byte> bytes;
};

struct GraphNode {
    /// Unique in a file. The API allows any name, and none.
    std::string name;
    /// Without one, the node is a constant.
    std::optional<OperatorDesc> desc;
    /// One per input slot of the desc; none where no edge ends.
    std::vector<std::optional<GraphSource>> inputs;
    GraphConstant constant;

    /// In binding order; a constant has none. They point into the desc.
    std::vector<Slot> slots(FieldKind direction) const {
        return desc ? slotsOf(*desc, direction) : std::vector<Slot>();
    }
};

struct GraphOutput {
    std::string name;
    /// Only the API allows an output without an edge.
    std::optional<GraphSource> source;
};

/// An input has the tensor desc of its first consumer, and an output that of its source.
struct Graph {
    std::vector<std::string> inputs;
    std::vector<GraphNode> nodes;
    std::vector<GraphOutput> outputs;

    /// One node. Its tensors, the absent ones too, are the graph's inputs and outputs, named like its slots.
    static Graph of(OperatorDesc desc, std::string nodeName = {});

    /// What an operator writes there. Null for a graph input, a constant and an absent tensor.
    const TensorDesc* tensorAt(GraphSource source) const;
    /// As a file names it: "x", "weights", "conv1.OutputTensor".
    std::string nameOf(GraphSource source) const;
    /// `node 3 "conv1"`
    std::string labelOf(Index node) const;
    /// `node 3 "conv1" (CONVOLUTION)`
    std::string describe(Index node) const;
};

/// The graph's inputs (FieldKind::Input) or outputs, in binding order. An input that feeds nothing has no tensor.
std::vector<Slot> slotsOf(const Graph& graph, FieldKind direction);

/// The edge that ends at this input of this node closes a cycle.
class GraphCycle : public InvalidArgument {
public:
    GraphCycle(const Graph& graph, Index node, Index slot);

    Index node;
    Index slot;
};

/// Every node, constants too, after those that feed it, and otherwise in the order of Graph::nodes. Throws GraphCycle.
std::vector<Index> executionOrder(const Graph& graph);

} // namespace dmlref
