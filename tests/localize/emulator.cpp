#include "emulator.h"

#include "ops/operator.h"

namespace dmlref::test {
namespace {

using format::Buffer;
using enum DataType;

Buffer converted(const Buffer& buffer, DataType type, double factor = 1) {
    if (buffer.type == type && factor == 1) {
        return buffer;
    }
    Buffer result = Buffer::of(type, buffer.count);
    for (Index offset = 0; offset < buffer.count; ++offset) {
        result.set(offset, Scalar::of(type, buffer.at(offset).as<double>() * factor));
    }
    return result;
}

OperatorDesc widened(OperatorDesc desc) {
    for (FieldValue& field : desc.fields) {
        for (TensorDesc& tensor : field.tensors) {
            tensor.type = tensor.type == Float16 ? Float32 : tensor.type;
            tensor.totalBytes = tensor.minimumBytes();
        }
    }
    return desc;
}

const GraphOutput* outputFrom(const Graph& graph, GraphSource value) {
    const auto found = std::find_if(graph.outputs.begin(), graph.outputs.end(),
                                    [&](const GraphOutput& output) { return output.source == value; });
    return found == graph.outputs.end() ? nullptr : &*found;
}

} // namespace

bool Emulator::takes(const Graph& graph) const {
    const auto readsAnOutput = [&](const GraphNode& node) {
        return std::any_of(node.inputs.begin(), node.inputs.end(),
                           [&](const auto& source) { return source && outputFrom(graph, *source) != nullptr; });
    };
    switch (graphs) {
    case Graphs::OnlyFinalOutputs:
        return std::none_of(graph.nodes.begin(), graph.nodes.end(), readsAnOutput);
    case Graphs::OnlyThis:
        return graph.nodes.size() == onlyGraph->nodes.size() && graph.outputs.size() == onlyGraph->outputs.size();
    default:
        return graphs == Graphs::Any;
    }
}

bool Emulator::isFaulty(const Graph& graph, const GraphNode& node) const {
    const auto isThere = [&](const std::string& name) {
        for (Index other = 0; other < std::ssize(graph.nodes); ++other) {
            if (graph.nodes[other].name == name) {
                return !needsHidden || outputFrom(graph, {other, 0}) == nullptr;
            }
        }
        return false;
    };
    return ((!faultyNode.empty() && node.name == faultyNode) || node.desc->type() == faultyType) &&
           std::all_of(accomplices.begin(), accomplices.end(), isThere);
}

format::Result Emulator::run(const format::Case& testCase) {
    static const Executor executor({.threads = 1, .precision = Precision::Fast});
    ++runs;
    format::Result result{.name = testCase.name};
    const Graph graph = testCase.graph ? *testCase.graph : Graph::of(*testCase.desc);
    if (testCase.graph && !takes(graph)) {
        result.unsupported = "not this graph";
        return result;
    }
    std::map<GraphSource, Buffer> values;
    for (Index input = 0; input < std::ssize(graph.inputs); ++input) {
        if (testCase.inputs.contains(graph.inputs[input])) {
            values[{GraphSource::graphInput, input}] = testCase.inputs.at(graph.inputs[input]);
        }
    }
    for (const Index index : executionOrder(graph)) {
        const GraphNode& node = graph.nodes[index];
        if (!node.desc) {
            values[{index, 0}] = Buffer::of(node.constant.type, node.constant.count, node.constant.bytes.data());
            continue;
        }
        const bool hasFault = isFaulty(graph, node);
        if (hasFault && crashes) {
            return {.name = testCase.name, .error = "DXGI_ERROR_DEVICE_HUNG"};
        }
        const ops::Operator op(widened(*node.desc));
        std::vector<Buffer> buffers(op.inputs().size() + op.outputs().size());
        std::vector<Memory> inputs;
        std::vector<Memory> outputs;
        for (const Slot& slot : op.inputs()) {
            Buffer& buffer = buffers[inputs.size()];
            if (slot.tensor != nullptr) {
                buffer = converted(values.at(*node.inputs[inputs.size()]), slot.tensor->type);
            }
            inputs.push_back({buffer.bytes.data()});
        }
        for (const Slot& slot : op.outputs()) {
            Buffer& buffer = buffers[inputs.size() + outputs.size()];
            const GraphOutput* output = outputFrom(graph, {index, std::ssize(outputs)});
            if (slot.tensor != nullptr) {
                buffer = output != nullptr && testCase.inputs.contains(output->name)
                             ? converted(testCase.inputs.at(output->name), slot.tensor->type)
                             : Buffer::of(*slot.tensor);
            }
            outputs.push_back({buffer.bytes.data()});
        }
        executor.run([&] { op.run(inputs, outputs); });
        for (Index slot = 0; slot < std::ssize(outputs); ++slot) {
            if (const TensorDesc* tensor = graph.tensorAt({index, slot})) {
                const Buffer& wide = buffers[inputs.size() + slot];
                const bool staysWide = width == Width::AlwaysWider ||
                                       (width == Width::WiderWhenHidden && outputFrom(graph, {index, slot}) == nullptr);
                values[{index, slot}] =
                    converted(wide, staysWide ? wide.type : tensor->type, hasFault && slot == 0 ? factor : 1);
            }
        }
    }
    for (const auto& [name, source] : graph.outputs) {
        if (source) {
            result.outputs[name] = converted(values.at(*source), graph.tensorAt(*source)->type);
        }
    }
    return result;
}

} // namespace dmlref::test
