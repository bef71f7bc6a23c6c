// Finds the first node of a graph that a backend gets wrong. docs/graphs.md describes the steps.
#pragma once

#include "judging/judge.h"

namespace dmlref::conformance {

struct Finding {
    Outcome outcome;
    /// Of a graph that fails: parts of it that should fail in the same way, the simplest first.
    std::vector<format::Case> culprits;
};

/// Judges a result as Judge::judge does, and that of a graph node by node too. Without a backend, only the
/// intermediates that the result holds can tell.
Finding judgeAndLocalize(const format::Case& testCase, format::Result result, Judge& judge, Backend* backend);

/// Runs a case; a graph with all of its intermediates as further outputs, if the backend can.
format::Result runWithIntermediates(const format::Case& testCase, Backend& backend);

} // namespace dmlref::conformance
