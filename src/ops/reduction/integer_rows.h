#pragma once

#include "ops/descs.h"

namespace dmlref::ops {

/// REDUCE of integers whose groups each lie in one long run of memory. The order of their terms changes nothing, so
/// they are read where they lie, in their own width. Returns false, having done nothing, for any other desc.
bool reduceIntegerRows(const Reduce& op);

} // namespace dmlref::ops
