#include "core/arguments.h"

namespace dmlref {
namespace {

Tensor bound(const PlacedTensor& placed, const Arguments& arguments) {
    Tensor tensor = placed.view;
    const std::span<const Memory> slots = placed.direction == FieldKind::Input ? arguments.inputs : arguments.outputs;
    if (!slots.empty()) {
        const Memory& memory = slots[placed.slot];
        tensor.data = memory.data;
        tensor.packed = memory.packed;
        tensor.undefined = memory.undefined;
        tensor.storage = memory.storage == DataType::Unknown ? tensor.type : memory.storage;
    }
    return tensor;
}

} // namespace

Tensor Arguments::tensor(Index field) const {
    return placed.empty() ? Tensor{} : bound(placed[field][0], *this);
}

std::optional<Tensor> Arguments::optional(Index field) const {
    if (desc.fields[field].tensors.empty()) {
        return std::nullopt;
    }
    return tensor(field);
}

std::vector<Tensor> Arguments::tensors(Index field) const {
    std::vector<Tensor> result;
    result.reserve(placed[field].size());
    for (const PlacedTensor& element : placed[field]) {
        result.push_back(bound(element, *this));
    }
    return result;
}

const OperatorDesc* Arguments::activation(Index field) const {
    return activations(field).empty() ? nullptr : activations(field).data();
}

std::optional<ScaleBias> Arguments::scaleBias(Index field) const {
    if (numbers(field).empty()) {
        return std::nullopt;
    }
    return ScaleBias{numbers(field)[0], numbers(field)[1]};
}

Scalar Arguments::scalar(Index field) const {
    return {choice<DataType>(desc.schema->scalarTypeField()), static_cast<std::uint64_t>(integer(field))};
}

} // namespace dmlref
