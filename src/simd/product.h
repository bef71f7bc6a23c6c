// Matrix products of tensors of any type and strides, a cache-sized piece at a time.
#pragma once

#include "core/function_ref.h"
#include "simd/panels.h"

#include <optional>

namespace dmlref::simd {

/// One side of a product: [..., rows, depth] on the left, [..., depth, columns] on the right.
struct Factor {
    Tensor values;
    /// Subtracted from the values: one for each row on the left, or each column on the right.
    std::optional<Tensor> zeroPoints = {};
    /// On the right: what packFactor made of the values, or null.
    const std::byte* packed = nullptr;
    /// If not 0, `packed` is what packNibbles made with this depth of a block, and `values` has only sizes and a type.
    Index nibbleBlockDepth = 0;

    /// Of a right factor without leading axes. `first` is a multiple of packedColumns.
    Factor columnRange(Index first, Index count) const;
};

/// 0 for a factor that is better left as it is.
Index packedFactorBytes(const Tensor& right);
void packFactor(const Tensor& right, std::byte* packed);

/// Multiplies matrices on the calling thread, and keeps its scratch memory from one product to the next.
template <std::floating_point T>
class Multiplier {
public:
    /// c = a * b, or c += a * b, for factors without leading axes. The rows of c must be padded. With a destination,
    /// the sums end up there, and c is scratch.
    void multiply(const Factor& a, const Factor& b, Matrix<T> c, Sums sums = Sums::Start,
                  const Destination<T>* destination = nullptr);

private:
    Scratch<T> left_{0};
    PanelBuffer right_;
};

/// A finished part of a product.
template <std::floating_point T>
struct ProductTile {
    Dims batch;
    Index row;
    Index column;
    Matrix<T> sums;

    /// The same part of a tensor that has the product's sizes.
    Tensor within(const Tensor& full) const {
        return full.at(batch).slice(0, row, sums.rows).slice(1, column, sums.columns);
    }
};

/// Computes a * b for each index of their leading axes, on all threads, and hands it to `finish` tile by tile. The
/// bias of a PlainFinish has the sizes of its output.
template <std::floating_point T>
void multiplyTensors(const Factor& a, const Factor& b, FunctionRef<void(const ProductTile<T>&)> finish,
                     const std::optional<PlainFinish>& plain = {});

} // namespace dmlref::simd
