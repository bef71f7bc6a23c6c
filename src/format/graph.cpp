#include "format/graph.h"

namespace dmlref::format {

std::vector<Slot> slotsOf(const Graph& graph, FieldKind direction) {
    std::vector<Slot> slots;
    if (direction == FieldKind::Output) {
        for (const auto& [name, source] : graph.outputs) {
            const bool isComputed = source.node != GraphSource::graphInput && graph.nodes[source.node].desc;
            slots.push_back(
                {name, -1,
                 isComputed ? slotsOf(*graph.nodes[source.node].desc, direction)[source.index].tensor : nullptr});
        }
        return slots;
    }
    for (const std::string& name : graph.inputs) {
        slots.push_back({name, -1, nullptr});
    }
    for (const GraphNode& node : graph.nodes) {
        const std::vector<Slot> consumers = node.desc ? slotsOf(*node.desc, direction) : std::vector<Slot>();
        for (std::size_t slot = 0; slot < node.inputs.size(); ++slot) {
            const std::optional<GraphSource>& source = node.inputs[slot];
            if (source && source->node == GraphSource::graphInput && slots[source->index].tensor == nullptr) {
                slots[source->index].tensor = consumers[slot].tensor;
            }
        }
    }
    return slots;
}

} // namespace dmlref::format
