#include "simd/finish.h"

#include "simd/matrix.h"
#include "simd/transfer.h"

namespace dmlref::simd {

template <std::floating_point T>
Destination<T> DestinationBuffer<T>::of(const PlainFinish& tile) {
    const Tensor& output = tile.output;
    listOffsets(output.sizes.first(output.rank() - 1), output.strides, rowOffsets_);
    biases_.assign(roundUp(output.size(-1), columnPadding), noBias<T>);
    if (tile.bias) {
        read(*tile.bias, 0, Block<T>(biases_.data(), output.size(-1)));
    }
    return {reinterpret_cast<float*>(output.data) + output.offset, rowOffsets_.data(), biases_.data(), tile.clamp};
}

void listOffsets(const Dims& sizes, const Dims& strides, std::vector<Index>& offsets) {
    offsets.resize(sizes.product());
    Index* list = offsets.data();
    list[0] = 0;
    for (Index axis = sizes.size() - 1, done = 1; axis >= 0; done *= sizes[axis--]) {
        const Index stride = strides[axis];
        const Index end = done * sizes[axis];
        if (done == 1) {
            for (Index i = 1; i < end; ++i) {
                list[i] = i * stride;
            }
        } else {
            for (Index i = done; i < end; ++i) {
                list[i] = list[i - done] + stride;
            }
        }
    }
}

template class DestinationBuffer<double>;
template class DestinationBuffer<float>;

} // namespace dmlref::simd
