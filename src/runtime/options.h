#pragma once

#include "core/settings.h"

#include <cstdint>

namespace dmlref::runtime {

constexpr std::uint32_t latestFeatureLevel = 0x6400;

enum class DebugLayer { Off, On, Fatal };

/// What a new device takes from the environment. docs/running-programs.md lists the variables.
struct Options {
    Settings settings;
    DebugLayer debugLayer = DebugLayer::Off;
    std::uint32_t featureLevel = latestFeatureLevel;
    /// Empty for no capture.
    std::string captureFolder;
    std::int64_t captureLimitBytes = 0;

    /// An unknown value throws InvalidArgument.
    static Options fromEnvironment();
};

} // namespace dmlref::runtime
