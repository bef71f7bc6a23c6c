#pragma once

#include "format/case.h"
#include "generate/values.h"

namespace dmlref::generate {

/// Why a valid case would be a poor test, or "": the oracle leaves some of its result unconstrained, or would not fail
/// zeros, or sums that lack their last terms. `values` are those that the inputs were drawn from, by slot name.
std::string flawOf(const format::Case& testCase, const std::map<std::string, Values>& values);

} // namespace dmlref::generate
