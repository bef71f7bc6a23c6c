// Rectangular parts of tensors, for kernels that work a tile at a time.
#pragma once

#include "core/function_ref.h"
#include "core/tensor.h"

namespace dmlref::ops {

struct Box {
    Dims start;
    Dims sizes;

    Index count() const { return sizes.product(); }
    /// This part of a tensor.
    Tensor of(const Tensor& tensor) const;
};

/// Halves `sizes`, outermost axis first, until `fits` holds or one element is left. So each tile is one run of
/// row-major positions.
Dims tileSizes(Dims sizes, FunctionRef<bool(const Dims& tile)> fits);

/// Covers `sizes` with boxes no larger than `tile`, on all threads.
void parallelForTiles(const Dims& sizes, const Dims& tile, Index costPerTile, FunctionRef<void(const Box&)> body);

/// Of the element at a row-major position.
inline Index offsetAt(const Tensor& view, Index position) {
    Index offset = view.offset;
    for (Index axis = view.rank() - 1; axis > 0; position /= view.sizes[axis--]) {
        offset += position % view.sizes[axis] * view.strides[axis];
    }
    return offset + position * view.strides[0];
}

/// Calls `body(offset)` for each element of a view, in row-major order.
template <typename Body>
void forEachOffset(const Tensor& view, const Body& body) {
    if (view.count() == 0) {
        return;
    }
    const Index length = view.size(-1);
    const Index stride = view.stride(-1);
    Dims row = Dims::filled(view.rank() - 1, 0);
    const Dims rows = view.sizes.first(row.size());
    do {
        const Index first = view.offsetOf(row);
        for (Index i = 0; i < length; ++i) {
            body(first + i * stride);
        }
    } while (advance(row, rows));
}

} // namespace dmlref::ops
