// Matrix products on compute-type values. Each element of a product is one chain of multiply-adds in the order of k,
// so its bits depend on neither the tiling, the threads nor the vector width.
#pragma once

#include "simd/block.h"

namespace dmlref::simd {

/// The rows of a product that the kernel keeps in registers.
inline constexpr Index kernelRows = 6;

/// The kernel reads and writes rows in whole vectors, so each row has room for a multiple of this many columns.
inline constexpr Index columnPadding = 16;

/// A mutable row-major view.
template <std::floating_point T>
struct Matrix {
    T* data = nullptr;
    Index rows = 0;
    Index columns = 0;
    Index stride = 0;

    Block<T> row(Index index) const { return {data + index * stride, columns}; }
    Matrix rowRange(Index first, Index count) const { return {data + first * stride, count, columns, stride}; }
    Matrix columnRange(Index first, Index count) const { return {data + first, rows, count, stride}; }
    Matrix corner(Index rowCount, Index columnCount) const { return {data, rowCount, columnCount, stride}; }
    Tensor tensor() const {
        Tensor view = Tensor::over(data, dataTypeOf<T>, {rows, columns});
        view.strides[0] = stride;
        return view;
    }
};

/// A Matrix that owns its values, which start out unset. Its rows have the padding that a product needs.
template <std::floating_point T>
class ScratchMatrix : public Matrix<T> {
public:
    ScratchMatrix(Index rows, Index columns)
        : Matrix<T>{nullptr, rows, columns, strideFor(columns)}, storage_(checkedMultiply(rows, this->stride)) {
        this->data = storage_.data();
    }

private:
    // Rows that lie a large power of two apart would evict each other from the cache.
    static Index strideFor(Index columns) {
        const Index padded = roundUp(columns, columnPadding);
        return padded % 128 == 0 ? padded + columnPadding : padded;
    }
    Scratch<T> storage_;
};

enum class Sums { Start, Continue };

/// c = a * b, or with Sums::Continue c += a * b, on the calling thread. Row k of b is at `b + rowOffsets[k]`; rows may
/// overlap, as the windows of a convolution do. The rows of c must be padded, and those of b readable as far.
template <std::floating_point T>
void multiplyRows(Matrix<T> a, const T* b, const Index* rowOffsets, Matrix<T> c, Sums sums);

} // namespace dmlref::simd
