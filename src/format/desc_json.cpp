#include "format/desc_json.h"

#include "format/json_text.h"
#include "format/names.h"

#include <algorithm>

namespace dmlref::format {
namespace {

/// Bit i of a set of flags has the name at i + 1.
constexpr const char* tensorFlagNames[] = {"NONE", "OWNED_BY_DML"};
constexpr const char* executionFlagNames[] = {"NONE", "ALLOW_HALF_PRECISION_COMPUTATION", "DISABLE_META_COMMANDS",
                                              "DESCRIPTORS_VOLATILE"};
constexpr const char* tensorTypeNames[] = {"INVALID", "BUFFER"};
constexpr EnumSchema tensorFlags{"DML_TENSOR_FLAG", tensorFlagNames};
constexpr EnumSchema executionFlags{"DML_EXECUTION_FLAG", executionFlagNames};
constexpr EnumSchema tensorTypes{"DML_TENSOR_TYPE", tensorTypeNames};

Index readUint(const Json& value) {
    return value.integer(0, UINT32_MAX);
}

std::vector<Index> readUints(const Json& list) {
    std::vector<Index> values;
    for (const Json& item : list.items()) {
        values.push_back(readUint(item));
    }
    return values;
}

std::uint32_t readFlags(const Json& value, const EnumSchema& names) {
    std::uint32_t flags = 0;
    for (const Json& item : value.isList() ? value.items() : std::vector{value}) {
        flags |= item.isText() ? (1U << readEnum(item, names)) >> 1 : readUint(item);
    }
    return flags;
}

std::string flagsJson(std::uint32_t flags, const EnumSchema& names) {
    if (flags >> (names.values.size() - 1) != 0) {
        return std::to_string(flags);
    }
    std::vector<std::string> items;
    for (std::size_t index = 0; index < names.values.size(); ++index) {
        if (index == 0 ? flags == 0 : (flags >> (index - 1) & 1) != 0) {
            items.push_back(fmt::format("\"{}_{}\"", names.name, names.values[index]));
        }
    }
    return items.size() == 1 ? items[0] : jsonList(items);
}

std::string enumJson(Index value, const EnumSchema& enumeration) {
    return value < enumeration.valueCount(Extensions::Allowed) ? jsonString(enumeration.nameOf(value))
                                                               : std::to_string(value);
}

/// The least valid TotalTensorSizeInBytes, or 0 for sizes so wild that there is none.
std::uint64_t defaultTotalBytes(const TensorDesc& tensor) {
    try {
        return tensor.minimumBytes();
    } catch (const InvalidArgument&) {
        return 0;
    }
}

/// The type of the desc's DML_SCALAR_UNION fields. An invalid desc may name none, and must still be stored.
DataType scalarTypeOf(const OperatorDesc& desc) {
    const Index field = desc.schema->scalarTypeField();
    const auto type = field < 0 ? DataType::Unknown : static_cast<DataType>(desc.fields[field].integers[0]);
    return bitsOf(type) == 0 ? DataType::Float64 : type;
}

/// A plain number, or one member of the union as DxDispatch also takes it: {"Float32": 1}, {"Bytes": [0, 60]}.
std::uint64_t readScalarUnion(const Json& value, DataType type) {
    if (!value.isObject()) {
        return value.scalar(type).bits;
    }
    value.allowKeys(
        {"Bytes", "Int8", "UInt8", "Int16", "UInt16", "Int32", "UInt32", "Int64", "UInt64", "Float32", "Float64"});
    const std::vector<std::string> members = value.keys();
    if (members.size() != 1 || (members[0] == "Bytes" && value["Bytes"].size() > 8)) {
        value.refuse("it must give one member of DML_SCALAR_UNION, of at most 8 bytes");
    }
    const Json member = value[members[0]];
    if (members[0] != "Bytes") {
        return member.scalar(readDataType(Json::parse(jsonString(members[0])))).bits;
    }
    std::uint64_t bits = 0;
    for (Index position = 0; position < member.size(); ++position) {
        bits |= member.at(position).scalar(DataType::Uint8).bits << (8 * position);
    }
    return bits;
}

OperatorDesc readFields(const Json& type, const Json& object, bool isNested);

OperatorDesc readActivation(const Json& value) {
    const std::optional<Json> fields = value.find("Desc");
    if (fields) {
        value.allowKeys({"Type", "Desc"});
    }
    return readFields(value["Type"], fields.value_or(value), true);
}

float readFloat(const Json& value) {
    return value.scalar(DataType::Float32).as<float>();
}

void appendElement(const Json& value, const FieldSchema& field, DataType scalarType, FieldValue& result) {
    switch (field.kind) {
    case FieldKind::Input:
    case FieldKind::Output:
        return result.tensors.push_back(readTensorDesc(value));
    case FieldKind::Activation:
        return result.activations.push_back(readActivation(value));
    case FieldKind::Uint:
        return result.integers.push_back(readUint(value));
    case FieldKind::Int:
        return result.integers.push_back(value.integer(INT32_MIN, INT32_MAX));
    case FieldKind::Float:
        return result.numbers.push_back(readFloat(value));
    case FieldKind::Bool:
        return result.integers.push_back(value.flag() ? 1 : 0);
    case FieldKind::Enum:
        return result.integers.push_back(readEnum(value, *field.enumeration));
    case FieldKind::ScaleBias:
        value.allowKeys({"Scale", "Bias"});
        return result.numbers.assign({readFloat(value["Scale"]), readFloat(value["Bias"])});
    case FieldKind::Size2d:
        value.allowKeys({"Width", "Height"});
        return result.integers.assign({readUint(value["Width"]), readUint(value["Height"])});
    case FieldKind::Scalar:
        return result.integers.push_back(static_cast<Index>(readScalarUnion(value, scalarType)));
    }
}

/// The length of the longest array that a count field counts; none for any other field.
std::optional<Index> countedLength(const Json& object, const OperatorSchema& schema, Index countField) {
    std::optional<Index> length;
    for (const FieldSchema& field : schema.fields) {
        if (field.countField == countField) {
            const std::optional<Json> array = object.find(field.name);
            length = std::max(length.value_or(0), array ? array->size() : 0);
        }
    }
    return length;
}

OperatorDesc readFields(const Json& type, const Json& object, bool isNested) {
    const OperatorSchema* schema = operatorNamed(type.text());
    if (schema == nullptr) {
        type.refuse("there is no such operator" + didYouMeanOperator(type.text()));
    }
    std::vector<std::string> keys(isNested ? 1 : 0, "Type");
    for (const FieldSchema& field : schema->fields) {
        keys.emplace_back(field.name);
    }
    object.allowKeys(keys);

    OperatorDesc desc(schema->type);
    if (const Index field = schema->scalarTypeField(); field >= 0) {
        desc.fields[field].integers = {readEnum(object[schema->fields[field].name], dataTypeEnum())};
    }
    const DataType scalarType = scalarTypeOf(desc);
    for (Index index = 0; index < std::ssize(desc.fields); ++index) {
        const FieldSchema& field = schema->fields[index];
        if (!object.find(field.name)) {
            if (field.isTensor() || field.isArray() || field.optional) {
                continue; // a null pointer
            }
            if (const std::optional<Index> length = countedLength(object, *schema, index)) {
                desc.fields[index].integers = {*length};
                continue;
            }
        }
        const Json value = object[field.name];
        desc.fields[index] = {};
        for (const Json& element : field.isArray() ? value.items() : std::vector{value}) {
            appendElement(element, field, scalarType, desc.fields[index]);
        }
    }
    return desc;
}

JsonObject withFields(JsonObject object, const OperatorDesc& desc);

/// One text per element of the field.
std::vector<std::string> elementsJson(const FieldSchema& field, const FieldValue& value, DataType scalarType) {
    std::vector<std::string> items;
    for (const TensorDesc& tensor : value.tensors) {
        items.push_back(tensorDescJson(tensor));
    }
    for (const OperatorDesc& activation : value.activations) {
        items.push_back(withFields(JsonObject().addText("Type", activation.schema->name), activation).text());
    }
    for (const float number : value.numbers) {
        items.push_back(jsonNumber(Scalar::of(DataType::Float32, number)));
    }
    for (const Index integer : value.integers) {
        if (field.kind == FieldKind::Enum) {
            items.push_back(enumJson(integer, *field.enumeration));
        } else if (field.kind == FieldKind::Scalar) {
            items.push_back(jsonNumber(Scalar{scalarType, static_cast<std::uint64_t>(integer)}));
        } else if (field.kind == FieldKind::Bool) {
            items.emplace_back(integer != 0 ? "true" : "false");
        } else {
            items.push_back(std::to_string(integer));
        }
    }
    return items;
}

JsonObject withFields(JsonObject object, const OperatorDesc& desc) {
    for (std::size_t index = 0; index < desc.fields.size(); ++index) {
        const FieldSchema& field = desc.schema->fields[index];
        const std::vector<std::string> items = elementsJson(field, desc.fields[index], scalarTypeOf(desc));
        if (items.empty()) {
            continue;
        }
        if (field.kind == FieldKind::ScaleBias) {
            object.add(field.name, JsonObject().add("Scale", items[0]).add("Bias", items[1]).text());
        } else if (field.kind == FieldKind::Size2d) {
            object.add(field.name, JsonObject().add("Width", items[0]).add("Height", items[1]).text());
        } else {
            object.add(field.name, field.isArray() ? jsonList(items) : items[0]);
        }
    }
    return object;
}

} // namespace

Index readEnum(const Json& value, const EnumSchema& enumeration) {
    if (value.isNumber()) {
        return readUint(value);
    }
    const std::string prefix = std::string(enumeration.name) + '_';
    const std::string upper = upperCase(value.text());
    const std::string name = upper.substr(upper.starts_with(prefix) ? prefix.size() : 0);
    std::vector<std::string_view> known(enumeration.values.begin(), enumeration.values.end());
    known.insert(known.end(), enumeration.extensions.begin(), enumeration.extensions.end());
    const auto found = std::find(known.begin(), known.end(), name);
    if (found == known.end()) {
        const std::vector<std::string> names(known.begin(), known.end());
        value.refuse("it must be one of " + joined(names) + didYouMean(name, names));
    }
    return found - known.begin();
}

DataType readDataType(const Json& value) {
    return static_cast<DataType>(readEnum(value, dataTypeEnum()));
}

std::uint32_t readExecutionFlags(const Json& value) {
    return readFlags(value, executionFlags);
}

std::string executionFlagsJson(std::uint32_t flags) {
    return flagsJson(flags, executionFlags);
}

TensorDesc readTensorDesc(const Json& value) {
    if (const std::optional<Json> type = value.find("Type"); type && readEnum(*type, tensorTypes) != 1) {
        type->refuse("it must be BUFFER");
    }
    if (const std::optional<Json> inner = value.find("Desc")) {
        value.allowKeys({"Type", "Desc"});
        return readTensorDesc(*inner);
    }
    value.allowKeys({"DataType", "Sizes", "Strides", "Flags", "TotalTensorSizeInBytes", "GuaranteedBaseOffsetAlignment",
                     "DimensionCount", "Type"});
    TensorDesc tensor{.type = readDataType(value["DataType"]), .sizes = readUints(value["Sizes"])};
    const Index rank = std::ssize(tensor.sizes);
    if (const std::optional<Json> count = value.find("DimensionCount"); count && readUint(*count) != rank) {
        count->refuse(fmt::format("Sizes is a list of {}", rank));
    }
    if (const std::optional<Json> strides = value.find("Strides")) {
        tensor.strides = readUints(*strides);
        if (!tensor.strides.empty() && strides->size() != rank) {
            strides->refuse(fmt::format("it must be as long as Sizes, a list of {}", rank));
        }
    }
    if (const std::optional<Json> flags = value.find("Flags")) {
        tensor.flags = readFlags(*flags, tensorFlags);
    }
    if (const std::optional<Json> alignment = value.find("GuaranteedBaseOffsetAlignment")) {
        tensor.alignment = readUint(*alignment);
    }
    const std::optional<Json> totalBytes = value.find("TotalTensorSizeInBytes");
    tensor.totalBytes = totalBytes ? totalBytes->scalar(DataType::Uint64).bits : defaultTotalBytes(tensor);
    return tensor;
}

std::string tensorDescJson(const TensorDesc& tensor) {
    JsonObject object;
    object.add("DataType", enumJson(static_cast<Index>(tensor.type), dataTypeEnum()));
    object.add("Sizes", toString(tensor.sizes));
    if (!tensor.strides.empty()) {
        object.add("Strides", toString(tensor.strides));
    }
    if (tensor.flags != 0) {
        object.add("Flags", flagsJson(tensor.flags, tensorFlags));
    }
    if (tensor.totalBytes != defaultTotalBytes(tensor)) {
        object.add("TotalTensorSizeInBytes", std::to_string(tensor.totalBytes));
    }
    if (tensor.alignment != 0) {
        object.add("GuaranteedBaseOffsetAlignment", std::to_string(tensor.alignment));
    }
    return object.text();
}

OperatorDesc readOperatorDesc(const Json& type, const Json& desc) {
    return readFields(type, desc, false);
}

std::string operatorTypeName(const OperatorDesc& desc) {
    return std::string("DML_OPERATOR_") + desc.schema->name;
}

std::string operatorDescJson(const OperatorDesc& desc, int indent) {
    return withFields({}, desc).text(indent);
}

} // namespace dmlref::format
