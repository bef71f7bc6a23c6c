#pragma once

#include "backends/devices.h"
#include "format/case.h"

namespace dmlref::conformance {

/// What a device says that it supports.
class Capabilities {
public:
    explicit Capabilities(const Devices& devices);

    /// Empty when the device has the feature level, the data types and the extensions that the case needs.
    std::string whyUnsupported(const format::Case& testCase) const;

private:
    std::uint32_t level_ = DML_FEATURE_LEVEL_1_0;
    TypeSet types_ = 0;
    bool hasExtensions_;
};

} // namespace dmlref::conformance
