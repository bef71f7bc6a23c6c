// Matrix products on compute-type values. Each element of a product is one chain of multiply-adds in the order of k,
// so its bits depend on neither the tiling, the threads nor the vector width.
#pragma once

#include "simd/block.h"

namespace dmlref::simd {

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

    /// The elements of a rank-2 tensor that is no larger than this matrix: in place if they can be, else copied here.
    /// Only for reading.
    Matrix<T> viewOf(const Tensor& source) const;

private:
    // Rows that lie a large power of two apart would evict each other from the cache.
    static Index strideFor(Index columns) {
        const Index padded = roundUp(columns, columnPadding);
        return padded % 128 == 0 ? padded + columnPadding : padded;
    }
    Scratch<T> storage_;
};

/// The right-hand side of a product, cut into panels of columns so that the kernel reads memory in order.
template <std::floating_point T>
struct Panels {
    static constexpr Index width = 256 / sizeof(T);

    T* data = nullptr;
    Index depth = 0;
    Index columns = 0;
    Index panelStride = 0;

    Panels depthRange(Index first, Index count) const { return {data + first * width, count, columns, panelStride}; }
    /// `first` is a multiple of `width`.
    Panels columnRange(Index first, Index count) const {
        return {data + first / width * panelStride, depth, count, panelStride};
    }
};

/// Copies a [depth, columns] tensor into a [panels, depth, width] one, with zeros in the columns that are left over.
void packPanels(const Tensor& source, const Tensor& panels);

/// Room for Panels of up to a given size.
template <std::floating_point T>
class ScratchPanels {
public:
    ScratchPanels(Index depth, Index columns) : storage_(checkedMultiply(depth, roundUp(columns, Panels<T>::width))) {}

    /// Fills the room from a [depth, columns] tensor.
    Panels<T> load(const Tensor& source) const;
    /// Likewise from what packPanels wrote, unless that can be used in place.
    Panels<T> loadPacked(const Tensor& panels, Index columns) const;

private:
    Scratch<T> storage_;
};

enum class Sums { Start, Continue };

/// c = a * b, or with Sums::Continue c += a * b, on the calling thread. The rows of c must be padded.
template <std::floating_point T>
void multiply(Matrix<T> a, Panels<T> b, Matrix<T> c, Sums sums = Sums::Start);

/// The same, where row k of b is at `b + rowOffsets[k]`. Rows may overlap, as the windows of a convolution do, and
/// each must be readable up to the padding of c.
template <std::floating_point T>
void multiply(Matrix<T> a, const T* b, const Index* rowOffsets, Matrix<T> c, Sums sums);

} // namespace dmlref::simd
