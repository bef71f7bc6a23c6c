#pragma once

#include "core/graph.h"
#include "ops/operator.h"

#include <DirectML.h>

namespace dmlref::runtime {

using SharedOperator = std::shared_ptr<const ops::Operator>;

/// A valid graph, with the operator that the caller created for each node.
struct CheckedGraph {
    Graph graph;
    /// By node; null for a constant.
    std::vector<SharedOperator> operators;
    /// An operator that was compiled alone, as Graph::of makes it.
    bool isLoneOperator = false;

    static CheckedGraph of(SharedOperator op);

    /// Throws InvalidArgument, which names the node and the edge at fault. `operatorOf` refuses foreign objects.
    static CheckedGraph from(const DML_GRAPH_DESC& desc,
                             FunctionRef<SharedOperator(IDMLOperator*, const std::string& field)> operatorOf);
};

} // namespace dmlref::runtime
