#include "api/desc_conversion.h"

#include <algorithm>
#include <cstring>

namespace dmlref {
namespace {

/// Far above what any operator takes. It keeps a wild count from being used as a length.
constexpr Index maxArrayLength = 1 << 20;

// A caller's enum may hold any number, so fields are read and written as bytes.
template <typename T>
T readAt(const void* base, Index offset = 0) {
    T value;
    std::memcpy(&value, static_cast<const std::byte*>(base) + offset, sizeof(T));
    return value;
}

template <typename T>
void writeAt(void* base, Index offset, const T& value) {
    std::memcpy(static_cast<std::byte*>(base) + offset, &value, sizeof(T));
}

TensorDesc copyTensor(const DML_TENSOR_DESC& desc, const std::string& name) {
    const auto kind = readAt<UINT>(&desc.Type);
    require(kind == DML_TENSOR_TYPE_BUFFER, name + ".Type", kind, "it must be DML_TENSOR_TYPE_BUFFER");
    require(desc.Desc != nullptr, name + ".Desc", "null", "it must point to a DML_BUFFER_TENSOR_DESC");
    const auto& buffer = *static_cast<const DML_BUFFER_TENSOR_DESC*>(desc.Desc);
    const UINT rank = buffer.DimensionCount;
    require(rank <= Dims::capacity, name + ".DimensionCount", rank, "no tensor has more than 8 dimensions");
    require(rank == 0 || buffer.Sizes != nullptr, name + ".Sizes", "null", "it must hold {} sizes", rank);
    return {.type = readAt<DataType>(&buffer.DataType),
            .sizes = {buffer.Sizes, buffer.Sizes + rank},
            .strides = {buffer.Strides, buffer.Strides + (buffer.Strides == nullptr ? 0 : rank)},
            .flags = readAt<UINT>(&buffer.Flags),
            .totalBytes = buffer.TotalTensorSizeInBytes,
            .alignment = buffer.GuaranteedBaseOffsetAlignment};
}

OperatorDesc copyOperator(const DML_OPERATOR_DESC& desc, const std::string& prefix);

/// Appends element `index` of the C array at `values`.
void copyElement(const FieldSchema& field, const void* values, Index index, const std::string& name,
                 FieldValue& result) {
    switch (field.kind) {
    case FieldKind::Input:
    case FieldKind::Output:
        return result.tensors.push_back(copyTensor(static_cast<const DML_TENSOR_DESC*>(values)[index], name));
    case FieldKind::Activation:
        return result.activations.push_back(
            copyOperator(static_cast<const DML_OPERATOR_DESC*>(values)[index], name + "."));
    case FieldKind::Float:
        return result.numbers.push_back(readAt<float>(values, index * 4));
    case FieldKind::ScaleBias:
        return result.numbers.assign({readAt<float>(values), readAt<float>(values, 4)});
    case FieldKind::Size2d:
        return result.integers.assign({readAt<UINT>(values), readAt<UINT>(values, 4)});
    case FieldKind::Scalar:
        return result.integers.push_back(readAt<INT64>(values));
    case FieldKind::Int:
    case FieldKind::Bool:
        return result.integers.push_back(readAt<INT>(values, index * 4));
    case FieldKind::Uint:
    case FieldKind::Enum:
        return result.integers.push_back(readAt<UINT>(values, index * 4));
    }
}

/// `prefix` is empty for the outermost desc, and like "FusedActivation." for a nested one.
OperatorDesc copyOperator(const DML_OPERATOR_DESC& desc, const std::string& prefix) {
    const auto id = readAt<UINT>(&desc.Type);
    require(id >= 1 && id <= allOperators().size(), prefix + "Type", id, "it must be a DML_OPERATOR_TYPE from 1 to {}",
            allOperators().size());
    require(desc.Desc != nullptr, prefix + "Desc", "null", "it must point to the operator's desc struct");
    OperatorDesc result(static_cast<OperatorType>(id));
    for (std::size_t index = 0; index < result.fields.size(); ++index) {
        const FieldSchema& field = result.schema->fields[index];
        const std::string name = prefix + field.name;
        const bool isPointer = field.isArray() || field.isTensor() || field.optional;
        const void* values = isPointer ? readAt<const void*>(desc.Desc, field.offset)
                                       : static_cast<const std::byte*>(desc.Desc) + field.offset;
        if (values == nullptr) {
            continue;
        }
        require(prefix.empty() || field.kind != FieldKind::Activation, name, "not null", "activations do not nest");
        require(prefix.empty() || !field.isTensor(), name, "not null", "a nested activation's tensors must be null");
        const Index count = field.isArray() ? result.fields[field.countField].integers[0] : 1;
        require(count <= maxArrayLength, "the length of " + name, count, "it must be at most {}", maxArrayLength);
        result.fields[index] = {};
        for (Index element = 0; element < count; ++element) {
            copyElement(field, values, element, field.isArray() ? fmt::format("{}[{}]", name, element) : name,
                        result.fields[index]);
        }
    }
    return result;
}

UINT toUint(Index value) {
    return static_cast<UINT>(value);
}

} // namespace

OperatorDesc copyDesc(const DML_OPERATOR_DESC* desc) {
    require(desc != nullptr, "desc", "null", "it must point to a DML_OPERATOR_DESC");
    const OperatorSchema& schema = schemaOf(readAt<OperatorType>(&desc->Type));
    try {
        return copyOperator(*desc, "");
    } catch (const InvalidArgument& refusal) {
        throw InvalidArgument(fmt::format("DML_OPERATOR_{}: {}", schema.name, refusal.what()));
    }
}

template <typename T>
T* ApiDesc::allocate(std::size_t count) {
    return reinterpret_cast<T*>(allocations_.emplace_back(std::make_unique<std::byte[]>(count * sizeof(T))).get());
}

template <typename T, typename Source, typename Convert>
const T* ApiDesc::array(const std::vector<Source>& values, Index leastCount, Convert convert) {
    if (values.empty()) {
        return nullptr;
    }
    T* result = allocate<T>(std::max(std::ssize(values), std::min(leastCount, maxArrayLength)));
    std::transform(values.begin(), values.end(), result, convert);
    return result;
}

DML_TENSOR_DESC ApiDesc::build(const TensorDesc& tensor) {
    auto* buffer = allocate<DML_BUFFER_TENSOR_DESC>(1);
    writeAt(&buffer->DataType, 0, tensor.type);
    writeAt(&buffer->Flags, 0, tensor.flags);
    buffer->DimensionCount = static_cast<UINT>(tensor.sizes.size());
    buffer->Sizes = array<UINT>(tensor.sizes, 0, toUint);
    buffer->Strides = array<UINT>(tensor.strides, buffer->DimensionCount, toUint);
    buffer->TotalTensorSizeInBytes = tensor.totalBytes;
    buffer->GuaranteedBaseOffsetAlignment = tensor.alignment;
    return {DML_TENSOR_TYPE_BUFFER, buffer};
}

DML_OPERATOR_DESC ApiDesc::build(const OperatorDesc& desc) {
    auto* fields = allocate<std::byte>(desc.schema->structSize);
    const auto nested = [this](const auto& value) { return build(value); };
    for (std::size_t index = 0; index < desc.fields.size(); ++index) {
        const FieldSchema& field = desc.schema->fields[index];
        const FieldValue& value = desc.fields[index];
        const Index count = field.isArray() ? desc.fields[field.countField].integers[0] : 0;
        const auto set = [&](const auto& bits) { writeAt(fields, field.offset, bits); };
        if (field.isTensor()) {
            set(array<DML_TENSOR_DESC>(value.tensors, count, nested));
        } else if (field.kind == FieldKind::Activation) {
            set(array<DML_OPERATOR_DESC>(value.activations, count, nested));
        } else if (field.kind == FieldKind::ScaleBias || (field.kind == FieldKind::Float && field.isArray())) {
            set(array<float>(value.numbers, count, [](float number) { return number; }));
        } else if (field.isArray()) {
            set(array<UINT>(value.integers, count, toUint));
        } else if (field.kind == FieldKind::Float) {
            set(value.numbers[0]);
        } else if (field.kind == FieldKind::Size2d) {
            set(DML_SIZE_2D{toUint(value.integers[0]), toUint(value.integers[1])});
        } else if (field.kind == FieldKind::Scalar) {
            set(value.integers[0]);
        } else {
            set(toUint(value.integers[0]));
        }
    }
    return {static_cast<DML_OPERATOR_TYPE>(desc.type()), fields};
}

} // namespace dmlref
