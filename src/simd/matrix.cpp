#include "simd/matrix.h"

#include "simd/targets/kernels.h"
#include "simd/tile.h"

namespace dmlref::simd {

template <std::floating_point T>
Matrix<T> ScratchMatrix<T>::viewOf(const Tensor& source) const {
    if (source.storage == dataTypeOf<T> && source.stride(1) == 1) {
        return {reinterpret_cast<T*>(source.data) + source.offset, source.size(0), source.size(1), source.stride(0)};
    }
    const Matrix<T> copied = this->corner(source.size(0), source.size(1));
    copyTile(source, copied.tensor());
    return copied;
}

template <std::floating_point T, std::floating_point B>
void multiplyRows(Matrix<T> a, const B* b, const Index* rowOffsets, Matrix<T> c, Sums sums) {
    if constexpr (std::is_same_v<T, B>) {
        kernelsFor<T>().multiply(a, b, rowOffsets, c, sums);
    } else {
        kernels().multiplyByFloats(a, b, rowOffsets, c, sums);
    }
}

template class ScratchMatrix<double>;
template class ScratchMatrix<float>;
template void multiplyRows(Matrix<double>, const double*, const Index*, Matrix<double>, Sums);
template void multiplyRows(Matrix<double>, const float*, const Index*, Matrix<double>, Sums);
template void multiplyRows(Matrix<float>, const float*, const Index*, Matrix<float>, Sums);

} // namespace dmlref::simd
