#include "runtime/feature_level.h"

namespace dmlref::runtime {
namespace {

/// A row of data/type_levels.json, for one operator.
struct TypeLevel {
    OperatorType type;
    Index field;
    TypeSet types;
    /// One bit per ReduceFunction; 0 where that does not matter.
    std::uint32_t functions;
    std::uint32_t level;
};

constexpr TypeLevel typeLevels[] = {
#include "runtime/type_levels.inc"
};

/// A row of data/rank_levels.json, for one operator.
struct RankLevel {
    OperatorType type;
    /// -1 for every tensor.
    Index field;
    /// One bit per rank.
    std::uint32_t ranks;
    std::uint32_t level;
};

constexpr RankLevel rankLevels[] = {
#include "runtime/rank_levels.inc"
};

std::uint32_t levelOfRank(const OperatorDesc& desc, Index field, std::size_t rank) {
    std::uint32_t level = 0;
    for (const RankLevel& row : rankLevels) {
        if (row.type == desc.type() && (row.field < 0 || row.field == field) && (row.ranks >> rank & 1) != 0) {
            level = std::max(level, row.level);
        }
    }
    return level;
}

std::uint32_t levelOfType(const OperatorDesc& desc, Index field, DataType type) {
    std::uint32_t level = featureLevelOf(type);
    for (const TypeLevel& row : typeLevels) {
        if (row.type == desc.type() && row.field == field && contains(row.types, type) &&
            (row.functions == 0 || (row.functions >> desc["Function"].integers[0] & 1) != 0)) {
            level = std::max(level, row.level);
        }
    }
    return level;
}

std::uint32_t levelOfFusion(const OperatorSchema& activation) {
    switch (activation.type) {
    case OperatorType::ElementWiseClip:
        return 0x6000;
    case OperatorType::ActivationSoftmax:
    case OperatorType::ActivationSoftmax1:
        return 0x6100;
    default:
        return activation.since;
    }
}

void addFields(const OperatorDesc& desc, Need& need) {
    for (Index index = 0; index < std::ssize(desc.fields); ++index) {
        const FieldSchema& field = desc.schema->fields[index];
        const FieldValue& value = desc.fields[index];
        for (const TensorDesc& tensor : value.tensors) {
            need.raise(levelOfType(desc, index, tensor.type), fmt::format("{}.DataType {}", field.name, tensor.type));
            need.raise(levelOfRank(desc, index, tensor.sizes.size()),
                       fmt::format("{}.DimensionCount {}", field.name, tensor.sizes.size()));
        }
        for (const OperatorDesc& activation : value.activations) {
            need.raise(levelOfFusion(*activation.schema), fmt::format("{} {}", field.name, activation.schema->name));
        }
        if (field.kind == FieldKind::Enum && value.integers[0] < std::ssize(field.enumeration->since)) {
            const Index choice = value.integers[0];
            need.raise(field.enumeration->since[choice],
                       fmt::format("{} {}", field.name, field.enumeration->nameOf(choice)));
        }
    }
}

/// The rules of single operators that a later level dropped.
void addRelaxedRules(const OperatorDesc& desc, Need& need) {
    using enum OperatorType;
    const auto has = [&](const char* field) { return !desc[field].tensors.empty(); };
    const OperatorType type = desc.type();
    if ((type == MeanVarianceNormalization || type == MeanVarianceNormalization1) &&
        has("ScaleTensor") != has("BiasTensor")) {
        need.raise(0x5200, "only one of ScaleTensor and BiasTensor");
    } else if ((type == ElementWiseQuantizeLinear || type == ElementWiseDequantizeLinear) && !has("ZeroPointTensor")) {
        need.raise(0x6200, "a null ZeroPointTensor");
    } else if (type == ActivationSoftplus && desc["Steepness"].numbers[0] < 1) {
        need.raise(0x6400, "a Steepness below 1");
    }
}

} // namespace

std::string featureLevelName(std::uint32_t level) {
    return fmt::format("{}_{}", level >> 12, level >> 8 & 15);
}

std::uint32_t featureLevelOf(DataType type) {
    return bitsOf(type) == 4 ? 0x6300 : bitsOf(type) == 64 ? 0x3000 : 0x1000;
}

void requireFeatureLevel(std::uint32_t cap, std::uint32_t needed, const std::string& what) {
    if (needed > cap) {
        throw InvalidArgument(
            fmt::format("{} needs DML_FEATURE_LEVEL_{}, and DMLREF_FEATURE_LEVEL caps this device at {}", what,
                        featureLevelName(needed), featureLevelName(cap)));
    }
}

Need needOf(const OperatorDesc& desc) {
    Need need{desc.schema->since, "the operator"};
    addFields(desc, need);
    addRelaxedRules(desc, need);
    need.what = fmt::format("DML_OPERATOR_{}: {}", desc.schema->name, need.what);
    return need;
}

void requireFeatureLevel(std::uint32_t cap, const OperatorDesc& desc) {
    if (cap != latestFeatureLevel) {
        const Need need = needOf(desc);
        requireFeatureLevel(cap, need.level, need.what);
    }
}

} // namespace dmlref::runtime
