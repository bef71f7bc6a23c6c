#pragma once

#include "core/desc.h"
#include "core/function_ref.h"

namespace dmlref::generate {

/// Offers descs that differ from `desc` by smaller sizes, the boldest first, until `accept` returns true; and returns
/// whether it did. It knows no shape rules but those of sliding windows, so many of its offers are invalid. Their
/// strides and byte counts are still the old ones.
bool offerSmallerDescs(const OperatorDesc& desc, FunctionRef<bool(const OperatorDesc&)> accept);

} // namespace dmlref::generate
