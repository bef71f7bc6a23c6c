#pragma once

#include "core/arguments.h"

namespace dmlref::runtime {

/// Describes the first index in the operator's inputs for which DirectML defines no result; empty when there is none.
std::string findIndexOutOfRange(const Arguments& arguments);

} // namespace dmlref::runtime
