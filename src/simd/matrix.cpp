#include "simd/matrix.h"

#include "simd/targets/kernels.h"

namespace dmlref::simd {

template <std::floating_point T>
void multiplyRows(Matrix<T> a, const T* b, const Index* rowOffsets, Matrix<T> c, Sums sums) {
    kernelsFor<T>().multiplyRows(a, b, rowOffsets, c, sums);
}

template void multiplyRows(Matrix<double>, const double*, const Index*, Matrix<double>, Sums);
template void multiplyRows(Matrix<float>, const float*, const Index*, Matrix<float>, Sums);

} // namespace dmlref::simd
