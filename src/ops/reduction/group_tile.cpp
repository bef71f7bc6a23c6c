#include "ops/reduction/group_tile.h"

#include "simd/grid.h"

namespace dmlref::ops {
namespace {

/// Row-major positions of a view that are evenly spaced in memory.
struct Run {
    /// Counted from the start of the interval.
    Index first;
    Index count;
    Index offset;
    Index stride;
    Index strideInBlock;
};

/// The longest run that starts `done` positions into `interval`.
Run runAt(const Tensor& view, Interval interval, Index done, Index strideInBlock) {
    const Index position = interval.first + done;
    if (view.rank() == 1) {
        return {done, interval.count - done, view.offset + position * view.strides[0], view.strides[0], strideInBlock};
    }
    const Dims at = coordinatesOf(position, view.sizes);
    return {done, std::min(interval.count - done, view.sizes.back() - at.back()), view.offsetOf(at),
            view.strides.back(), strideInBlock};
}

} // namespace

template <ComputeType T>
simd::Lookahead GroupTile<T>::transfer(const Arranged& tensor, simd::Block<T> block, Direction direction) const {
    const Tensor& memory = tensor.groups;
    const bool linesAreGroups = groups_.linesAreGroups();
    simd::Lookahead next;
    const auto move = [&](const Run& rows, const Run& columns) {
        const simd::Grid inTensor{memory.storage, memory.data, rows.offset + columns.offset, rows.stride,
                                  columns.stride};
        const simd::Grid inBlock{dataTypeOf<T>, reinterpret_cast<std::byte*>(block.data()),
                                 rows.first * rows.strideInBlock + columns.first * columns.strideInBlock,
                                 rows.strideInBlock, columns.strideInBlock};
        if (direction == Direction::Read) {
            simd::copyGrid(inTensor, inBlock, rows.count, columns.count);
        } else {
            simd::copyGrid(inBlock, inTensor, rows.count, columns.count);
        }
        const Index count = rows.count * columns.count;
        if ((rows.count - 1) * rows.stride + (columns.count - 1) * columns.stride == count - 1) {
            next.next = reinterpret_cast<std::uintptr_t>(memory.data) + bytesOf(memory.storage, inTensor.offset + count);
            next.end = next.next + bytesOf(memory.storage, count);
        }
    };
    for (Index groupsDone = 0; groupsDone < batch_.count;) {
        const Run groups = runAt(tensor.groups, batch_, groupsDone, linesAreGroups ? positions_.count : 1);
        for (Index positionsDone = 0; positionsDone < positions_.count;) {
            const Run positions = runAt(tensor.positions, positions_, positionsDone, linesAreGroups ? 1 : batch_.count);
            // A grid is quickest when its columns are adjacent on the side that is written.
            const bool columnsArePositions =
                linesAreGroups || (direction == Direction::Write && positions.stride == 1 && positions.count >= 4);
            columnsArePositions ? move(groups, positions) : move(positions, groups);
            positionsDone += positions.count;
        }
        groupsDone += groups.count;
    }
    return next;
}

template class GroupTile<double>;
template class GroupTile<float>;
template class GroupTile<std::int64_t>;
template class GroupTile<std::uint64_t>;

} // namespace dmlref::ops
