#pragma once

#include "generate/coverage.h"
#include "generate/draft.h"

namespace dmlref::generate {

/// A case without its data, which is drawn only for those that are kept.
struct Candidate {
    format::Case testCase;
    Style style = Style::Ordinary;
    Specials specials;
    /// By slot name.
    std::map<std::string, Values> values;
    Features features;
    /// Whether tensors of one size and kind get the same data in every operator, so that a suite stores it once.
    bool sharesData = false;

    /// Runs the draft's recipe. The tensors are packed.
    static Candidate from(Draft& draft);

    /// The case with data, called "OPERATOR/seedN-LABEL-type-style".
    format::Case withData(std::uint64_t seed, std::string_view label, DataType type, Index attempt = 0) const;
    /// The same, with the first data on which it is a sound test (see vetting.h). Empty when a few draws give none.
    std::optional<format::Case> withVettedData(std::uint64_t seed, std::string_view label, DataType type) const;
};

} // namespace dmlref::generate
