#include "core/desc.h"

#include <utility>

namespace dmlref {

TensorDesc TensorDesc::of(DataType type, std::vector<Index> sizes, std::vector<Index> strides) {
    TensorDesc desc{.type = type, .sizes = std::move(sizes), .strides = std::move(strides)};
    desc.totalBytes = desc.minimumBytes();
    return desc;
}

Index TensorDesc::bufferElements() const {
    Index elements = 1;
    for (std::size_t axis = 0; axis < sizes.size(); ++axis) {
        if (sizes[axis] == 0) {
            return 0;
        }
        elements = axis < strides.size() ? checkedAdd(elements, checkedMultiply(sizes[axis] - 1, strides[axis]))
                                         : checkedMultiply(elements, sizes[axis]);
    }
    return elements;
}

Index TensorDesc::minimumBytes() const {
    return checkedAdd(checkedMultiply(bufferElements(), bitsOf(type)), 31) / 32 * 4;
}

Tensor TensorDesc::view(const void* data) const {
    Tensor tensor = Tensor::over(data, type, Dims(sizes));
    for (std::size_t axis = 0; axis < strides.size(); ++axis) {
        tensor.strides[axis] = strides[axis];
    }
    tensor.ownedByDml = ownedByDml();
    return tensor;
}

OperatorDesc::OperatorDesc(OperatorType type) : schema(&schemaOf(type)), fields(schema->fields.size()) {
    for (std::size_t index = 0; index < fields.size(); ++index) {
        const FieldSchema& field = schema->fields[index];
        if (field.isArray() || field.isTensor() || field.optional) {
            continue;
        }
        if (field.kind == FieldKind::Float) {
            fields[index].numbers.resize(1);
        } else {
            fields[index].integers.resize(field.kind == FieldKind::Size2d ? 2 : 1);
        }
    }
}

const FieldValue& OperatorDesc::operator[](std::string_view fieldName) const {
    const Index index = schema->indexOf(fieldName);
    require(index >= 0, "the field's name", fieldName, "{} has no such field", schema->name);
    return fields[index];
}

FieldValue& OperatorDesc::operator[](std::string_view fieldName) {
    return const_cast<FieldValue&>(std::as_const(*this)[fieldName]);
}

std::vector<Slot> slotsOf(const OperatorDesc& desc, FieldKind direction) {
    std::vector<Slot> slots;
    for (Index index = 0; index < std::ssize(desc.fields); ++index) {
        const FieldSchema& field = desc.schema->fields[index];
        const std::vector<TensorDesc>& tensors = desc.fields[index].tensors;
        if (field.kind != direction) {
            continue;
        }
        if (!field.isArray()) {
            slots.push_back({field.name, index, tensors.empty() ? nullptr : tensors.data()});
            continue;
        }
        for (std::size_t element = 0; element < tensors.size(); ++element) {
            slots.push_back({fmt::format("{}[{}]", field.name, element), index, &tensors[element]});
        }
    }
    return slots;
}

TypeSet typesOf(const OperatorDesc& desc) {
    TypeSet types = 0;
    for (const FieldValue& field : desc.fields) {
        for (const TensorDesc& tensor : field.tensors) {
            types |= bitsOf(tensor.type) != 0 ? typeSet({tensor.type}) : 0;
        }
    }
    return types;
}

std::string extensionIn(const OperatorDesc& desc) {
    const TypeSet types = typesOf(desc);
    const TypeSet floats = withExtensions(typeSet({DataType::Float32, DataType::Float16}));
    if ((types & extensionTypes) == 0 && desc.schema->mixesTypes && std::popcount(types & floats) > 1) {
        return fmt::format("{} of mixed types", desc.schema->name);
    }
    return namesOf(types & extensionTypes);
}

} // namespace dmlref
