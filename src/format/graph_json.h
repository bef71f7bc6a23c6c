// The value of a case's "graph".
#pragma once

#include "core/graph.h"
#include "format/json.h"

namespace dmlref::format {

/// Resolves names only: a cycle or a missing edge is for CompileGraph to refuse.
/// The constants together may hold `maxConstantBytes`.
Graph readGraph(const Json& object, Index maxConstantBytes);

/// The indent is as for JsonObject::text.
std::string graphJson(const Graph& graph, int indent = -1);

} // namespace dmlref::format
