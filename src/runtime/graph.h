// A valid graph of operators, as an owned value.
#pragma once

#include "ops/operator.h"

#include <DirectML.h>

namespace dmlref::runtime {

using SharedOperator = std::shared_ptr<const ops::Operator>;

/// Where the bytes of a node's input or of a graph's output come from.
struct Source {
    enum class Kind { None, GraphInput, Node };
    Kind kind = Kind::None;
    /// Of the graph input, or of the node.
    std::size_t index = 0;
    /// Which of the node's outputs.
    std::size_t output = 0;
};

struct Node {
    /// Null for a constant.
    SharedOperator op;
    std::vector<std::byte> constant;
    /// `node 3 "conv1"`. Empty for an operator that was compiled alone.
    std::string label;
    /// By input slot.
    std::vector<Source> inputs;
};

struct Graph {
    std::size_t inputCount = 0;
    std::vector<Node> nodes;
    std::vector<Source> outputs;
    /// Every node after those that feed it, and otherwise in the caller's order.
    std::vector<std::size_t> order;

    /// One node, whose slots are the graph's inputs and outputs.
    static Graph of(SharedOperator op);

    /// Throws InvalidArgument, which names the node and the edge at fault. `operatorOf` refuses foreign objects.
    static Graph from(const DML_GRAPH_DESC& desc,
                      FunctionRef<SharedOperator(IDMLOperator*, const std::string& field)> operatorOf);
};

} // namespace dmlref::runtime
