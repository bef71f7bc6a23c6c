#include "dispatch/dispatch_case.h"

#include "command/terminal.h"

#include <cstring>

namespace dmlref::conformance::dxdispatch {
namespace {

std::vector<Slot> presentSlots(const OperatorDesc& desc, FieldKind direction) {
    std::vector<Slot> slots = slotsOf(desc, direction);
    std::erase_if(slots, [](const Slot& slot) { return slot.tensor == nullptr; });
    return slots;
}

/// One node, whose edges are named like its slots.
Graph graphOf(const std::string& name, const OperatorDesc& desc) {
    Graph graph;
    GraphNode& node = graph.nodes.emplace_back(GraphNode{.name = name, .desc = desc});
    for (const Slot& slot : slotsOf(desc, FieldKind::Input)) {
        node.inputs.emplace_back();
        if (slot.tensor != nullptr) {
            node.inputs.back() = GraphSource{.index = std::ssize(graph.inputs)};
            graph.inputs.push_back(slot.name);
        }
    }
    const std::vector<Slot> outputs = slotsOf(desc, FieldKind::Output);
    for (Index index = 0; index < std::ssize(outputs); ++index) {
        if (outputs[index].tensor != nullptr) {
            graph.outputs.push_back({outputs[index].name, GraphSource{0, index}});
        }
    }
    return graph;
}

bool haveOneLayout(const TensorDesc& a, const TensorDesc& b) {
    const Tensor first = a.view().merged();
    const Tensor second = b.view().merged();
    return bitsOf(a.type) == bitsOf(b.type) && first.sizes == second.sizes && first.strides == second.strides;
}

/// Binds an output in place where DirectML allows that. Any other overlap with an input is a race on a GPU, and may
/// well be the reported bug: it gets a warning, and the input is read as it was before the dispatch.
void findSharedMemory(const Dispatchable& dispatchable, const Bindings& bindings, format::Case& result) {
    const OperatorDesc& desc = dispatchable.desc;
    for (const Slot& output : presentSlots(desc, FieldKind::Output)) {
        for (const Slot& input : presentSlots(desc, FieldKind::Input)) {
            if (input.tensor->ownedByDml()) {
                continue;
            }
            const Binding& written = bindings.at(output.name);
            const Binding& read = bindings.at(input.name);
            const Index gap = written.byteOffset - read.byteOffset;
            if (written.resource != read.resource || gap >= input.tensor->minimumBytes() ||
                -gap >= output.tensor->minimumBytes()) {
                continue;
            }
            const bool isInPlace = gap == 0 && haveOneLayout(*input.tensor, *output.tensor);
            if (!isInPlace || !desc.schema->inPlace) {
                warn(fmt::format("dispatch '{}': {} overlaps {} in resource '{}', which DirectML does not allow here",
                                 result.name, output.name, input.name, read.resource));
            } else if (!dispatchable.isCompiledAsGraph && !result.inPlace.contains(output.name)) {
                result.inPlace[output.name] = input.name;
                result.inputs.erase(output.name);
                result.bindingOffsets.erase(output.name);
            }
        }
    }
}

} // namespace

format::Case caseOf(const std::string& name, const Dispatchable& dispatchable) {
    return {.name = name, .desc = dispatchable.desc, .executionFlags = dispatchable.executionFlags};
}

format::Buffers readTensors(const Model& model, const OperatorDesc& desc, const Bindings& bindings) {
    format::Buffers buffers;
    for (const FieldKind direction : {FieldKind::Input, FieldKind::Output}) {
        for (const Slot& slot : slotsOf(desc, direction)) {
            if (const auto found = bindings.find(slot.name); found != bindings.end()) {
                const Binding& binding = found->second;
                buffers[slot.name] =
                    format::Buffer::of(*slot.tensor, &model.resources.at(binding.resource).bytes[binding.byteOffset]);
            }
        }
    }
    return buffers;
}

format::Case caseOf(const Model& model, const Dispatch& command, format::Buffers ownedInputs) {
    const Dispatchable& dispatchable = model.dispatchables.at(command.dispatchable);
    format::Case result = caseOf(command.dispatchable, dispatchable);
    result.inputs = readTensors(model, dispatchable.desc, command.bindings);
    result.inputs.merge(ownedInputs);
    for (const Bindings* bindings : {&command.bindings, &dispatchable.ownedBindings}) {
        for (const auto& [slot, binding] : *bindings) {
            if (binding.byteOffset != 0) {
                result.bindingOffsets[slot] = binding.byteOffset;
            }
        }
    }
    findSharedMemory(dispatchable, command.bindings, result);
    if (dispatchable.isCompiledAsGraph) {
        result.graph = graphOf(result.name, dispatchable.desc);
        result.desc.reset();
    }
    return result;
}

void storeOutputs(Model& model, const Dispatch& command, const format::Buffers& outputs) {
    for (const Slot& slot : presentSlots(model.dispatchables.at(command.dispatchable).desc, FieldKind::Output)) {
        const Binding& binding = command.bindings.at(slot.name);
        std::byte* memory = &model.resources.at(binding.resource).bytes[binding.byteOffset];
        const format::Buffer& output = outputs.at(slot.name);
        if (slot.tensor->strides.empty() && bitsOf(output.type) >= 8) {
            std::memcpy(memory, output.bytes.data(), bytesOf(output.type, output.count));
            continue;
        }
        // Another output may lie in the gaps.
        const std::vector<Index> positions = format::elementPositions(*slot.tensor);
        for (Index offset = 0; offset < output.count; ++offset) {
            if (positions[offset] >= 0) {
                storeElement(unsignedTypeOf(output.type), memory, offset, output.at(offset).bits);
            }
        }
    }
}

} // namespace dmlref::conformance::dxdispatch
