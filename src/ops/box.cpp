#include "ops/box.h"

#include "core/parallel.h"

#include <algorithm>

namespace dmlref::ops {

Tensor Box::of(const Tensor& tensor) const {
    Tensor view = tensor;
    view.offset = tensor.offsetOf(start);
    view.sizes = sizes;
    return view;
}

Dims tileSizes(Dims sizes, FunctionRef<bool(const Dims&)> fits) {
    for (Index& size : sizes) {
        while (size > 1 && !fits(sizes)) {
            size = ceilDivide(size, 2);
        }
    }
    return sizes;
}

void parallelForTiles(const Dims& sizes, const Dims& tile, Index costPerTile, FunctionRef<void(const Box&)> body) {
    Dims grid = sizes;
    for (Index axis = 0; axis < sizes.size(); ++axis) {
        grid[axis] = ceilDivide(sizes[axis], tile[axis]);
    }
    parallelForEach(grid, costPerTile, [&](const Dims& cell) {
        Box box{cell, tile};
        for (Index axis = 0; axis < sizes.size(); ++axis) {
            box.start[axis] *= tile[axis];
            box.sizes[axis] = std::min(tile[axis], sizes[axis] - box.start[axis]);
        }
        body(box);
    });
}

} // namespace dmlref::ops
