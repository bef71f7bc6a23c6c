#include "runtime/attention_cache.h"

namespace dmlref::runtime {
namespace {

/// Null when the cast's input has no place of its own for each element, or the types allow no way back.
SharedOperator reverseOf(OperatorDesc cast) {
    std::swap(cast["InputTensor"], cast["OutputTensor"]);
    try {
        return std::make_shared<const ops::Operator>(std::move(cast));
    } catch (const InvalidArgument&) {
        return nullptr;
    }
}

} // namespace

bool isReadToo(const ops::Operator& op, const Slot& output) {
    return op.desc().type() == OperatorType::MultiheadAttention1 && output.name.starts_with("OutputPresent") &&
           !op.desc()["PastSequenceLengthsTensor"].tensors.empty();
}

std::optional<CacheLoad> findCacheLoad(const Graph& graph, std::size_t node, std::size_t output) {
    const ops::Operator& op = *graph.nodes[node].op;
    if (!isReadToo(op, op.outputs()[output])) {
        return std::nullopt;
    }
    for (std::size_t graphOutput = 0; graphOutput < graph.outputs.size(); ++graphOutput) {
        const Source& source = graph.outputs[graphOutput];
        if (source.kind != Source::Kind::Node || graph.nodes[source.index].op->desc().type() != OperatorType::Cast) {
            continue;
        }
        const Node& cast = graph.nodes[source.index];
        const Source& from = cast.inputs[0];
        if (from.kind == Source::Kind::Node && from.index == node && from.output == output) {
            if (SharedOperator reverse = reverseOf(cast.op->desc())) {
                return CacheLoad{graphOutput, std::move(reverse)};
            }
        }
    }
    return std::nullopt;
}

} // namespace dmlref::runtime
