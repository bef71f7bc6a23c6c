#include "runtime/footprint.h"

#include <algorithm>

namespace dmlref::runtime {
namespace {

/// Whether the operator is made to take a part of that input, so that a program need not have filled the rest.
bool picksFrom(OperatorType type, std::size_t slot) {
    using enum OperatorType;
    switch (type) {
    case Slice:
    case Slice1:
    case Gather:
    case GatherElements:
    case GatherNd:
    case GatherNd1:
    case ScatterElements:
    case ScatterNd:
    case DiagonalMatrix1:
    case RoiPooling:
    case RoiAlign:
    case RoiAlign1:
    case Rnn:
    case Lstm:
    case Gru:
        return slot == 0;
    case ElementWiseIf:
        return slot != 0;
    case MultiheadAttention:
    case MultiheadAttention1:
        return true;
    default:
        return false;
    }
}

bool isConstantForEqualOperands(const OperatorDesc& desc) {
    using enum OperatorType;
    switch (desc.type()) {
    case ElementWiseLogicalXor:
    case ElementWiseBitXor:
    case ElementWiseLogicalGreaterThan:
    case ElementWiseLogicalLessThan:
        return true;
    case ElementWiseSubtract:
    case ElementWiseDifferenceSquare:
    case ElementWiseLogicalEquals:
    case ElementWiseLogicalGreaterThanOrEqual:
    case ElementWiseLogicalLessThanOrEqual:
        // A NaN would show.
        return !isFloat(desc["ATensor"].tensors[0].type);
    default:
        return false;
    }
}

} // namespace

bool haveSameLayout(const TensorDesc& first, const TensorDesc& second) {
    const Tensor a = first.view().merged();
    const Tensor b = second.view().merged();
    return bitsOf(a.type) == bitsOf(b.type) && a.sizes == b.sizes && a.strides == b.strides;
}

bool cancelsOut(const Graph& graph, Index input, FunctionRef<bool(Index other)> hasSameBytes) {
    const GraphSource self{GraphSource::graphInput, input};
    const auto isSame = [&](const std::optional<GraphSource>& source) {
        return source && source->isGraphInput() && hasSameBytes(source->index);
    };
    return std::all_of(graph.nodes.begin(), graph.nodes.end(), [&](const GraphNode& node) {
        if (std::find(node.inputs.begin(), node.inputs.end(), self) == node.inputs.end()) {
            return true;
        }
        const OperatorDesc& desc = *node.desc;
        return isConstantForEqualOperands(desc) && std::all_of(node.inputs.begin(), node.inputs.end(), isSame) &&
               haveSameLayout(desc["ATensor"].tensors[0], desc["BTensor"].tensors[0]);
    });
}

std::uint64_t bytesSurelyRead(const OperatorDesc& desc, std::size_t slot, const TensorDesc& tensor) {
    if (picksFrom(desc.type(), slot)) {
        return 0;
    }
    const Tensor view = tensor.view();
    std::vector<std::pair<Index, Index>> axes;
    for (Index axis = 0; axis < view.rank(); ++axis) {
        axes.emplace_back(view.strides[axis], view.sizes[axis]);
    }
    std::sort(axes.begin(), axes.end());
    // Up to the first gap between elements.
    Index elements = 1;
    for (const auto& [stride, size] : axes) {
        elements += stride <= elements ? stride * (size - 1) : 0;
    }
    return static_cast<std::uint64_t>(elements) * bitsOf(tensor.type) / 8;
}

} // namespace dmlref::runtime
