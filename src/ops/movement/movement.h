// Operators that rearrange elements without changing them. Most are two views and a copy.
#pragma once

#include "ops/registry.h"

namespace dmlref::ops {

void addFolding(Registry& registry);
void addPadding(Registry& registry);
void addRearranging(Registry& registry);
void addSlicing(Registry& registry);

} // namespace dmlref::ops
