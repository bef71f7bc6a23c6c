#pragma once

#include "check/suite.h"
#include "judging/judge.h"

namespace dmlref::conformance {

/// What --shrink does with a failure.
class Shrinker {
public:
    Shrinker(Backend& backend, Judge& judge, const Suite& suite, format::Path folder)
        : backend_(backend), judge_(judge), suite_(suite), folder_(std::move(folder)) {}

    /// Writes the smallest case found that fails in the same way, and names its file in the outcome. A graph
    /// gives way to the first of its `culprits` that does.
    void shrink(const format::Case& failing, std::span<const format::Case> culprits, Outcome& outcome);

private:
    void shrinkCase(const format::Case& failing, Outcome& outcome);
    bool failsLike(const format::Case& candidate, const Outcome& original);
    /// Never in place of another file. Returns the path.
    format::Path save(format::Case small) const;

    Backend& backend_;
    Judge& judge_;
    const Suite& suite_;
    format::Path folder_;
};

} // namespace dmlref::conformance
