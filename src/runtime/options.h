#pragma once

#include "com/debug.h"
#include "core/settings.h"
#include "runtime/feature_level.h"

#include <cstdint>

namespace dmlref::runtime {

enum class CaptureMode {
    /// Every dispatch, and every node of a graph.
    All,
    /// Of those, the first with each desc.
    Distinct,
    /// Every dispatch, with a graph as one case.
    Graphs,
};

struct CaptureOptions {
    /// Empty for no capture.
    std::string folder;
    std::int64_t limitBytes = 0;
    CaptureMode mode = CaptureMode::All;
};

/// What a new device takes from the environment. docs/running-programs.md lists the variables.
struct Options {
    Settings settings;
    com::DebugSettings debug;
    std::uint32_t featureLevel = latestFeatureLevel;
    CaptureOptions capture;

    /// An unknown value throws InvalidArgument.
    static Options fromEnvironment();
};

} // namespace dmlref::runtime
