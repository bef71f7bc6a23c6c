#include "core/graph.h"

#include <algorithm>
#include <queue>

namespace dmlref {
namespace {

/// Each node that still waits is fed by another that does, so walking upstream must come round.
GraphCycle cycleAmong(const Graph& graph, const std::vector<Index>& waitingFor) {
    const auto waits = [&](const std::optional<GraphSource>& source) {
        return source && !source->isGraphInput() && waitingFor[source->node] != 0;
    };
    std::vector<bool> seen(waitingFor.size());
    Index node = std::max_element(waitingFor.begin(), waitingFor.end()) - waitingFor.begin();
    for (;;) {
        seen[node] = true;
        const auto& inputs = graph.nodes[node].inputs;
        const Index slot = std::find_if(inputs.begin(), inputs.end(), waits) - inputs.begin();
        if (seen[inputs[slot]->node]) {
            return {graph, node, slot};
        }
        node = inputs[slot]->node;
    }
}

} // namespace

Graph Graph::of(OperatorDesc desc, std::string nodeName) {
    Graph graph;
    GraphNode& node = graph.nodes.emplace_back(GraphNode{std::move(nodeName), std::move(desc)});
    for (const Slot& slot : node.slots(FieldKind::Input)) {
        const GraphSource source{GraphSource::graphInput, std::ssize(graph.inputs)};
        node.inputs.push_back(slot.tensor != nullptr ? std::optional(source) : std::nullopt);
        graph.inputs.push_back(slot.name);
    }
    for (const Slot& slot : node.slots(FieldKind::Output)) {
        const GraphSource source{0, std::ssize(graph.outputs)};
        graph.outputs.push_back({slot.name, slot.tensor != nullptr ? std::optional(source) : std::nullopt});
    }
    return graph;
}

const TensorDesc* Graph::tensorAt(GraphSource source) const {
    const bool isComputed = !source.isGraphInput() && nodes[source.node].desc;
    return isComputed ? nodes[source.node].slots(FieldKind::Output)[source.index].tensor : nullptr;
}

std::string Graph::nameOf(GraphSource source) const {
    if (source.isGraphInput()) {
        return inputs[source.index];
    }
    const GraphNode& node = nodes[source.node];
    return node.desc ? node.name + '.' + node.slots(FieldKind::Output)[source.index].name : node.name;
}

std::string Graph::labelOf(Index node) const {
    const std::string& name = nodes[node].name;
    return name.empty() ? fmt::format("node {}", node) : fmt::format("node {} \"{}\"", node, name);
}

std::string Graph::describe(Index node) const {
    return fmt::format("{} ({})", labelOf(node), nodes[node].desc ? nodes[node].desc->schema->name : "a constant");
}

std::vector<Slot> slotsOf(const Graph& graph, FieldKind direction) {
    std::vector<Slot> slots;
    if (direction == FieldKind::Output) {
        for (const GraphOutput& output : graph.outputs) {
            slots.push_back({output.name, -1, output.source ? graph.tensorAt(*output.source) : nullptr});
        }
        return slots;
    }
    for (const std::string& name : graph.inputs) {
        slots.push_back({name, -1, nullptr});
    }
    for (const GraphNode& node : graph.nodes) {
        const std::vector<Slot> consumers = node.slots(direction);
        for (std::size_t slot = 0; slot < node.inputs.size(); ++slot) {
            const std::optional<GraphSource>& source = node.inputs[slot];
            if (source && source->isGraphInput() && slots[source->index].tensor == nullptr) {
                slots[source->index].tensor = consumers[slot].tensor;
            }
        }
    }
    return slots;
}

GraphCycle::GraphCycle(const Graph& graph, Index node, Index slot)
    : InvalidArgument(fmt::format("the edge from {} to {} is part of a cycle: no node may depend on itself",
                                  graph.describe(graph.nodes[node].inputs[slot]->node), graph.describe(node))),
      node(node), slot(slot) {}

std::vector<Index> executionOrder(const Graph& graph) {
    const Index count = std::ssize(graph.nodes);
    std::vector<std::vector<Index>> consumers(count);
    std::vector<Index> waitingFor(count);
    std::priority_queue<Index, std::vector<Index>, std::greater<>> ready;
    for (Index node = 0; node < count; ++node) {
        for (const std::optional<GraphSource>& source : graph.nodes[node].inputs) {
            if (source && !source->isGraphInput()) {
                consumers[source->node].push_back(node);
                ++waitingFor[node];
            }
        }
        if (waitingFor[node] == 0) {
            ready.push(node);
        }
    }
    std::vector<Index> order;
    while (!ready.empty()) {
        order.push_back(ready.top());
        ready.pop();
        for (const Index consumer : consumers[order.back()]) {
            if (--waitingFor[consumer] == 0) {
                ready.push(consumer);
            }
        }
    }
    if (std::ssize(order) != count) {
        throw cycleAmong(graph, waitingFor);
    }
    return order;
}

} // namespace dmlref
