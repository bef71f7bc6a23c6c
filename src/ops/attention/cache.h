// The key and value caches of MULTIHEAD_ATTENTION1 are the only outputs that an operator also reads.
#pragma once

#include "core/graph.h"
#include "ops/operator.h"

#include <optional>

namespace dmlref::ops {

bool isReadToo(const OperatorDesc& desc, const Slot& output);

/// Converts a graph output back into the cache that a CAST makes it from.
struct CacheLoad {
    std::size_t graphOutput;
    std::shared_ptr<const Operator> cast;
};

/// ONNX Runtime computes float16 attention in float32, between casts that DirectML removes. The earlier keys and values
/// are then in the output of the cast. Gives nothing for any other output of a node.
std::optional<CacheLoad> findCacheLoad(const Graph& graph, GraphSource cache);

} // namespace dmlref::ops
