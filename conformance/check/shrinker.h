#pragma once

#include "judging/judge.h"

#include <set>

namespace dmlref::conformance {

/// What --shrink does with a failure.
class Shrinker {
public:
    Shrinker(Backend& backend, Judge& judge, format::Path folder)
        : backend_(backend), judge_(judge), folder_(std::move(folder)) {}

    /// Writes the smallest case found that fails in the same way, and names its file in the outcome.
    void shrink(const format::Case& failing, Outcome& outcome);

private:
    bool failsLike(const format::Case& candidate, const Outcome& original);
    format::Path newPathFor(const std::string& name);

    Backend& backend_;
    Judge& judge_;
    format::Path folder_;
    /// In capitals, as some file systems ignore letter case.
    std::set<std::string> usedNames_;
};

} // namespace dmlref::conformance
