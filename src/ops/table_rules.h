#pragma once

#include "core/desc.h"

namespace dmlref::ops {

/// Applies every rule that data/operators/ states: required fields, array lengths, enum values, valid tensor descs,
/// ranks, types, equal types, ranks and sizes, and what may be fused. Throws InvalidArgument.
void checkAgainstTable(const OperatorDesc& desc, Extensions extensions);

} // namespace dmlref::ops
