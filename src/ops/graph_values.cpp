#include "ops/graph_values.h"

#include "ops/attention/cache.h"

#include <algorithm>

namespace dmlref::ops {
namespace {

using Bytes = std::span<const std::byte>;

/// Cut or padded with zeros.
std::vector<std::byte> fitted(Bytes bytes, const TensorDesc& tensor) {
    std::vector<std::byte> buffer(tensor.minimumBytes());
    std::copy_n(bytes.begin(), std::min(bytes.size(), buffer.size()), buffer.begin());
    return buffer;
}

Bytes givenAt(const Graph& graph, GraphSource source, std::span<const Bytes> inputs) {
    return source.isGraphInput() ? inputs[source.index] : Bytes(graph.nodes[source.node].constant.bytes);
}

void requireValidNode(const Graph& graph, const GraphNode& node, std::span<const Bytes> inputs) {
    const Operator op(*node.desc);
    for (std::size_t position = 0; position < op.inputs().size(); ++position) {
        const Slot& slot = op.inputs()[position];
        const std::optional<GraphSource>& source = node.inputs.at(position);
        if (slot.tensor == nullptr) {
            continue;
        }
        require(source.has_value(), slot.name, "unconnected", "an edge must lead to it");
        const TensorDesc* written = graph.tensorAt(*source);
        require(written != nullptr || source->isGraphInput() || !graph.nodes[source->node].desc, slot.name,
                "fed by an absent tensor", "an edge must start at one that is present");
        const Index available =
            written != nullptr ? static_cast<Index>(written->totalBytes) : std::ssize(givenAt(graph, *source, inputs));
        const Index needed = bytesOf(slot.tensor->type, slot.tensor->bufferElements());
        if (needed > available) {
            refuse(slot.name, fmt::format("{} bytes long", needed), "{} has {}", graph.nameOf(*source), available);
        }
    }
}

void runNode(const Graph& graph, Index index, std::span<const Bytes> given, std::span<const Bytes> initialOutputs,
             GraphValues& values) {
    const GraphNode& node = graph.nodes[index];
    const Operator op(*node.desc);
    std::vector<std::vector<std::byte>> padded;
    std::vector<Memory> inputs;
    for (const Slot& slot : op.inputs()) {
        const std::optional<GraphSource>& source = node.inputs.at(inputs.size());
        Memory& memory = inputs.emplace_back();
        if (slot.tensor == nullptr) {
            continue;
        }
        Bytes bytes = graph.tensorAt(*source) != nullptr ? Bytes(values.at(*source)) : givenAt(graph, *source, given);
        if (std::ssize(bytes) < slot.tensor->minimumBytes()) {
            bytes = padded.emplace_back(fitted(bytes, *slot.tensor));
        }
        memory.data = const_cast<std::byte*>(bytes.data());
    }
    std::vector<Memory> outputs(op.outputs().size());
    for (Index slot = 0; slot < std::ssize(outputs); ++slot) {
        if (op.outputs()[slot].tensor != nullptr) {
            outputs[slot].data = (values[{index, slot}] = initialValueOf(graph, {index, slot}, initialOutputs)).data();
        }
    }
    op.run(inputs, outputs);
}

} // namespace

std::vector<std::byte> initialValueOf(const Graph& graph, GraphSource output, std::span<const Bytes> initialOutputs) {
    const GraphNode& node = graph.nodes[output.node];
    const Slot slot = node.slots(FieldKind::Output)[output.index];
    std::vector<std::byte> value = fitted({}, *slot.tensor);
    if (initialOutputs.empty() || !isReadToo(*node.desc, slot)) {
        return value;
    }
    for (std::size_t position = 0; position < graph.outputs.size(); ++position) {
        if (graph.outputs[position].source == output) {
            return fitted(initialOutputs[position], *slot.tensor);
        }
    }
    if (const std::optional<CacheLoad> load = findCacheLoad(graph, output)) {
        std::vector<std::byte> narrow = fitted(initialOutputs[load->graphOutput], *load->cast->inputs()[0].tensor);
        value.resize(std::max<Index>(std::ssize(value), load->cast->outputs()[0].tensor->minimumBytes()));
        const Memory from{narrow.data()};
        const Memory to{value.data()};
        load->cast->run({&from, 1}, {&to, 1});
    }
    return fitted(value, *slot.tensor);
}

void requireValid(const Graph& graph, std::span<const Bytes> inputs) {
    require(inputs.size() == graph.inputs.size(), "the number of inputs", inputs.size(), "the graph has {}",
            graph.inputs.size());
    for (const Index node : executionOrder(graph)) {
        try {
            if (graph.nodes[node].desc) {
                requireValidNode(graph, graph.nodes[node], inputs);
            }
        } catch (const InvalidArgument& refusal) {
            throw InvalidArgument(fmt::format("{}: {}", graph.labelOf(node), refusal.what()));
        }
    }
}

GraphValues computeValues(const Graph& graph, std::span<const Bytes> inputs, std::span<const Bytes> initialOutputs) {
    requireValid(graph, inputs);
    GraphValues values;
    for (const Index node : executionOrder(graph)) {
        if (graph.nodes[node].desc) {
            runNode(graph, node, inputs, initialOutputs, values);
        }
    }
    return values;
}

} // namespace dmlref::ops
