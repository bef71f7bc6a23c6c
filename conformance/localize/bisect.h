#pragma once

#include "localize/parts.h"

namespace dmlref::conformance {

/// Drops halves, then quarters and so on down to single nodes, for as long as what is left `stillFails`. Unless the
/// tries run out, no node can be dropped from what is returned. It is never empty.
Nodes bisect(Nodes failing, FunctionRef<bool(const Nodes&)> stillFails, Index mostTries);

} // namespace dmlref::conformance
