// Moves elements between tensors of any type and strides, and blocks. Conversions are those of core/element.h.
#pragma once

#include "simd/block.h"

namespace dmlref::simd {

/// Fills `values` with the elements of `source` from row-major position `first` on.
template <ComputeType T>
void read(const Tensor& source, Index first, Block<T> values);

/// The reverse of read.
template <ComputeType T>
void write(const Tensor& target, Index first, Block<T> values);

/// All elements, in row-major order. For rows and parameters: a large tensor should be read block by block.
template <ComputeType T>
Scratch<T> readAll(const Tensor& source) {
    Scratch<T> values(source.count());
    read(source, 0, values);
    return values;
}

/// Copies between views of equal sizes, on all threads. Equal storage types keep every bit.
void copy(const Tensor& source, const Tensor& target);

/// Sets every element, on all threads.
void fill(const Tensor& target, Scalar value);

} // namespace dmlref::simd
