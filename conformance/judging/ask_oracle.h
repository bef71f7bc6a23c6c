#pragma once

#include "format/case.h"
#include "oracle/oracle.h"

namespace dmlref::conformance {

/// The oracle's verdict on `outputs`, which has every output of a valid case. Throws InvalidArgument for an invalid
/// one.
oracle::Verdict askOracle(const format::Case& testCase, const format::Buffers& outputs, oracle::Profile profile);

} // namespace dmlref::conformance
