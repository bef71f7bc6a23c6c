// What transfer.h's copy and fill do, on the calling thread: for pieces that a task moves in and out of its scratch.
#pragma once

#include "core/tensor.h"

namespace dmlref::simd {

/// Copies between views of equal sizes. Equal storage types keep every bit.
void copyTile(const Tensor& source, const Tensor& target);

/// transfer.h's read and write, for `count` adjacent values of any type but a 4-bit one.
void readAs(const Tensor& source, Index first, DataType type, std::byte* values, Index count);
void writeAs(const Tensor& target, Index first, DataType type, std::byte* values, Index count);

/// Sets every element to 0.
void clearTile(const Tensor& target);

} // namespace dmlref::simd
