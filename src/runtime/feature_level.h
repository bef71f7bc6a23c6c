// What an older DirectML would refuse.
#pragma once

#include "core/desc.h"

namespace dmlref::runtime {

/// Every DML_FEATURE_LEVEL.
constexpr std::uint32_t featureLevels[] = {0x1000, 0x2000, 0x2100, 0x3000, 0x3100, 0x4000, 0x4100, 0x5000,
                                           0x5100, 0x5200, 0x6000, 0x6100, 0x6200, 0x6300, 0x6400};

constexpr std::uint32_t latestFeatureLevel = std::end(featureLevels)[-1];

/// "6_4"
std::string featureLevelName(std::uint32_t level);

/// The first level at which any operator takes the type.
std::uint32_t featureLevelOf(DataType type);

/// The part of a desc that needs the highest level.
struct Need {
    std::uint32_t level = 0;
    std::string what;

    void raise(std::uint32_t to, const std::string& because) {
        if (to > level) {
            *this = {to, because};
        }
    }
};

/// Of a valid desc.
Need needOf(const OperatorDesc& desc);

/// Throws InvalidArgument, which names the level that `what` needs, when that is above the cap.
void requireFeatureLevel(std::uint32_t cap, std::uint32_t needed, const std::string& what);

/// Likewise for the part of a valid desc that needs the highest level.
void requireFeatureLevel(std::uint32_t cap, const OperatorDesc& desc);

} // namespace dmlref::runtime
