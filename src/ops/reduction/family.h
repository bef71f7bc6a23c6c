// The parts of addReductionOperators, one for each source file.
#pragma once

#include "ops/registry.h"

namespace dmlref::ops {

void addScanOperators(Registry& registry);
void addSoftmaxOperators(Registry& registry);

} // namespace dmlref::ops
