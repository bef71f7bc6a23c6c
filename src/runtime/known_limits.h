#pragma once

#include "core/desc.h"

namespace dmlref::runtime {

/// Describes how a valid desc passes a limit that DirectML has and does not document; empty when it passes none.
std::string findLimitPassed(const OperatorDesc& desc);

} // namespace dmlref::runtime
