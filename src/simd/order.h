// What strides say about the best way through a tensor.
#pragma once

#include "simd/block.h"

#include <vector>

namespace dmlref::simd {

/// The axes from the one whose elements lie furthest apart to the closest; those of size 1 come first. Permuted so, a
/// tensor of any layout is walked through memory in order.
Dims memoryOrder(const Tensor& tensor);

/// Whether the view repeats one element.
bool isUniform(const Tensor& tensor);

/// Lists the offsets of a view's elements, from row-major position `first` on. A merged view is quickest.
void listOffsets(const Tensor& view, Index first, Block<Index> offsets);

/// All of them, from 0 on.
void listOffsets(const Dims& sizes, const Dims& strides, std::vector<Index>& offsets);

} // namespace dmlref::simd
