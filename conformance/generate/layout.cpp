#include "generate/layout.h"

namespace dmlref::generate {

const char* nameOf(Layout layout) {
    constexpr const char* names[] = {"packed", "permuted", "padded", "broadcast"};
    return names[static_cast<std::size_t>(layout)];
}

Layout layoutOf(const TensorDesc& tensor) {
    const Tensor view = tensor.view();
    for (Index axis = 0; axis < view.rank(); ++axis) {
        if (view.strides[axis] == 0 && view.sizes[axis] > 1) {
            return Layout::Broadcast;
        }
    }
    return tensor.bufferElements() > view.count() ? Layout::Padded
           : view.isPacked()                      ? Layout::Packed
                                                  : Layout::Permuted;
}

TensorDesc withLayout(const TensorDesc& tensor, Layout layout, Random& random) {
    if (layout == Layout::Packed && !random.oneIn(8)) {
        return tensor;
    }
    const Index rank = std::ssize(tensor.sizes);
    const bool isPermuted = layout == Layout::Permuted || (layout != Layout::Packed && random.oneIn(3));
    const Dims outermostFirst = isPermuted ? Dims(random.permutation(rank)) : Dims::iota(rank);
    const Index paddedAxis = random.below(rank);

    std::vector<Index> strides(rank);
    Index stride = 1;
    for (Index position = rank - 1; position >= 0; --position) {
        const Index axis = outermostFirst[position];
        if (layout == Layout::Padded && (axis == paddedAxis || (stride > 8 && random.oneIn(3)))) {
            stride += stride == 1 ? 1 : random.between(1, 3);
        }
        // Clients also pass 0 for a size of 1.
        const bool repeats = layout == Layout::Broadcast || (layout != Layout::Packed && tensor.sizes[axis] == 1);
        strides[axis] = repeats && random.oneIn(2) ? 0 : stride;
        stride *= strides[axis] == 0 ? 1 : tensor.sizes[axis];
    }
    return TensorDesc::of(tensor.type, tensor.sizes, std::move(strides));
}

} // namespace dmlref::generate
