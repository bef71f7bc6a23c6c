// What was found out about the nodes of a graph.
#pragma once

#include "core/dims.h"

#include <optional>
#include <vector>

namespace dmlref::conformance {

/// One operator of a graph.
struct NodeError {
    std::string name;
    std::string operatorName;
    /// Its distance from the reference's value, as a share of that value, both as root mean squares.
    double error = 0;
    /// Its own error as a share of its own limit, if it was judged.
    std::optional<double> errorOverBound;
    bool isFirstFailing = false;
};

struct Localization {
    enum class Method {
        /// On the inputs that the backend computed within the graph.
        InGraph,
        /// Each as a case of its own, on the reference's inputs.
        Alone,
    };

    Method method = Method::InGraph;
    Index nodes = 0;
    Index passingNodes = 0;
    /// The first node whose output is wrong.
    std::optional<std::string> firstFailingNode;
    /// Where that node is not at fault alone: the nodes that fail together, in order of execution.
    std::vector<std::string> failingSubgraph;
    /// In order of execution. Only of a graph that does not pass.
    std::vector<NodeError> trace;
};

/// As in the JSON report.
const char* nameOf(Localization::Method method);

/// Where an error lies between the least that a chart shows and the most, from 0 to 1.
double chartHeightOf(double error);

/// Lines of plain text: a table of the nodes at which the error grows most.
std::string traceText(const Localization& localization);

} // namespace dmlref::conformance
