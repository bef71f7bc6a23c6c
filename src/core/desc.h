// Descs as owned values. They can hold an invalid desc, so that it can be stored, sent and refused.
#pragma once

#include "core/schema.h"
#include "core/tensor.h"

#include <vector>

namespace dmlref {

/// A DML_BUFFER_TENSOR_DESC.
struct TensorDesc {
    DataType type = DataType::Unknown;
    std::vector<Index> sizes;
    /// Empty for packed row-major.
    std::vector<Index> strides;
    std::uint32_t flags = 0;
    std::uint64_t totalBytes = 0;
    std::uint32_t alignment = 0;

    static constexpr std::uint32_t ownedByDmlFlag = 1;

    /// With the least valid totalBytes.
    static TensorDesc of(DataType type, std::vector<Index> sizes, std::vector<Index> strides = {});

    bool ownedByDml() const { return (flags & ownedByDmlFlag) != 0; }
    /// dot(sizes - 1, strides) + 1, or 0 when a size is 0. Throws InvalidArgument when that overflows.
    Index bufferElements() const;
    /// The bytes of bufferElements, rounded up to a multiple of 4.
    Index minimumBytes() const;
    /// Only for a valid desc.
    Tensor view(const void* data = nullptr) const;

    bool operator==(const TensorDesc&) const = default;
};

struct OperatorDesc;

/// The value of one field, in the member for its kind. A null pointer has no elements.
struct FieldValue {
    std::vector<TensorDesc> tensors;
    std::vector<OperatorDesc> activations;
    /// UINT, INT, BOOL, enums, {Width, Height}, and the bits of a DML_SCALAR_UNION.
    std::vector<Index> integers;
    /// FLOAT, and {Scale, Bias}.
    std::vector<float> numbers;
};

/// A DML_OPERATOR_DESC with all that it points to.
struct OperatorDesc {
    const OperatorSchema* schema;
    /// One for each of schema->fields.
    std::vector<FieldValue> fields;

    /// Like a zero-initialized struct: pointers are null, all else is 0.
    explicit OperatorDesc(OperatorType type);

    OperatorType type() const { return schema->type; }
    /// Throws InvalidArgument when the operator has no such field.
    const FieldValue& operator[](std::string_view fieldName) const;
    FieldValue& operator[](std::string_view fieldName);
};

/// One binding of an operator.
struct Slot {
    /// "ATensor", or "InputTensors[2]".
    std::string name;
    /// Index into OperatorDesc::fields.
    Index field;
    /// Null for an absent optional tensor. Points into the desc.
    const TensorDesc* tensor;
};

/// The inputs (FieldKind::Input) or the outputs (FieldKind::Output), in binding order.
std::vector<Slot> slotsOf(const OperatorDesc& desc, FieldKind direction);

/// The types of all its tensors.
TypeSet typesOf(const OperatorDesc& desc);

/// What the desc uses that DirectML lacks, such as "BFLOAT16" or "GEMM of mixed types"; empty when there is nothing.
std::string extensionIn(const OperatorDesc& desc);

} // namespace dmlref
