// What every gather and scatter operator does, once its tensors are viewed in one way.
#pragma once

#include "core/tensor.h"

namespace dmlref::ops {

/// Pairs each item[at] with table[at, indices[at]], where `at` runs over the outer axes. The table has stride 0 along
/// those that it does not depend on.
struct Lookup {
    /// [outer..., one axis for each index of a tuple..., inner...]
    Tensor table;
    /// [outer..., tuple length]
    Tensor indices;
    /// [outer..., inner...]
    Tensor items;
};

/// Copies from the table to the items. An index out of range is clamped, and its item undefined.
void gatherItems(const Lookup& lookup);

/// Copies from the items to the table, where the later of two wins; if they differ, the element is undefined. An item
/// with an index out of range is skipped, and the result is then false.
[[nodiscard]] bool scatterItems(const Lookup& lookup);

} // namespace dmlref::ops
