// Seeded suites. docs/generated-suites.md says what they hold.
#pragma once

#include "generate/coverage.h"

namespace dmlref::generate {

/// A spread of element counts, for Options::elements.
inline std::vector<Index> elementsUpTo(Index most) {
    return {16, most / 16, most / 4, most};
}

struct Options {
    std::uint64_t seed = 1;
    /// The least number of valid cases of each operator.
    Index count = 12;
    /// Each case takes one of these as the rough element count of its largest tensor.
    std::vector<Index> elements = elementsUpTo(1024);
    /// Whether cases are added, invalid ones too, until every goal of the coverage is reached, and whether they are
    /// vetted (see vetting.h). Tests of the oracle need draws that it had no say in.
    bool reachesGoals = true;
    Scope scope = {};
};

/// The random cases of one operator. They depend on nothing but the options, and have no expected values: the oracle
/// judges them. Adds the operator's goals to `coverage`, and what the cases reach.
std::vector<format::Case> generateCases(const OperatorSchema& schema, const Options& options, Coverage& coverage);

} // namespace dmlref::generate
