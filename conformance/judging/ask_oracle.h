#pragma once

#include "format/case.h"
#include "oracle/oracle.h"

namespace dmlref::conformance {

/// The oracle's verdict on `outputs`, which has every output of a valid case. Throws InvalidArgument for an invalid
/// one. `roundedInputs` names those that a backend may have used wider than they stand in the case.
oracle::Verdict askOracle(const format::Case& testCase, const format::Buffers& outputs, oracle::Profile profile,
                          std::span<const std::string> roundedInputs = {});

} // namespace dmlref::conformance
