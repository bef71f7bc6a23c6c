// Cuts cases out of a graph case.
#pragma once

#include "core/function_ref.h"
#include "format/case.h"

#include <set>

namespace dmlref::conformance {

/// Outputs of operators, each in the buffer that its node wrote.
using Values = std::map<GraphSource, format::Buffer>;

/// Indices into Graph::nodes, of operators only, in order of execution.
using Nodes = std::vector<Index>;

/// Some nodes of a graph as a case of their own. It keeps the name of the whole, and the names of the nodes.
struct Part {
    format::Case testCase;
    /// By the name of each output, where it is in the whole graph.
    std::map<std::string, GraphSource> outputs;
    /// The inputs that other nodes computed, in the type in which this part reads them.
    std::vector<std::string> computedInputs;

    format::Result resultFrom(const Values& values) const;
    /// Nothing unless the result has every output.
    std::optional<Values> valuesIn(format::Result result) const;
};

class GraphParts {
public:
    /// The case must have a graph and its inputs, and outlive this. Throws GraphCycle.
    explicit GraphParts(const format::Case& whole);

    const Graph& graph() const { return *whole_.graph; }
    const Nodes& operators() const { return operators_; }
    std::vector<GraphSource> outputsOf(Index node) const;
    bool isRead(GraphSource value) const { return readers_.contains(value); }
    bool isCache(GraphSource value) const;
    /// In all tensors that the nodes read and write.
    Index elementsOf(const Nodes& nodes) const;
    /// The node, and the operators that lead to it through edges that are `isHidden`. Empty if there are too many.
    Nodes coneOf(Index node, FunctionRef<bool(GraphSource)> isHidden, Index mostNodes) const;
    /// The node, and the operators that feed it.
    Nodes withProducers(Index node) const;

    /// The case itself, with its own outputs; and with every output of every operator.
    Part whole() const;
    Part exposed() const;
    /// These three take what other nodes computed from `values`.
    Part loneOperator(Index node, const Values& values) const;
    Part subgraph(const Nodes& nodes, const Values& values, FunctionRef<bool(GraphSource)> isShown) const;
    /// Shows no more than the whole graph does, and what none of the nodes reads, so that a backend can fuse them.
    Part fusable(const Nodes& nodes, const Values& values) const;

private:
    Nodes sorted(Nodes nodes) const;
    bool isOutput(GraphSource value) const { return outputNames_.contains(value); }
    void addInput(Part& part, const std::string& name, GraphSource source, const TensorDesc& tensor,
                  const Values& values) const;
    void addOutput(Part& part, const std::string& name, GraphSource value) const;
    std::string newName(GraphSource value, const Part& part) const;

    const format::Case& whole_;
    Nodes operators_;
    /// By node, its place in operators_.
    std::vector<Index> positions_;
    std::map<GraphSource, Nodes> readers_;
    std::map<GraphSource, std::string> outputNames_;
    /// Of the graph's inputs, nodes and outputs.
    std::set<std::string> names_;
};

/// Throws InvalidArgument or FormatError unless the reference can run the case.
void requireValidGraph(const format::Case& testCase);

/// Every value of a case with a graph, as the reference computes it.
Values referenceValues(const format::Case& testCase);

} // namespace dmlref::conformance
