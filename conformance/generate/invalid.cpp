#include "generate/invalid.h"

#include <algorithm>

namespace dmlref::generate {
namespace {

/// A random field for which `applies(schema, value)` holds, or -1.
template <typename Predicate>
Index anyField(const OperatorDesc& desc, Random& random, const Predicate& applies) {
    for (const Index index : random.permutation(std::ssize(desc.fields))) {
        if (applies(desc.schema->fields[index], desc.fields[index])) {
            return index;
        }
    }
    return -1;
}

bool holdsTensor(const FieldSchema&, const FieldValue& value) {
    return !value.tensors.empty();
}

/// A random field of the groups that holds a tensor, as does another of its group; or -1.
Index anyTiedField(const OperatorDesc& desc, std::span<const FieldSet> groups, Random& random) {
    FieldSet present = 0;
    for (std::size_t index = 0; index < desc.fields.size(); ++index) {
        present |= desc.fields[index].tensors.empty() ? 0 : 1U << index;
    }
    return anyField(desc, random, [&](const FieldSchema& field, const FieldValue&) {
        const FieldSet self = present & 1U << (&field - desc.schema->fields.data());
        return std::any_of(groups.begin(), groups.end(),
                           [&](FieldSet group) { return (group & self) != 0 && std::popcount(group & present) > 1; });
    });
}

void retype(TensorDesc& tensor, DataType type) {
    tensor = TensorDesc::of(type, tensor.sizes);
}

void resize(TensorDesc& tensor, Index axis, Index size) {
    tensor.sizes[axis] = size;
    tensor = TensorDesc::of(tensor.type, tensor.sizes);
}

void setRank(TensorDesc& tensor, Index rank) {
    tensor.sizes.insert(tensor.sizes.begin(), rank - std::ssize(tensor.sizes), 1);
}

std::string unsupportedType(OperatorDesc& desc, const Draft& draft) {
    const Index index = anyField(desc, draft.random, holdsTensor);
    const TypeSet everyType = (1U << dataTypeEnum().values.size()) - 2;
    const DataType was = desc.fields[index].tensors[0].type;
    const DataType type = draft.random.pick(typesIn(everyType & ~desc.schema->fields[index].types));
    // Tensors that shared its type go on doing so, or a check of that rule would be enough to pass.
    for (FieldValue& value : desc.fields) {
        for (TensorDesc& tensor : value.tensors) {
            retype(tensor, tensor.type == was ? type : tensor.type);
        }
    }
    return fmt::format("{} cannot be {}.", desc.schema->fields[index].name, type);
}

std::string differentTypes(OperatorDesc& desc, const Draft& draft) {
    const Index index = anyTiedField(desc, desc.schema->sameType, draft.random);
    if (index < 0) {
        return "";
    }
    TensorDesc& tensor = desc.fields[index].tensors[0];
    const TypeSet others = desc.schema->fields[index].types & ~typeSet({tensor.type});
    if (others == 0) {
        return "";
    }
    retype(tensor, draft.random.pick(typesIn(others)));
    return fmt::format("{} lacks the type of the tensors that it is tied to.", desc.schema->fields[index].name);
}

std::string rankTooHigh(OperatorDesc& desc, const Draft&) {
    for (std::size_t index = 0; index < desc.fields.size(); ++index) {
        for (TensorDesc& tensor : desc.fields[index].tensors) {
            setRank(tensor, desc.schema->fields[index].maxRank + 1);
        }
    }
    return "Each tensor has one dimension more than it may.";
}

std::string differentRanks(OperatorDesc& desc, const Draft& draft) {
    const Index index = anyTiedField(desc, desc.schema->sameRank, draft.random);
    if (index < 0 || std::ssize(desc.fields[index].tensors[0].sizes) == desc.schema->fields[index].maxRank) {
        return "";
    }
    TensorDesc& tensor = desc.fields[index].tensors[0];
    setRank(tensor, std::ssize(tensor.sizes) + 1);
    return fmt::format("{} lacks the rank of the tensors that it is tied to.", desc.schema->fields[index].name);
}

std::string wrongOutputSize(OperatorDesc& desc, const Draft& draft) {
    if (!draft.outputSizeIsDetermined) {
        return "";
    }
    const Index index = anyField(desc, draft.random, [](const FieldSchema& field, const FieldValue& value) {
        return field.kind == FieldKind::Output && !value.tensors.empty();
    });
    TensorDesc& tensor = desc.fields[index].tensors[0];
    resize(tensor, 0, tensor.sizes[0] + 1);
    return fmt::format("The first size of {} is too large by 1.", desc.schema->fields[index].name);
}

std::string zeroSize(OperatorDesc& desc, const Draft& draft) {
    const Index index = anyField(desc, draft.random, holdsTensor);
    desc.fields[index].tensors[0].sizes.back() = 0;
    return fmt::format("{} has a size of 0.", desc.schema->fields[index].name);
}

std::string bufferTooSmall(OperatorDesc& desc, const Draft& draft) {
    const Index index = anyField(desc, draft.random, holdsTensor);
    desc.fields[index].tensors[0].totalBytes -= 4;
    return fmt::format("The TotalTensorSizeInBytes of {} is too small by 4.", desc.schema->fields[index].name);
}

std::string missingTensor(OperatorDesc& desc, const Draft& draft) {
    const Index index = anyField(desc, draft.random, [](const FieldSchema& field, const FieldValue&) {
        return field.isTensor() && !field.optional && !field.isArray();
    });
    if (index < 0) {
        return "";
    }
    desc.fields[index].tensors.clear();
    return fmt::format("{} is required.", desc.schema->fields[index].name);
}

std::string ownedOutput(OperatorDesc& desc, const Draft& draft) {
    const Index index = anyField(desc, draft.random, [](const FieldSchema& field, const FieldValue& value) {
        return field.kind == FieldKind::Output && !value.tensors.empty();
    });
    desc.fields[index].tensors[0].flags = TensorDesc::ownedByDmlFlag;
    return "Only an input can be OWNED_BY_DML.";
}

std::string unknownEnum(OperatorDesc& desc, const Draft& draft) {
    const Index index = anyField(
        desc, draft.random, [](const FieldSchema& field, const FieldValue&) { return field.kind == FieldKind::Enum; });
    if (index < 0) {
        return "";
    }
    const FieldSchema& field = desc.schema->fields[index];
    desc.fields[index].integers = {field.enumeration->valueCount(Extensions::Allowed)};
    return fmt::format("{} is no value of {}.", field.name, field.enumeration->name);
}

std::string axisTooHigh(OperatorDesc& desc, const Draft& draft) {
    const char* name = draft.hasField("Axis") ? "Axis" : "Axes";
    if (!draft.hasField(name)) {
        return "";
    }
    desc[name].integers.back() = std::ssize(slotsOf(desc, FieldKind::Input)[0].tensor->sizes);
    return "An axis must be below the rank.";
}

std::string wrongDimensionCount(OperatorDesc& desc, const Draft& draft) {
    if (!draft.hasField("DimensionCount")) {
        return "";
    }
    const Index countField = desc.schema->indexOf("DimensionCount");
    ++desc.fields[countField].integers[0];
    for (std::size_t index = 0; index < desc.fields.size(); ++index) {
        FieldValue& value = desc.fields[index];
        if (desc.schema->fields[index].countField != countField) {
            continue;
        }
        if (value.numbers.empty()) {
            value.integers.push_back(1);
        } else {
            value.numbers.push_back(1);
        }
    }
    return "DimensionCount and its arrays do not fit the tensors' rank.";
}

std::string unfusableActivation(OperatorDesc& desc, const Draft& draft) {
    if (!draft.hasField("FusedActivation")) {
        return "";
    }
    desc["FusedActivation"].activations = {OperatorDesc(OperatorType::ActivationHardmax)};
    return "ACTIVATION_HARDMAX cannot be fused.";
}

std::string ownedRecurrentInput(OperatorDesc& desc, const Draft& draft) {
    if (canOwnInputs(draft.schema())) {
        return "";
    }
    desc["WeightTensor"].tensors[0].flags = TensorDesc::ownedByDmlFlag;
    return "No input of a recurrent operator can be OWNED_BY_DML.";
}

constexpr Violation violations[] = {
    {"unsupported-type", unsupportedType},
    {"different-types", differentTypes},
    {"rank-too-high", rankTooHigh},
    {"different-ranks", differentRanks},
    {"wrong-output-size", wrongOutputSize},
    {"zero-size", zeroSize},
    {"buffer-too-small", bufferTooSmall},
    {"missing-tensor", missingTensor},
    {"owned-output", ownedOutput},
    {"owned-input", ownedRecurrentInput},
    {"unknown-enum", unknownEnum},
    {"axis-too-high", axisTooHigh},
    {"wrong-dimension-count", wrongDimensionCount},
    {"unfusable-activation", unfusableActivation},
};

} // namespace

std::span<const Violation> allViolations() {
    return violations;
}

} // namespace dmlref::generate
