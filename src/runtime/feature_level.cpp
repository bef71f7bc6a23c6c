#include "runtime/feature_level.h"

namespace dmlref::runtime {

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

void requireFeatureLevel(std::uint32_t cap, const OperatorDesc& desc) {
    requireFeatureLevel(cap, desc.schema->since, fmt::format("DML_OPERATOR_{}", desc.schema->name));
}

} // namespace dmlref::runtime
