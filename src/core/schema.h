// The operator table of data/, as constants. scripts/codegen/sources.py writes the values.
#pragma once

#include "core/data_type.h"

#include <span>
#include <string_view>

namespace dmlref {

struct EnumSchema {
    /// "DML_PADDING_MODE"
    const char* name;
    /// By value, without the enum's name in front: "CONSTANT", "EDGE", ...
    std::span<const char* const> values;
    /// By value, the feature level that brought it.
    std::span<const std::uint32_t> since;
    /// The names of dmlref's own values, whose numbers follow DirectML's.
    std::span<const char* const> extensions = {};

    Index valueCount(Extensions allowed) const {
        return std::ssize(values) + (allowed == Extensions::Allowed ? std::ssize(extensions) : 0);
    }
    /// The name of a value, or its number when it has none.
    std::string nameOf(Index value) const;
};

enum class FieldKind { Input, Output, Activation, Uint, Int, Float, Bool, Enum, ScaleBias, Size2d, Scalar };

struct FieldSchema {
    const char* name;
    FieldKind kind;
    /// In the C struct.
    Index offset;
    bool optional = false;
    /// Of an array, the index of the field that holds its length; else -1.
    Index countField = -1;
    Index minRank = 0;
    Index maxRank = 0;
    /// DirectML's; see withExtensions.
    TypeSet types = 0;
    const EnumSchema* enumeration = nullptr;
    /// What an activation field takes besides the operators marked fusable.
    std::span<const OperatorType> alsoFusable = {};

    bool isArray() const { return countField >= 0; }
    bool isTensor() const { return kind == FieldKind::Input || kind == FieldKind::Output; }
};

/// One bit per index into OperatorSchema::fields.
using FieldSet = std::uint32_t;

/// The types of REDUCE for one function.
struct FunctionTypes {
    TypeSet input;
    TypeSet output;
    bool same;
};

struct OperatorSchema {
    OperatorType type;
    /// "GEMM"
    const char* name;
    /// A second name in the header, or "".
    const char* alias;
    /// Its file under data/operators/.
    const char* family;
    /// The feature level that brought it, as a DML_FEATURE_LEVEL.
    std::uint32_t since;
    bool inPlace;
    bool fusable;
    /// Whether sameType does not bind it, as an extension.
    bool mixesTypes;
    Index structSize;
    std::span<const FieldSchema> fields;
    std::span<const FieldSet> sameType;
    std::span<const FieldSet> sameRank;
    std::span<const FieldSet> sameSizes;
    /// By ReduceFunction; empty for every other operator.
    std::span<const FunctionTypes> byFunction;
    const char* behaviour;
    /// What Microsoft does not document, each with our reading.
    std::span<const char* const> openPoints;

    /// -1 when there is no such field.
    Index indexOf(std::string_view fieldName) const;
    /// The field that names the type of the DML_SCALAR_UNION fields, or -1.
    Index scalarTypeField() const;
};

std::span<const EnumSchema> allEnums();
const EnumSchema& dataTypeEnum();

/// In the order of OperatorType.
std::span<const OperatorSchema> allOperators();

/// Throws InvalidArgument for a value that is no operator.
const OperatorSchema& schemaOf(OperatorType type);

/// By its exact name or alias, without "DML_OPERATOR_"; null when unknown.
const OperatorSchema* findOperator(std::string_view name);

} // namespace dmlref
