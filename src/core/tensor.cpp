#include "core/tensor.h"

#include <utility>

namespace dmlref {
namespace {

Index resolved(Index axis, const Tensor& tensor) {
    return axis < 0 ? axis + tensor.rank() : axis;
}

} // namespace

Tensor Tensor::over(const void* data, DataType type, const Dims& sizes) {
    return {.type = type,
            .storage = type,
            .sizes = sizes,
            .strides = packedStrides(sizes),
            .data = static_cast<std::byte*>(const_cast<void*>(data))};
}

bool Tensor::isPacked() const {
    Index expected = 1;
    for (Index axis = rank() - 1; axis >= 0; --axis) {
        if (sizes[axis] != 1 && strides[axis] != expected) {
            return false;
        }
        expected *= sizes[axis];
    }
    return true;
}

void Tensor::markAllUndefined() const {
    if (undefined == nullptr || count() == 0) {
        return;
    }
    Dims coordinates = Dims::filled(rank(), 0);
    do {
        markUndefined(offsetOf(coordinates));
    } while (advance(coordinates, sizes));
}

Tensor Tensor::slice(Index axis, Index start, Index count, Index step) const {
    axis = resolved(axis, *this);
    Tensor view = *this;
    view.offset += start * strides[axis];
    view.sizes[axis] = count;
    // A step that is never taken may be so large that its stride would overflow.
    view.strides[axis] *= count > 1 ? step : 1;
    return view;
}

Tensor Tensor::select(Index axis, Index position) const {
    axis = resolved(axis, *this);
    Tensor view = *this;
    view.offset += position * strides[axis];
    view.sizes.erase(axis);
    view.strides.erase(axis);
    return view;
}

Tensor Tensor::at(const Dims& leading) const {
    Tensor view = *this;
    view.offset = offsetOf(leading);
    view.sizes = sizes.from(leading.size());
    view.strides = strides.from(leading.size());
    return view;
}

Tensor Tensor::permuted(const Dims& order) const {
    Tensor view = *this;
    for (Index axis = 0; axis < rank(); ++axis) {
        view.sizes[axis] = sizes[order[axis]];
        view.strides[axis] = strides[order[axis]];
    }
    return view;
}

Tensor Tensor::transposed(Index axis, Index otherAxis) const {
    Tensor view = *this;
    std::swap(view.sizes[resolved(axis, view)], view.sizes[resolved(otherAxis, view)]);
    std::swap(view.strides[resolved(axis, view)], view.strides[resolved(otherAxis, view)]);
    return view;
}

Tensor Tensor::split(Index axis, Index innerSize) const {
    axis = resolved(axis, *this);
    Tensor view = *this;
    view.sizes[axis] = innerSize;
    view.sizes.insert(axis, sizes[axis] / innerSize);
    view.strides.insert(axis, strides[axis] * innerSize);
    return view;
}

Tensor Tensor::repeated(Index axis, Index size) const {
    Tensor view = *this;
    view.sizes.insert(axis, size);
    view.strides.insert(axis, 0);
    return view;
}

Tensor Tensor::withRank(Index newRank) const {
    Tensor view = *this;
    while (view.rank() < newRank) {
        view.sizes.insert(0, 1);
        view.strides.insert(0, 0);
    }
    while (view.rank() > newRank) {
        view.sizes.erase(0);
        view.strides.erase(0);
    }
    return view;
}

Tensor Tensor::broadcastTo(const Dims& newSizes) const {
    Tensor view = withRank(newSizes.size());
    for (Index axis = 0; axis < view.rank(); ++axis) {
        if (view.sizes[axis] == 1) {
            view.strides[axis] = 0;
        }
    }
    view.sizes = newSizes;
    return view;
}

Tensor Tensor::merged() const {
    Tensor view = *this;
    view.sizes = {1};
    view.strides = {1};
    for (Index axis = 0; axis < rank(); ++axis) {
        if (sizes[axis] == 1) {
            continue;
        }
        if (view.sizes.back() == 1 || view.strides.back() == sizes[axis] * strides[axis]) {
            view.sizes.back() *= sizes[axis];
            view.strides.back() = strides[axis];
        } else {
            view.sizes.append(sizes[axis]);
            view.strides.append(strides[axis]);
        }
    }
    return view;
}

Tensor Tensor::asBits() const {
    Tensor view = *this;
    view.type = view.storage = unsignedTypeOf(storage);
    return view;
}

} // namespace dmlref
