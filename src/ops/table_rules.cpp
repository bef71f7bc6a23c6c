#include "ops/table_rules.h"

#include "ops/reading.h"

#include <algorithm>

namespace dmlref::ops {
namespace {

constexpr Index maxElements = UINT32_MAX;

TypeSet allowedOf(TypeSet types, Extensions extensions) {
    return extensions == Extensions::Allowed ? withExtensions(types) : types;
}

void checkTensor(const TensorDesc& tensor, const FieldSchema& field, const std::string& name, Extensions extensions) {
    const Index rank = std::ssize(tensor.sizes);
    if (const TypeSet types = allowedOf(field.types, extensions); !contains(types, tensor.type)) {
        refuse(name + ".DataType", tensor.type, "it must be one of {}", namesOf(types));
    }
    require(rank >= field.minRank && rank <= field.maxRank, name + ".DimensionCount", rank, "it must be from {} to {}",
            field.minRank, field.maxRank);
    require(tensor.strides.empty() || std::ssize(tensor.strides) == rank, "the length of " + name + ".Strides",
            tensor.strides.size(), "it must be the rank, {}", rank);
    const Dims sizes(tensor.sizes);
    Index elements = 1;
    for (const Index size : sizes) {
        require(size >= 1, name + ".Sizes", sizes, "no size may be 0");
        require(size <= maxElements / elements, name + ".Sizes", sizes, "a tensor has at most {} elements",
                maxElements);
        elements *= size;
    }
    require(tensor.flags <= TensorDesc::ownedByDmlFlag, name + ".Flags", tensor.flags,
            "the only flag is DML_TENSOR_FLAG_OWNED_BY_DML");
    const auto minimumBytes = static_cast<std::uint64_t>(tensor.minimumBytes());
    require(tensor.totalBytes >= minimumBytes, name + ".TotalTensorSizeInBytes", tensor.totalBytes,
            "it must be a multiple of 4, and for these sizes and strides at least {}", minimumBytes);
    byOurReading([&] {
        require(tensor.totalBytes % 4 == 0, name + ".TotalTensorSizeInBytes", tensor.totalBytes,
                "it must be a multiple of 4");
    });
    require(tensor.alignment == 0 ||
                (std::has_single_bit(tensor.alignment) && tensor.alignment >= bytesOf(tensor.type, 1)),
            name + ".GuaranteedBaseOffsetAlignment", tensor.alignment,
            "it must be 0, or a power of two that is at least the element's size");
    if (field.kind == FieldKind::Output) {
        require(!tensor.ownedByDml(), name + ".Flags", "OWNED_BY_DML", "only an input can be owned");
        for (std::size_t axis = 0; axis < tensor.strides.size(); ++axis) {
            byOurReading([&] {
                require(tensor.strides[axis] != 0 || tensor.sizes[axis] == 1, name + ".Strides", Dims(tensor.strides),
                        "an output may have stride 0 only where its size is 1, and Sizes is {}", sizes);
            });
        }
    }
}

void checkFields(const OperatorDesc& desc, const std::string& prefix, Extensions extensions);

void checkActivation(const OperatorDesc& activation, const FieldSchema& field, const std::string& name) {
    const auto isAllowed = [&](const OperatorSchema& schema) {
        return schema.fusable || std::count(field.alsoFusable.begin(), field.alsoFusable.end(), schema.type) != 0;
    };
    if (!isAllowed(*activation.schema)) {
        std::string allowed;
        for (const OperatorSchema& schema : allOperators()) {
            allowed += isAllowed(schema) ? (allowed.empty() ? "" : ", ") + std::string(schema.name) : "";
        }
        refuse(name + ".Type", activation.schema->name, "it must be one of {}", allowed);
    }
    checkFields(activation, name + ".", Extensions::Refused);
}

/// `prefix` is empty for the outermost desc, and like "FusedActivation." for a nested one.
void checkFields(const OperatorDesc& desc, const std::string& prefix, Extensions extensions) {
    for (std::size_t index = 0; index < desc.fields.size(); ++index) {
        const FieldSchema& field = desc.schema->fields[index];
        const FieldValue& value = desc.fields[index];
        const std::string name = prefix + field.name;
        const auto elementName = [&](std::size_t i) { return field.isArray() ? fmt::format("{}[{}]", name, i) : name; };
        const auto length = static_cast<Index>(value.tensors.size() + value.activations.size() + value.integers.size() +
                                               value.numbers.size());
        if (field.isTensor() && !prefix.empty()) {
            require(length == 0, name, "not null", "a nested activation's tensors must be null");
        } else if (field.isArray()) {
            const Index count = desc.fields[field.countField].integers[0];
            require(length == count, name, length == 0 ? "null" : fmt::format("{} long", length), "{} is {}",
                    desc.schema->fields[field.countField].name, count);
        } else {
            require(length != 0 || field.optional, name, "null", "it is required");
        }
        if (field.kind == FieldKind::Enum) {
            const EnumSchema& choices = *field.enumeration;
            const Index count = choices.valueCount(extensions);
            require(value.integers[0] >= 0 && value.integers[0] < count, name, value.integers[0],
                    "it must be a {}, from 0 to {}", choices.name, count - 1);
        }
        for (std::size_t i = 0; i < value.tensors.size(); ++i) {
            checkTensor(value.tensors[i], field, elementName(i), extensions);
        }
        for (std::size_t i = 0; i < value.activations.size(); ++i) {
            checkActivation(value.activations[i], field, elementName(i));
        }
    }
}

/// Requires `property` to be the same for all present tensors of each group.
template <typename Property>
void checkGroups(std::span<const Slot> slots, std::span<const FieldSet> groups, const char* propertyName,
                 Property property) {
    for (const FieldSet group : groups) {
        const Slot* first = nullptr;
        for (const Slot& slot : slots) {
            if (slot.tensor == nullptr || (group >> slot.field & 1) == 0) {
                continue;
            }
            first = first == nullptr ? &slot : first;
            if (property(*slot.tensor) != property(*first->tensor)) {
                refuse(slot.name + "." + propertyName, property(*slot.tensor), "it must equal {}.{}, which is {}",
                       first->name, propertyName, property(*first->tensor));
            }
        }
    }
}

bool documentsEqualSizes(OperatorType type) {
    using enum OperatorType;
    constexpr OperatorType silent[] = {DiagonalMatrix1,
                                       MeanVarianceNormalization1,
                                       MeanVarianceNormalization2,
                                       ElementWiseQuantizedLinearAdd,
                                       DynamicQuantizeLinear,
                                       Quantize,
                                       Dequantize};
    return std::find(std::begin(silent), std::end(silent), type) == std::end(silent);
}

void checkTypesOfFunction(const OperatorDesc& desc, Extensions extensions) {
    const Index function = desc["Function"].integers[0];
    const std::string name = desc.schema->fields[desc.schema->indexOf("Function")].enumeration->nameOf(function);
    FunctionTypes types = desc.schema->byFunction[function];
    types.input = allowedOf(types.input, extensions);
    types.output = allowedOf(types.output, extensions);
    const DataType input = desc["InputTensor"].tensors[0].type;
    const DataType output = desc["OutputTensor"].tensors[0].type;
    require(contains(types.input, input), "InputTensor.DataType", input, "for {} it must be one of {}", name,
            namesOf(types.input));
    require(contains(types.output, output), "OutputTensor.DataType", output, "for {} it must be one of {}", name,
            namesOf(types.output));
    require(!types.same || input == output, "OutputTensor.DataType", output,
            "for {} it must equal InputTensor.DataType, which is {}", name, input);
}

} // namespace

void checkAgainstTable(const OperatorDesc& desc, Extensions extensions) {
    checkFields(desc, "", extensions);
    std::vector<Slot> slots = slotsOf(desc, FieldKind::Input);
    for (Slot& output : slotsOf(desc, FieldKind::Output)) {
        slots.push_back(std::move(output));
    }
    const OperatorSchema& schema = *desc.schema;
    if (extensions == Extensions::Refused || !schema.mixesTypes) {
        checkGroups(slots, schema.sameType, "DataType", [](const TensorDesc& tensor) { return tensor.type; });
    }
    checkGroups(slots, schema.sameRank, "DimensionCount", [](const TensorDesc& tensor) { return tensor.sizes.size(); });
    const auto checkSizes = [&] {
        checkGroups(slots, schema.sameSizes, "Sizes", [](const TensorDesc& tensor) { return Dims(tensor.sizes); });
    };
    documentsEqualSizes(schema.type) ? checkSizes() : byOurReading(checkSizes);
    if (!schema.byFunction.empty()) {
        checkTypesOfFunction(desc, extensions);
    }
}

} // namespace dmlref::ops
