#pragma once

#include "com/debug.h"
#include "core/settings.h"
#include "runtime/feature_level.h"

#include <cstdint>

namespace dmlref::runtime {

/// What a new device takes from the environment. docs/running-programs.md lists the variables.
struct Options {
    Settings settings;
    com::DebugSettings debug;
    std::uint32_t featureLevel = latestFeatureLevel;
    /// Empty for no capture.
    std::string captureFolder;
    std::int64_t captureLimitBytes = 0;

    /// An unknown value throws InvalidArgument.
    static Options fromEnvironment();
};

} // namespace dmlref::runtime
