#pragma once

#include "judging/outcome.h"

namespace dmlref::conformance {

/// Failures that may well be one bug.
struct FailureGroup {
    /// What they share: "GEMM, the inner size > 32".
    std::string title;
    /// Indices into the outcomes, the smallest case first.
    std::vector<Index> cases;
    /// Lines of plain text: how cases that pass compare, the operators, and the causes.
    std::vector<std::string> facts;
};

/// Each failure is in one group. The largest come first.
std::vector<FailureGroup> groupFailures(const std::vector<Outcome>& outcomes);

/// A declaration, as --profile takes it, under which all failures that some arithmetic explains would pass.
struct Suggestion {
    std::string profile;
    Index failures = 0;
};

/// `profile` is the one in force.
Suggestion suggestProfile(const std::vector<Outcome>& outcomes, const std::string& profile);

/// "only the last N columns": the same for messages that differ in their numbers alone.
std::string withoutNumbers(std::string_view text);

} // namespace dmlref::conformance
