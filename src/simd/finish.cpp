#include "simd/finish.h"

#include "simd/matrix.h"
#include "simd/order.h"
#include "simd/transfer.h"

namespace dmlref::simd {

template <std::floating_point T>
Destination<T> DestinationBuffer<T>::of(const PlainFinish& tile) {
    const Tensor& output = tile.output;
    listOffsets(output.sizes.first(output.rank() - 1), output.strides.first(output.rank() - 1), rowOffsets_);
    biases_.assign(roundUp(output.size(-1), columnPadding), noBias<T>);
    if (tile.bias) {
        read(*tile.bias, 0, Block<T>(biases_.data(), output.size(-1)));
    }
    return {reinterpret_cast<float*>(output.data) + output.offset, rowOffsets_.data(), biases_.data(), tile.clamp};
}

template class DestinationBuffer<double>;
template class DestinationBuffer<float>;

} // namespace dmlref::simd
