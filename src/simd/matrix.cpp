#include "simd/matrix.h"

#include "simd/targets/kernels.h"

namespace dmlref::simd {

template <std::floating_point T, std::floating_point B>
void multiplyRows(Matrix<T> a, const B* b, const Index* rowOffsets, Matrix<T> c, Sums sums) {
    if constexpr (std::is_same_v<T, B>) {
        kernelsFor<T>().multiply(a, b, rowOffsets, c, sums);
    } else {
        kernels().multiplyByFloats(a, b, rowOffsets, c, sums);
    }
}

template void multiplyRows(Matrix<double>, const double*, const Index*, Matrix<double>, Sums);
template void multiplyRows(Matrix<double>, const float*, const Index*, Matrix<double>, Sums);
template void multiplyRows(Matrix<float>, const float*, const Index*, Matrix<float>, Sums);

} // namespace dmlref::simd
