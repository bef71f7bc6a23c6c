// What transfer.h's copy and fill do, on the calling thread: for pieces that a task moves in and out of its scratch.
#pragma once

#include "core/tensor.h"

namespace dmlref::simd {

/// Copies between views of equal sizes. Equal storage types keep every bit.
void copyTile(const Tensor& source, const Tensor& target);

/// Sets every element to 0.
void clearTile(const Tensor& target);

} // namespace dmlref::simd
