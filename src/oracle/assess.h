// From bounds to a verdict on one output.
#pragma once

#include "oracle/oracle.h"
#include "oracle/output_check.h"

namespace dmlref::oracle {

/// ElementFacts::errorOverBound of one element.
double errorOverBound(const OutputCheck& check, Index i);

/// All but the stray bytes and the likely causes.
TensorVerdict assess(const OutputCheck& check);

/// Bytes that changed although no element lies there.
struct StrayBytes {
    Index inGaps = 0;
    Index pastEnd = 0;
};

StrayBytes findStrayBytes(const TensorDesc& tensor, const OutputBuffer& buffer);

} // namespace dmlref::oracle
