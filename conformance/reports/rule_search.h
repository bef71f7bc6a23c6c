// Finds short rules, such as "GEMM, FLOAT16, the inner size > 32", that tell failing cases from passing ones.
#pragma once

#include "judging/outcome.h"

namespace dmlref::conformance {

struct Rule {
    /// All hold, the most general first. There may be none.
    std::vector<std::string> conditions;
    /// Indices into the outcomes.
    std::vector<Index> failures;
    /// The cases that pass although they meet the conditions.
    Index passesInside = 0;
    /// The cases that pass and meet all but the last.
    Index passesBeside = 0;
};

/// Takes the best rule, sets its failures aside, and goes on while a rule holds for several failures and for fewer
/// passes. So a failure is in one rule at most.
std::vector<Rule> findRules(const std::vector<Outcome>& outcomes, const std::vector<Index>& failures);

} // namespace dmlref::conformance
