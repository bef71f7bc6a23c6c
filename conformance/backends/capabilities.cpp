#include "backends/capabilities.h"

#include <set>

namespace dmlref::conformance {
namespace {

std::string levelName(std::uint32_t level) {
    return fmt::format("{}.{}", level >> 12, level >> 8 & 15);
}

} // namespace

Capabilities::Capabilities(IDMLDevice* device) {
    // One level at a time: a library from before this query, or one that refuses a level it never heard of, just fails.
    std::set<std::uint32_t> levels = {DML_FEATURE_LEVEL_2_1, DML_FEATURE_LEVEL_6_2, DML_FEATURE_LEVEL_6_4};
    for (const OperatorSchema& schema : allOperators()) {
        levels.insert(schema.since);
    }
    for (const std::uint32_t level : levels) {
        const auto requested = static_cast<DML_FEATURE_LEVEL>(level);
        const DML_FEATURE_QUERY_FEATURE_LEVELS query{1, &requested};
        DML_FEATURE_DATA_FEATURE_LEVELS answer{};
        if (FAILED(device->CheckFeatureSupport(DML_FEATURE_FEATURE_LEVELS, sizeof query, &query, sizeof answer,
                                               &answer)) ||
            answer.MaxSupportedFeatureLevel < requested) {
            break;
        }
        level_ = level;
    }
    for (std::size_t value = 1; value < dataTypeEnum().values.size(); ++value) {
        const DML_FEATURE_QUERY_TENSOR_DATA_TYPE_SUPPORT query{static_cast<DML_TENSOR_DATA_TYPE>(value)};
        DML_FEATURE_DATA_TENSOR_DATA_TYPE_SUPPORT answer{};
        if (SUCCEEDED(device->CheckFeatureSupport(DML_FEATURE_TENSOR_DATA_TYPE_SUPPORT, sizeof query, &query,
                                                  sizeof answer, &answer)) &&
            answer.IsSupported != 0) {
            types_ |= typeSet({static_cast<DataType>(value)});
        }
    }
}

std::string Capabilities::needsLevel(std::string_view feature, std::uint32_t level) const {
    return fmt::format("{} needs feature level {}, and the device has {}", feature, levelName(level),
                       levelName(level_));
}

std::string Capabilities::whyUnsupported(const OperatorDesc& desc) const {
    if (desc.schema->since > level_) {
        return needsLevel(desc.schema->name, desc.schema->since);
    }
    for (std::size_t index = 0; index < desc.fields.size(); ++index) {
        const FieldValue& field = desc.fields[index];
        for (const TensorDesc& tensor : field.tensors) {
            if (bitsOf(tensor.type) != 0 && !contains(types_, tensor.type)) {
                return fmt::format("the device does not support {}", tensor.type);
            }
        }
        for (const OperatorDesc& activation : field.activations) {
            if (activation.schema->since > level_) {
                return needsLevel(activation.schema->name, activation.schema->since);
            }
        }
        if (const EnumSchema* enumeration = desc.schema->fields[index].enumeration) {
            const Index value = field.integers[0];
            if (value < std::ssize(enumeration->since) && enumeration->since[value] > level_) {
                return needsLevel(enumeration->nameOf(value), enumeration->since[value]);
            }
        }
    }
    return "";
}

std::string Capabilities::whyUnsupported(const format::Case& testCase) const {
    if (testCase.desc) {
        return whyUnsupported(*testCase.desc);
    }
    if (level_ < DML_FEATURE_LEVEL_2_1) {
        return needsLevel("a graph", DML_FEATURE_LEVEL_2_1);
    }
    for (const format::GraphNode& node : testCase.graph->nodes) {
        if (!node.desc && level_ < DML_FEATURE_LEVEL_6_2) {
            return needsLevel("a constant node", DML_FEATURE_LEVEL_6_2);
        }
        if (std::string reason = node.desc ? whyUnsupported(*node.desc) : ""; !reason.empty()) {
            return reason;
        }
    }
    return "";
}

} // namespace dmlref::conformance
