#include "runtime/graph_case.h"

#include "ops/attention/cache.h"

#include <algorithm>
#include <set>

namespace dmlref::runtime {
namespace {

std::string outputName(std::size_t output) {
    return fmt::format("output{}", output);
}

/// The API takes any names, and a file only those that tell its edges apart.
class Names {
public:
    /// Takes a name, and the name with each suffix.
    std::string claim(const std::string& wanted, const std::vector<Slot>& suffixes = {}) {
        for (Index& serial = serials_[wanted];; ++serial) {
            std::string name = serial == 0 ? wanted : fmt::format("{}#{}", wanted, serial + 1);
            std::set<std::string> all = {name};
            for (const Slot& slot : suffixes) {
                all.insert(name + '.' + slot.name);
            }
            if (std::none_of(all.begin(), all.end(), [&](const std::string& each) { return taken_.contains(each); })) {
                taken_.merge(all);
                return name;
            }
        }
    }

private:
    std::set<std::string> taken_;
    std::map<std::string, Index> serials_;
};

/// In place of bytes, so that people and runners see numbers.
void giveType(GraphConstant& constant, DataType type) {
    if (const Index bits = constant.count * 8; constant.type == DataType::Uint8 && bits % bitsOf(type) == 0) {
        constant = {type, bits / bitsOf(type), std::move(constant.bytes)};
    }
}

void copyOutput(format::Buffers& buffers, const Program& program, std::span<std::byte* const> bound,
                std::size_t output) {
    const Graph& graph = program.graph();
    buffers[outputName(output)] =
        format::Buffer::of(*graph.tensorAt(*graph.outputs[output].source), bound[program.inputCount() + output]);
}

void addCaches(format::Case& captured, const Program& program, std::span<std::byte* const> bound) {
    const Graph& graph = program.graph();
    for (std::size_t output = 0; output < graph.outputs.size(); ++output) {
        const std::optional<GraphSource>& source = graph.outputs[output].source;
        if (!source) {
            continue;
        }
        const GraphNode& node = graph.nodes[source->node];
        const std::optional<GraphSource> before =
            node.desc->type() == OperatorType::Cast ? node.inputs[0] : std::nullopt;
        if (ops::isReadToo(*node.desc, node.slots(FieldKind::Output)[source->index]) ||
            (before && graph.tensorAt(*before) != nullptr && ops::findCacheLoad(graph, *before))) {
            copyOutput(captured.inputs, program, bound, output);
        }
    }
}

} // namespace

void addGraphTo(format::Case& captured, const Program& program, std::span<std::byte* const> bound) {
    Graph& graph = captured.graph.emplace(program.graph());
    Names names;
    for (std::size_t output = 0; output < graph.outputs.size(); ++output) {
        graph.outputs[output].name = names.claim(outputName(output));
    }
    std::erase_if(graph.outputs, [](const GraphOutput& output) { return !output.source; });
    for (std::size_t index = 0; index < graph.nodes.size(); ++index) {
        GraphNode& node = graph.nodes[index];
        node.name =
            names.claim(node.name.empty() ? fmt::format("node{}", index) : node.name, node.slots(FieldKind::Output));
    }
    // In a file an input has one type and length, so readers that see it differently get one each.
    graph.inputs.clear();
    std::map<std::tuple<Index, DataType, Index>, Index> inputOf;
    for (GraphNode& node : graph.nodes) {
        const std::vector<Slot> slots = node.slots(FieldKind::Input);
        for (std::size_t slot = 0; slot < slots.size(); ++slot) {
            std::optional<GraphSource>& source = node.inputs[slot];
            const TensorDesc* tensor = slots[slot].tensor;
            if (source && source->isGraphInput()) {
                const auto [input, isNew] = inputOf.emplace(
                    std::tuple(source->index, tensor->type, tensor->bufferElements()), std::ssize(graph.inputs));
                if (isNew) {
                    graph.inputs.push_back(names.claim(fmt::format("input{}", source->index)));
                    captured.inputs[graph.inputs.back()] =
                        format::Buffer::of(*tensor, program.inputData(bound, source->index));
                }
                source->index = input->second;
            } else if (source && !graph.nodes[source->node].desc) {
                giveType(graph.nodes[source->node].constant, tensor->type);
            }
        }
    }
    addCaches(captured, program, bound);
}

void addOutputsTo(format::Case& captured, const Program& program, std::span<std::byte* const> bound) {
    for (std::size_t output = 0; output < program.graph().outputs.size(); ++output) {
        if (program.graph().outputs[output].source) {
            copyOutput(captured.expected, program, bound, output);
        }
    }
}

} // namespace dmlref::runtime
