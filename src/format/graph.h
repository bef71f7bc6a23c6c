// The graph that a case can hold in place of one operator.
#pragma once

#include "format/buffer.h"

#include <optional>

namespace dmlref::format {

/// Where an edge starts.
struct GraphSource {
    static constexpr Index graphInput = -1;

    /// Index into Graph::nodes, or graphInput.
    Index node = graphInput;
    /// The node's output slot, or the index into Graph::inputs.
    Index index = 0;
};

struct GraphNode {
    std::string name;
    /// Without one, the node is a constant.
    std::optional<OperatorDesc> desc;
    /// One per input slot of the desc; none where no edge ends.
    std::vector<std::optional<GraphSource>> inputs;
    Buffer constant;
};

struct GraphOutput {
    std::string name;
    GraphSource source;
};

/// An input has the tensor desc of its first consumer, and an output that of its source.
struct Graph {
    std::vector<std::string> inputs;
    std::vector<GraphNode> nodes;
    std::vector<GraphOutput> outputs;
};

/// The graph's inputs (FieldKind::Input) or outputs, in binding order. An input that feeds nothing has no tensor.
std::vector<Slot> slotsOf(const Graph& graph, FieldKind direction);

} // namespace dmlref::format
