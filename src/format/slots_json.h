// Objects with one value per tensor, where a field that holds several tensors has a list of values.
#pragma once

#include "core/desc.h"
#include "core/function_ref.h"
#include "format/json.h"

namespace dmlref::format {

/// Calls `visit(position in slots, value)` for each slot that `object` gives a value. Refuses any other key.
void forEachSlotValue(const Json& object, std::span<const Slot> slots, FunctionRef<void(Index, const Json&)> visit);

/// `values` has one JSON text per slot, empty for one that is left out.
std::string slotValuesJson(std::span<const Slot> slots, const std::vector<std::string>& values, int indent = -1);

} // namespace dmlref::format
