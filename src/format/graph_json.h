// The value of a case's "graph".
#pragma once

#include "core/graph.h"
#include "format/json.h"

#include <map>

namespace dmlref::format {

/// Resolves names only: a cycle or a missing edge is for CompileGraph to refuse.
/// The constants together may hold `maxConstantBytes`.
Graph readGraph(const Json& object, Index maxConstantBytes);

/// The outputs of operators by the names that an edge may give them, but for names that the graph's outputs have.
std::map<std::string, GraphSource> intermediatesOf(const Graph& graph);

/// The indent is as for JsonObject::text.
std::string graphJson(const Graph& graph, int indent = -1);

} // namespace dmlref::format
