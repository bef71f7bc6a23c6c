// Operators whose addresses come from the contents of a tensor.
#pragma once

#include "ops/registry.h"

namespace dmlref::ops {

void addGatherAndScatter(Registry& registry);
void addSearching(Registry& registry);

} // namespace dmlref::ops
