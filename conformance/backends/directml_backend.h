#pragma once

#include "backends/backend.h"

#include <functional>

namespace dmlref::conformance {

struct Devices;

struct BenchSettings {
    /// 0: as many as take about a second, and at least 5.
    Index repeats = 0;
    Index dispatchesPerList = 1;
};

struct Timing {
    /// Without outputs. It says why, when there are no times.
    format::Result result;
    /// Of one dispatch, for each repeat.
    std::vector<double> seconds;
};

/// Drives any DirectML through its public API.
class DirectMlBackend : public Backend {
public:
    /// `open` is called at once, and again after a device removal.
    static std::unique_ptr<DirectMlBackend> make(std::function<Devices()> open, bool isReference, Index maxCaseBytes,
                                                 std::string profile = {});

    /// Like run, but times the execution alone.
    virtual Timing time(const format::Case& testCase, const BenchSettings& settings) = 0;
};

} // namespace dmlref::conformance
