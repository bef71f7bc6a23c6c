#include "simd/transfer.h"

#include "core/parallel.h"
#include "simd/grid.h"
#include "simd/tile.h"

#include <algorithm>
#include <cstdlib>

namespace dmlref::simd {
namespace {

/// Adjacent values.
struct Run {
    DataType type;
    std::byte* data;
    Index count;
};

/// Calls `move(inTensor, inBlock, rows, columns)` on grids of the last two axes that cover a run of positions.
template <typename Move>
void forEachGridOfRows(const Tensor& tensor, Index first, Run values, const Move& move) {
    const auto inBlock = [&](Index position, Index rowStride) {
        return Grid{values.type, values.data, position, rowStride, 1};
    };
    if (values.count == 0) {
        return;
    }
    if (tensor.rank() == 1 || tensor.isPacked()) {
        const Index step = tensor.rank() == 1 ? tensor.strides[0] : 1;
        return move(Grid{tensor.storage, tensor.data, tensor.offset + first * step, 0, step}, inBlock(0, 0), 1,
                    values.count);
    }
    const Index rowAxis = tensor.rank() - 2;
    const Index width = tensor.sizes.back();
    Dims at = coordinatesOf(first, tensor.sizes);
    for (Index done = 0; done < values.count;) {
        const Index left = values.count - done;
        const Index columns = std::min(width - at.back(), left);
        const Index rows = columns == width ? std::min(left / width, tensor.sizes[rowAxis] - at[rowAxis]) : 1;
        move(Grid{tensor.storage, tensor.data, tensor.offsetOf(at), tensor.strides[rowAxis], tensor.strides.back()},
             inBlock(done, columns), rows, columns);
        done += rows * columns;
        at[rowAxis] += rows - 1;
        at.back() += columns - 1;
        advance(at, tensor.sizes);
    }
}

bool hasAxesToMerge(const Tensor& tensor) {
    for (Index axis = 1; axis < tensor.rank(); ++axis) {
        if (tensor.sizes[axis] == 1 || tensor.strides[axis - 1] == tensor.sizes[axis] * tensor.strides[axis]) {
            return true;
        }
    }
    return false;
}

/// forEachGridOfRows, with grids as large as the layout allows.
template <typename Move>
void forEachGridOfRun(const Tensor& tensor, Index first, Run values, const Move& move) {
    if (tensor.rank() > 2 && hasAxesToMerge(tensor) && !tensor.isPacked()) {
        forEachGridOfRows(tensor.merged(), first, values, move);
    } else {
        forEachGridOfRows(tensor, first, values, move);
    }
}

/// A copy as a stack of grids: the axes that are left after merging, at least two.
struct CopyPlan {
    Dims sizes;
    Dims sourceStrides;
    Dims targetStrides;

    CopyPlan(const Tensor& source, const Tensor& target) {
        for (Index axis = 0; axis < target.rank(); ++axis) {
            if (target.sizes[axis] != 1) {
                insert(placeFor(target.strides[axis]), target.sizes[axis], source.strides[axis], target.strides[axis]);
            }
        }
        mergeAdjacentAxes();
        while (sizes.size() < 2) {
            insert(0, 1, 0, sizes.empty() ? 1 : 0);
        }
        chooseRowAxis();
    }

    Index rows() const { return sizes[sizes.size() - 2]; }
    Index columns() const { return sizes.back(); }
    Dims stack() const { return sizes.first(sizes.size() - 2); }

    static Grid gridOf(const Tensor& tensor, const Dims& strides, const Dims& inStack) {
        return {tensor.storage, tensor.data, tensor.offset + dot(inStack, strides), strides[strides.size() - 2],
                strides.back()};
    }

private:
    void insert(Index axis, Index size, Index sourceStride, Index targetStride) {
        sizes.insert(axis, size);
        sourceStrides.insert(axis, sourceStride);
        targetStrides.insert(axis, targetStride);
    }

    void erase(Index axis) {
        sizes.erase(axis);
        sourceStrides.erase(axis);
        targetStrides.erase(axis);
    }

    /// Keeps the axes in the target's memory order.
    Index placeFor(Index targetStride) const {
        Index place = sizes.size();
        while (place > 0 && std::abs(targetStrides[place - 1]) < std::abs(targetStride)) {
            --place;
        }
        return place;
    }

    void mergeAdjacentAxes() {
        for (Index axis = sizes.size() - 1; axis > 0; --axis) {
            if (sourceStrides[axis - 1] == sizes[axis] * sourceStrides[axis] &&
                targetStrides[axis - 1] == sizes[axis] * targetStrides[axis]) {
                sizes[axis] *= sizes[axis - 1];
                erase(axis - 1);
            }
        }
    }

    /// Makes the rows run along the source's closest elements, so that a grid uses whole cache lines of both sides.
    void chooseRowAxis() {
        const Index rowAxis = sizes.size() - 2;
        Index best = rowAxis;
        for (Index axis = 0; axis < rowAxis; ++axis) {
            if (sourceStrides[axis] != 0 && std::abs(sourceStrides[axis]) < std::abs(sourceStrides[best])) {
                best = axis;
            }
        }
        // A grid of a few elements costs more to start than to copy.
        constexpr Index leastGrid = 48;
        if (sizes[best] * columns() < leastGrid) {
            best = std::max_element(sizes.begin(), sizes.end() - 1) - sizes.begin();
        }
        std::swap(sizes[best], sizes[rowAxis]);
        std::swap(sourceStrides[best], sourceStrides[rowAxis]);
        std::swap(targetStrides[best], targetStrides[rowAxis]);
    }
};

/// One value, seen with the sizes of `target`.
Tensor everywhere(const Scalar& value, const Tensor& target) {
    return Tensor::over(&value.bits, value.type, {}).broadcastTo(target.sizes);
}

} // namespace

void readAs(const Tensor& source, Index first, DataType type, std::byte* values, Index count) {
    forEachGridOfRun(source, first, {type, values, count}, copyGrid);
}

void writeAs(const Tensor& target, Index first, DataType type, std::byte* values, Index count) {
    forEachGridOfRun(target, first, {type, values, count},
                     [](const Grid& inTensor, const Grid& inBlock, Index rows, Index columns) {
                         copyGrid(inBlock, inTensor, rows, columns);
                     });
}

template <ComputeType T>
void read(const Tensor& source, Index first, Block<T> values) {
    readAs(source, first, dataTypeOf<T>, reinterpret_cast<std::byte*>(values.data()), values.size());
}

template <ComputeType T>
void write(const Tensor& target, Index first, Block<T> values) {
    writeAs(target, first, dataTypeOf<T>, reinterpret_cast<std::byte*>(values.data()), values.size());
}

void copyTile(const Tensor& source, const Tensor& target) {
    if (target.count() == 0) {
        return;
    }
    const CopyPlan plan(source, target);
    const Dims stack = plan.stack();
    Dims at = Dims::filled(stack.size(), 0);
    do {
        copyGrid(plan.gridOf(source, plan.sourceStrides, at), plan.gridOf(target, plan.targetStrides, at), plan.rows(),
                 plan.columns());
    } while (advance(at, stack));
}

void clearTile(const Tensor& target) {
    copyTile(everywhere(Scalar{target.storage, 0}, target), target);
}

void copy(const Tensor& source, const Tensor& target) {
    constexpr Index tileElements = 16384;
    constexpr Index transposedTileWidth = 128;
    if (target.count() <= tileElements) {
        return copyTile(source, target);
    }
    const CopyPlan plan(source, target);
    const bool transposes = plan.rows() >= transposedTileWidth && std::abs(plan.sourceStrides.back()) > 2;
    const Index columns = std::min(plan.columns(), transposes ? transposedTileWidth : tileElements);
    const Index rows = std::min(plan.rows(), tileElements / columns);
    const Dims stack = plan.stack();
    const Dims tiles = stack.followedBy({ceilDivide(plan.rows(), rows), ceilDivide(plan.columns(), columns)});
    parallelForEach(tiles, rows * columns, [&](const Dims& tile) {
        const Dims at = tile.first(stack.size());
        const Index row = tile[stack.size()] * rows;
        const Index column = tile.back() * columns;
        copyGrid(plan.gridOf(source, plan.sourceStrides, at).from(row, column),
                 plan.gridOf(target, plan.targetStrides, at).from(row, column), std::min(rows, plan.rows() - row),
                 std::min(columns, plan.columns() - column));
    });
}

void fill(const Tensor& target, Scalar value) {
    copy(everywhere(value, target), target);
}

template void read(const Tensor&, Index, Block<double>);
template void read(const Tensor&, Index, Block<float>);
template void read(const Tensor&, Index, Block<std::int64_t>);
template void read(const Tensor&, Index, Block<std::uint64_t>);
template void write(const Tensor&, Index, Block<double>);
template void write(const Tensor&, Index, Block<float>);
template void write(const Tensor&, Index, Block<std::int64_t>);
template void write(const Tensor&, Index, Block<std::uint64_t>);

} // namespace dmlref::simd
