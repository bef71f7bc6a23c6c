#include "backends/capabilities.h"

#include "ops/operator.h"
#include "runtime/feature_level.h"

namespace dmlref::conformance {
namespace {

/// Any DirectML that knows the operator must refuse an invalid desc of it.
runtime::Need needOfAny(const OperatorDesc& desc) {
    try {
        return runtime::needOf(ops::Operator(desc).desc());
    } catch (const InvalidArgument&) {
        return {desc.schema->since, desc.schema->name};
    }
}

} // namespace

Capabilities::Capabilities(const Devices& devices) : hasExtensions_(devices.extensible != nullptr) {
    IDMLDevice* device = devices.dml.Get();
    // One level at a time: a library from before this query, or one that refuses a level it never heard of, just fails.
    for (const std::uint32_t level : runtime::featureLevels) {
        const DML_FEATURE_LEVEL requested[] = {DML_FEATURE_LEVEL_1_0, static_cast<DML_FEATURE_LEVEL>(level)};
        const DML_FEATURE_QUERY_FEATURE_LEVELS query{2, requested};
        DML_FEATURE_DATA_FEATURE_LEVELS answer{};
        if (FAILED(device->CheckFeatureSupport(DML_FEATURE_FEATURE_LEVELS, sizeof query, &query, sizeof answer,
                                               &answer)) ||
            answer.MaxSupportedFeatureLevel < requested[1]) {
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

std::string Capabilities::whyUnsupported(const format::Case& testCase) const {
    const std::vector<const OperatorDesc*> descs = testCase.descs();
    runtime::Need need;
    if (testCase.graph) {
        need.raise(DML_FEATURE_LEVEL_2_1, "a graph");
        need.raise(descs.size() < testCase.graph->nodes.size() ? DML_FEATURE_LEVEL_6_2 : 0, "a constant node");
    }
    for (const OperatorDesc* desc : descs) {
        const std::string extension = extensionIn(*desc);
        if (!extension.empty() && !hasExtensions_ && testCase.extensions() == Extensions::Allowed) {
            return fmt::format("{} is an extension of dmlref, which DirectML lacks", extension);
        }
        for (const FieldValue& field : desc->fields) {
            for (const TensorDesc& tensor : field.tensors) {
                if (bitsOf(tensor.type) != 0 && !isExtension(tensor.type) && !contains(types_, tensor.type)) {
                    return fmt::format("the device does not support {}", tensor.type);
                }
            }
        }
        if (level_ < runtime::latestFeatureLevel) {
            const runtime::Need own = needOfAny(*desc);
            need.raise(own.level, own.what);
        }
    }
    return need.level <= level_ ? ""
                                : fmt::format("{} needs feature level {}, and the device has {}", need.what,
                                              runtime::featureLevelName(need.level), runtime::featureLevelName(level_));
}

} // namespace dmlref::conformance
