#include "simd/matrix.h"

#include "simd/targets/kernels.h"
#include "simd/tile.h"
#include "simd/transfer.h"

#include <algorithm>
#include <array>

namespace dmlref::simd {
namespace {

/// The panels of one pass stay in the second-level cache, and a strip of a in the first.
constexpr Index depthPerPass = 256;
constexpr Index panelsPerPass = 8;

template <typename T>
constexpr auto panelRowOffsets = [] {
    std::array<Index, depthPerPass> offsets{};
    for (Index k = 0; k < depthPerPass; ++k) {
        offsets[k] = k * Panels<T>::width;
    }
    return offsets;
}();

template <typename T>
void multiplyOnePass(Matrix<T> a, Panels<T> b, Matrix<T> c, Sums sums) {
    const auto kernel = kernelsFor<T>().multiply;
    for (Index row = 0; row < c.rows; row += kernelRows) {
        const Index rows = std::min(kernelRows, c.rows - row);
        for (Index column = 0; column < c.columns; column += b.width) {
            const Index columns = std::min(b.width, c.columns - column);
            kernel(a.rowRange(row, rows), b.columnRange(column, columns).data, panelRowOffsets<T>.data(),
                   c.rowRange(row, rows).columnRange(column, columns), sums);
        }
    }
}

template <typename T>
T* firstElement(const Tensor& tensor) {
    return reinterpret_cast<T*>(tensor.data) + tensor.offset;
}

} // namespace

template <std::floating_point T>
Matrix<T> ScratchMatrix<T>::viewOf(const Tensor& source) const {
    if (source.storage == dataTypeOf<T> && source.stride(1) == 1) {
        return {firstElement<T>(source), source.size(0), source.size(1), source.stride(0)};
    }
    const Matrix<T> copied = this->corner(source.size(0), source.size(1));
    copyTile(source, copied.tensor());
    return copied;
}

void packPanels(const Tensor& source, const Tensor& panels) {
    const Index width = panels.size(2);
    const Index whole = source.size(1) / width;
    const Index rest = source.size(1) % width;
    const Tensor wholeSource = source.slice(1, 0, whole * width).split(1, width);
    copyTile(wholeSource, panels.slice(0, 0, whole).transposed(0, 1));
    if (rest != 0) {
        const Tensor last = panels.select(0, whole);
        copyTile(source.slice(1, whole * width, rest), last.slice(1, 0, rest));
        clearTile(last.slice(1, rest, width - rest));
    }
}

template <std::floating_point T>
Panels<T> ScratchPanels<T>::load(const Tensor& source) const {
    constexpr Index width = Panels<T>::width;
    packPanels(source, storage_.shaped({ceilDivide(source.size(1), width), source.size(0), width}));
    return {storage_.data(), source.size(0), source.size(1), source.size(0) * width};
}

template <std::floating_point T>
Panels<T> ScratchPanels<T>::loadPacked(const Tensor& panels, Index columns) const {
    if (panels.storage == dataTypeOf<T>) {
        return {firstElement<T>(panels), panels.size(1), columns, panels.stride(0)};
    }
    copyTile(panels, storage_.shaped(panels.sizes));
    return {storage_.data(), panels.size(1), columns, panels.size(1) * Panels<T>::width};
}

template <std::floating_point T>
void multiply(Matrix<T> a, Panels<T> b, Matrix<T> c, Sums sums) {
    for (Index column = 0; column < c.columns; column += panelsPerPass * b.width) {
        const Index columns = std::min(panelsPerPass * b.width, c.columns - column);
        for (Index k = 0; k < b.depth; k += depthPerPass) {
            const Index depth = std::min(depthPerPass, b.depth - k);
            multiplyOnePass(a.columnRange(k, depth), b.columnRange(column, columns).depthRange(k, depth),
                            c.columnRange(column, columns), k == 0 ? sums : Sums::Continue);
        }
    }
}

template <std::floating_point T>
void multiply(Matrix<T> a, const T* b, const Index* rowOffsets, Matrix<T> c, Sums sums) {
    kernelsFor<T>().multiply(a, b, rowOffsets, c, sums);
}

template class ScratchMatrix<double>;
template class ScratchMatrix<float>;
template class ScratchPanels<double>;
template class ScratchPanels<float>;
template void multiply(Matrix<double>, Panels<double>, Matrix<double>, Sums);
template void multiply(Matrix<float>, Panels<float>, Matrix<float>, Sums);
template void multiply(Matrix<double>, const double*, const Index*, Matrix<double>, Sums);
template void multiply(Matrix<float>, const float*, const Index*, Matrix<float>, Sums);

} // namespace dmlref::simd
