// What reports keep of a case once its tensors are gone.
#pragma once

#include "format/case.h"

namespace dmlref::conformance {

/// What a bug may depend on. Each list has the most telling first.
struct Traits {
    /// "FLOAT16", "a strided input", "TransA = TRANSPOSE"
    std::vector<std::string> qualities;
    /// "ATensor.Sizes[-1]", and its value.
    std::vector<std::pair<std::string, double>> measures;
    /// Of all its tensors.
    double elements = 0;
};

Traits traitsOf(const format::Case& testCase);

/// Plain text, cut to a few kilobytes.
struct Exhibit {
    std::string desc;
    /// A line for each input: its first values and its range.
    std::string inputs;
};

Exhibit exhibitOf(const format::Case& testCase);

} // namespace dmlref::conformance
