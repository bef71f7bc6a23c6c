#pragma once

#include "core/function_ref.h"
#include "format/case.h"

namespace dmlref::generate {

/// A simpler case for which `stillFails` holds: without the bindings, strides and optional fields that do not matter,
/// with smaller sizes, and with plainer data. Any case of one valid operator will do, not only a generated one; others
/// come back as they are. The result has no expected values, so `stillFails` must judge by the oracle.
format::Case shrink(const format::Case& failing, FunctionRef<bool(const format::Case&)> stillFails,
                    Index mostTries = 2000);

/// The case with another desc, whose tensors are nowhere larger. Each input keeps its first elements along every axis,
/// or its last.
format::Case withDesc(const format::Case& original, OperatorDesc desc, bool keepsLast = false);

} // namespace dmlref::generate
