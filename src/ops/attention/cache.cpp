#include "ops/attention/cache.h"

namespace dmlref::ops {
namespace {

/// Null when the cast's input has no place of its own for each element, or the types allow no way back.
std::shared_ptr<const Operator> reverseOf(OperatorDesc cast) {
    std::swap(cast["InputTensor"], cast["OutputTensor"]);
    try {
        return std::make_shared<const Operator>(std::move(cast));
    } catch (const InvalidArgument&) {
        return nullptr;
    }
}

} // namespace

bool isReadToo(const OperatorDesc& desc, const Slot& output) {
    return desc.type() == OperatorType::MultiheadAttention1 && output.name.starts_with("OutputPresent") &&
           !desc["PastSequenceLengthsTensor"].tensors.empty();
}

std::optional<CacheLoad> findCacheLoad(const Graph& graph, GraphSource cache) {
    const GraphNode& node = graph.nodes[cache.node];
    if (!isReadToo(*node.desc, node.slots(FieldKind::Output)[cache.index])) {
        return std::nullopt;
    }
    for (std::size_t graphOutput = 0; graphOutput < graph.outputs.size(); ++graphOutput) {
        const std::optional<GraphSource>& source = graph.outputs[graphOutput].source;
        if (!source || graph.tensorAt(*source) == nullptr) {
            continue;
        }
        const GraphNode& cast = graph.nodes[source->node];
        if (cast.desc->type() == OperatorType::Cast && cast.inputs[0] == cache) {
            if (std::shared_ptr<const Operator> reverse = reverseOf(*cast.desc)) {
                return CacheLoad{graphOutput, std::move(reverse)};
            }
        }
    }
    return std::nullopt;
}

} // namespace dmlref::ops
