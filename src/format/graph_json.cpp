#include "format/graph_json.h"

#include "format/buffer_json.h"
#include "format/desc_json.h"
#include "format/json_text.h"
#include "format/names.h"
#include "format/slots_json.h"

#include <algorithm>
#include <optional>
#include <set>

namespace dmlref::format {
namespace {

/// Calls `visit` with each name by which an edge can start at a node: "node.OutputTensor", and "node" for its only
/// output.
void forEachName(const GraphNode& node, Index position, FunctionRef<void(const std::string&, GraphSource)> visit) {
    const std::vector<Slot> outputs = node.slots(FieldKind::Output);
    std::vector<Index> present;
    for (Index slot = 0; slot < std::ssize(outputs); ++slot) {
        if (outputs[slot].tensor != nullptr) {
            visit(node.name + '.' + outputs[slot].name, {position, slot});
            present.push_back(slot);
        }
    }
    if (!node.desc || present.size() == 1) {
        visit(node.name, {position, node.desc ? present[0] : 0});
    }
}

class SourceNames {
public:
    void add(const Json& nameValue, const std::string& name, GraphSource source) {
        if (!sources_.emplace(name, source).second) {
            nameValue.refuse("another input or node of the graph has that name");
        }
    }

    GraphSource resolve(const Json& value) const {
        const auto found = sources_.find(value.text());
        if (found == sources_.end()) {
            std::vector<std::string> names;
            for (const auto& source : sources_) {
                names.push_back(source.first);
            }
            value.refuse("it must name an input of the graph or an output of a node" + didYouMean(value.text(), names));
        }
        return found->second;
    }

private:
    std::map<std::string, GraphSource> sources_;
};

GraphNode readNode(const Json& object, Index maxConstantBytes) {
    object.allowKeys({"name", "type", "desc", "inputs", "constant"});
    GraphNode node{.name = object["name"].text()};
    if (const std::optional<Json> constant = object.find("constant")) {
        object.allowKeys({"name", "constant"});
        constant->allowKeys({"DataType", "values"});
        const DataType type = readDataType((*constant)["DataType"]);
        Buffer values =
            readValues((*constant)["values"], type, maxConstantBytes / std::max<Index>(1, bytesOf(type, 1)));
        node.constant = {type, values.count, std::move(values.bytes)};
    } else {
        node.desc = readOperatorDesc(object["type"], object["desc"]);
    }
    return node;
}

std::string nodeJson(const Graph& graph, const GraphNode& node) {
    JsonObject object;
    object.add("name", jsonString(node.name));
    if (!node.desc) {
        const Buffer values = Buffer::of(node.constant.type, node.constant.count, node.constant.bytes.data());
        JsonObject constant;
        constant.addText("DataType", toString(node.constant.type)).add("values", bufferJson(values));
        return object.add("constant", constant.text()).text();
    }
    const std::vector<Slot> slots = slotsOf(*node.desc, FieldKind::Input);
    std::vector<std::string> sources(slots.size());
    for (std::size_t slot = 0; slot < node.inputs.size(); ++slot) {
        sources[slot] = node.inputs[slot] ? jsonString(graph.nameOf(*node.inputs[slot])) : "";
    }
    object.addText("type", operatorTypeName(*node.desc)).add("desc", operatorDescJson(*node.desc));
    return object.add("inputs", slotValuesJson(slots, sources)).text();
}

} // namespace

Graph readGraph(const Json& object, Index maxConstantBytes) {
    object.allowKeys({"inputs", "nodes", "outputs"});
    Graph graph;
    SourceNames names;
    for (const Json& input : object.find("inputs") ? object["inputs"].items() : std::vector<Json>()) {
        names.add(input, input.text(), {GraphSource::graphInput, std::ssize(graph.inputs)});
        graph.inputs.push_back(input.text());
    }
    const std::vector<Json> nodes = object["nodes"].items();
    for (const Json& node : nodes) {
        graph.nodes.push_back(readNode(node, maxConstantBytes));
        maxConstantBytes -= std::ssize(graph.nodes.back().constant.bytes);
        forEachName(graph.nodes.back(), std::ssize(graph.nodes) - 1,
                    [&](const std::string& name, GraphSource source) { names.add(node["name"], name, source); });
    }
    for (std::size_t position = 0; position < nodes.size(); ++position) {
        GraphNode& node = graph.nodes[position];
        const std::vector<Slot> slots = node.slots(FieldKind::Input);
        node.inputs.resize(slots.size());
        if (const std::optional<Json> inputs = nodes[position].find("inputs")) {
            forEachSlotValue(*inputs, slots,
                             [&](Index slot, const Json& source) { node.inputs[slot] = names.resolve(source); });
        }
    }
    const std::set<std::string> inputNames(graph.inputs.begin(), graph.inputs.end());
    for (const std::string& name : object["outputs"].keys()) {
        const Json source = object["outputs"][name];
        if (inputNames.contains(name)) {
            source.refuse("an input of the graph has the same name as this output");
        }
        graph.outputs.push_back({name, names.resolve(source)});
    }
    return graph;
}

std::map<std::string, GraphSource> intermediatesOf(const Graph& graph) {
    std::map<std::string, GraphSource> sources;
    for (Index node = 0; node < std::ssize(graph.nodes); ++node) {
        if (graph.nodes[node].desc) {
            forEachName(graph.nodes[node], node,
                        [&](const std::string& name, GraphSource source) { sources[name] = source; });
        }
    }
    for (const GraphOutput& output : graph.outputs) {
        sources.erase(output.name);
    }
    return sources;
}

std::string graphJson(const Graph& graph, int indent) {
    std::vector<std::string> inputs;
    for (const std::string& input : graph.inputs) {
        inputs.push_back(jsonString(input));
    }
    std::vector<std::string> nodes;
    for (const GraphNode& node : graph.nodes) {
        nodes.push_back(nodeJson(graph, node));
    }
    JsonObject outputs;
    for (const GraphOutput& output : graph.outputs) {
        outputs.add(output.name, jsonString(graph.nameOf(output.source.value())));
    }
    JsonObject object;
    object.add("inputs", jsonList(inputs)).add("nodes", jsonList(nodes, nestedIndent(indent)));
    return object.add("outputs", outputs.text()).text(indent);
}

} // namespace dmlref::format
