// Products of many small matrices, with one matrix in each lane. They have the bits of any other product.
#pragma once

#include "core/function_ref.h"
#include "simd/block.h"

namespace dmlref::simd {

/// The finished products of some neighbours along one leading axis.
template <std::floating_point T>
struct ProductStack {
    /// Of the first, on the leading axes.
    Dims batch;
    Index axis;
    Index count;
    /// Covers the sums, and values of no meaning.
    Block<T> all;
    /// [rows, columns, count], within `all`.
    Tensor sums;

    /// The same part of a tensor that has the product's sizes, arranged like `sums`.
    Tensor within(const Tensor& full) const;
};

/// Whether starting each product of [..., M, K] and [..., K, N] by itself would take longer than computing it.
bool areSmallAndMany(const Tensor& a, const Tensor& b);

/// Runs on all threads.
template <std::floating_point T>
void multiplySmallMatrices(const Tensor& a, const Tensor& b, FunctionRef<void(const ProductStack<T>&)> finish);

} // namespace dmlref::simd
