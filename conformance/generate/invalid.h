#pragma once

#include "generate/draft.h"

namespace dmlref::generate {

/// A way to spoil a valid desc by breaking one rule.
struct Violation {
    /// For the case's name: "unsupported-type".
    const char* name;
    /// Returns what it did, or "" when it does not apply to this desc, which it then leaves alone.
    std::string (*apply)(OperatorDesc& desc, const Draft& draft);
};

std::span<const Violation> allViolations();

} // namespace dmlref::generate
