#include "simd/product.h"

#include "core/parallel.h"
#include "simd/tile.h"
#include "simd/transfer.h"

#include <algorithm>
#include <array>

namespace dmlref::simd {
namespace {

// One pass multiplies a strip of the left factor, which stays in the first-level cache, by panels of the right one,
// which stay in the second.
constexpr Index passDepth = 256;
constexpr Index passBytesPerRow = 2048;
constexpr Index stripRows = 4 * kernelRows;
constexpr Index mostTileRows = 86 * kernelRows;

/// Up to this many rows, widening floats within the kernel costs less than a pass that converts them.
constexpr Index fewRows = 6 * kernelRows;

/// Columns of the right factor, where row k of panel p is at `data + p * panelStride + k * width`.
template <typename B, Index width>
struct Panels {
    const B* data;
    Index panelStride;

    static constexpr auto rowOffsets = [] {
        std::array<Index, passDepth> offsets{};
        for (Index k = 0; k < passDepth; ++k) {
            offsets[k] = k * width;
        }
        return offsets;
    }();

    template <typename T>
    void multiply(Matrix<T> a, Matrix<T> c, Sums sums) const {
        for (Index row = 0; row < c.rows; row += kernelRows) {
            const Index rows = std::min(kernelRows, c.rows - row);
            for (Index column = 0; column < c.columns; column += width) {
                multiplyRows(a.rowRange(row, rows), data + column / width * panelStride, rowOffsets.data(),
                             c.rowRange(row, rows).columnRange(column, std::min(width, c.columns - column)), sums);
            }
        }
    }
};

/// Copies [depth, columns] into [panels, depth, width], with zeros in the columns that are left over.
void copyToPanels(const Tensor& source, const Tensor& panels) {
    const Index width = panels.size(2);
    const Index whole = source.size(1) / width;
    const Index rest = source.size(1) % width;
    if (whole != 0) {
        copyTile(source.slice(1, 0, whole * width).split(1, width), panels.slice(0, 0, whole).transposed(0, 1));
    }
    if (rest != 0) {
        const Tensor last = panels.select(0, whole);
        clearTile(last);
        copyTile(source.slice(1, whole * width, rest), last.slice(1, 0, rest));
    }
}

/// [..., panels, depth, width]
Tensor packedViewOf(const Tensor& right, const std::byte* packed) {
    const Dims panels = {ceilDivide(right.size(-1), packedPanelWidth), right.size(-2), packedPanelWidth};
    return Tensor::over(packed, right.storage, right.sizes.first(right.rank() - 2).followedBy(panels));
}

template <typename T>
Block<T> reserved(Scratch<T>& scratch, Index size) {
    if (scratch.size() < size) {
        scratch = Scratch<T>(size);
    }
    return scratch.first(size);
}

template <typename T>
Matrix<T> loadStrip(const Factor& a, Index row, Index rows, Index k, Index depth, Scratch<T>& scratch) {
    const Tensor source = a.values.slice(0, row, rows).slice(1, k, depth);
    if (source.storage == dataTypeOf<T> && source.stride(1) == 1 && !a.zeroPoints) {
        return {reinterpret_cast<T*>(source.data) + source.offset, rows, depth, source.stride(0)};
    }
    const Matrix<T> strip{reserved(scratch, rows * depth).data(), rows, depth, depth};
    copyTile(source, strip.tensor());
    for (Index i = 0; a.zeroPoints && i < rows; ++i) {
        strip.row(i) -= a.zeroPoints->get<T>({row + i});
    }
    return strip;
}

template <typename T, Index width = 256 / sizeof(T)>
Panels<T, width> loadPanels(const Factor& b, Index k, Index depth, Scratch<T>& scratch) {
    const Index columns = b.values.size(1);
    const Index count = roundUp(columns, packedPanelWidth) / width;
    const Block<T> room = reserved(scratch, count * depth * width);
    const Tensor panels = room.shaped({count, depth, width});
    if (b.packed != nullptr) {
        const Tensor source = packedViewOf(b.values, b.packed).slice(1, k, depth).split(2, width).transposed(1, 2);
        copyTile(source, panels.split(0, packedPanelWidth / width));
    } else {
        copyToPanels(b.values.slice(0, k, depth), panels);
    }
    for (Index column = 0; b.zeroPoints && column < columns; column += width) {
        T storage[width];
        const Block<T> zeroPoints(storage, std::min(width, columns - column));
        read(*b.zeroPoints, column, zeroPoints);
        for (Index i = 0; i < depth; ++i) {
            room.part(column * depth + i * width, zeroPoints.size()) -= zeroPoints;
        }
    }
    return {room.data(), depth * width};
}

/// The largest tiles that leave every thread enough to do. Each tile converts its own part of both factors.
Dims tileSizesFor(Index batches, Index rows, Index columns, Index depth, Index mostColumns) {
    constexpr Index leastTileWork = 1 << 18;
    const Index threads = currentSettings().threads;
    Index rowTiles = ceilDivide(rows, mostTileRows);
    Index columnTiles = ceilDivide(columns, mostColumns);
    for (;;) {
        const Index tileRows = std::min(rows, roundUp(ceilDivide(rows, rowTiles), kernelRows));
        const Index tileColumns = std::min(columns, roundUp(ceilDivide(columns, columnTiles), packedPanelWidth));
        const Index tiles = batches * ceilDivide(rows, tileRows) * ceilDivide(columns, tileColumns);
        const bool canCutColumns = tileColumns > packedPanelWidth;
        const bool canCutRows = tileRows > 2 * kernelRows;
        if (roundUp(tiles, threads) * 8 <= tiles * 9 ||
            std::max(tileRows, kernelRows) * tileColumns * depth < leastTileWork || !(canCutColumns || canCutRows)) {
            return {tileRows, tileColumns};
        }
        ++(canCutColumns && (tileColumns >= tileRows || !canCutRows) ? columnTiles : rowTiles);
    }
}

} // namespace

Factor Factor::columnRange(Index first, Index count) const {
    Factor part{values.slice(1, first, count)};
    if (zeroPoints) {
        part.zeroPoints = zeroPoints->slice(0, first, count);
    }
    if (packed != nullptr) {
        part.packed = packed + bytesOf(values.storage, first * values.size(0));
    }
    return part;
}

Index packedFactorBytes(const Tensor& right) {
    // A factor that is broadcast, or much narrower than a panel, would grow too much.
    const Index elements = packedViewOf(right, nullptr).count();
    Index stored = 1;
    for (Index axis = 0; axis < right.rank(); ++axis) {
        stored *= right.stride(axis) == 0 ? 1 : right.size(axis);
    }
    return elements <= 2 * stored ? bytesOf(right.storage, elements) : 0;
}

void packFactor(const Tensor& right, std::byte* packed) {
    const Tensor panels = packedViewOf(right, packed);
    parallelForEach(panels.sizes.first(panels.rank() - 2), right.size(-2) * packedPanelWidth, [&](const Dims& at) {
        const Dims batch = at.first(at.size() - 1);
        const Index column = at.back() * packedPanelWidth;
        copyToPanels(right.at(batch).slice(1, column, std::min(packedPanelWidth, right.size(-1) - column)),
                     panels.at(at).withRank(3));
    });
}

template <std::floating_point T>
void Multiplier<T>::multiply(const Factor& a, const Factor& b, Matrix<T> c, Sums sums) {
    constexpr Index passColumns = passBytesPerRow / sizeof(T);
    const Index fullDepth = b.values.size(0);
    const bool usesPackedInPlace = b.packed != nullptr && b.values.storage == DataType::Float32 && !b.zeroPoints &&
                                   (std::is_same_v<T, float> || c.rows <= fewRows);
    for (Index column = 0; column < c.columns; column += passColumns) {
        const Matrix<T> part = c.columnRange(column, std::min(passColumns, c.columns - column));
        const Factor right = b.columnRange(column, part.columns);
        for (Index k = 0; k < fullDepth; k += passDepth) {
            const Index depth = std::min(passDepth, fullDepth - k);
            const auto multiplyStrips = [&](const auto& panels) {
                for (Index row = 0; row < c.rows; row += stripRows) {
                    const Index rows = std::min(stripRows, c.rows - row);
                    panels.multiply(loadStrip(a, row, rows, k, depth, left_), part.rowRange(row, rows),
                                    k == 0 ? sums : Sums::Continue);
                }
            };
            if (usesPackedInPlace) {
                multiplyStrips(Panels<float, packedPanelWidth>{
                    reinterpret_cast<const float*>(right.packed) + k * packedPanelWidth, fullDepth * packedPanelWidth});
            } else {
                multiplyStrips(loadPanels(right, k, depth, right_));
            }
        }
    }
}

template <std::floating_point T>
void multiplyTensors(const Factor& a, const Factor& b, FunctionRef<void(const ProductTile<T>&)> finish) {
    const Dims batches = a.values.sizes.first(a.values.rank() - 2);
    const Index rows = a.values.size(-2);
    const Index depth = a.values.size(-1);
    const Index columns = b.values.size(-1);
    const Dims tile = tileSizesFor(batches.product(), rows, columns, depth, passBytesPerRow / sizeof(T));
    const Dims tiles = batches.followedBy({ceilDivide(columns, tile[1]), ceilDivide(rows, tile[0])});
    const Index cost = std::max(tile[0], kernelRows) * tile[1] * ceilDivide(depth, 8);
    parallelFor(tiles.product(), cost, [&](Index begin, Index end) {
        Multiplier<T> multiplier;
        const ScratchMatrix<T> room(tile[0], tile[1]);
        for (Index index = begin; index < end; ++index) {
            const Dims at = coordinatesOf(index, tiles);
            ProductTile<T> done{at.first(batches.size()), at.back() * tile[0], at[batches.size()] * tile[1]};
            done.sums = room.corner(std::min(tile[0], rows - done.row), std::min(tile[1], columns - done.column));
            Factor left{a.values.at(done.batch).slice(0, done.row, done.sums.rows)};
            if (a.zeroPoints) {
                left.zeroPoints = a.zeroPoints->slice(0, done.row, done.sums.rows);
            }
            Factor right{b.values.at(done.batch), b.zeroPoints};
            if (b.packed != nullptr) {
                right.packed =
                    b.packed + bytesOf(b.values.storage, packedViewOf(b.values, b.packed).offsetOf(done.batch));
            }
            multiplier.multiply(left, right.columnRange(done.column, done.sums.columns), done.sums);
            finish(done);
        }
    });
}

template class Multiplier<double>;
template class Multiplier<float>;
template void multiplyTensors(const Factor&, const Factor&, FunctionRef<void(const ProductTile<double>&)>);
template void multiplyTensors(const Factor&, const Factor&, FunctionRef<void(const ProductTile<float>&)>);

} // namespace dmlref::simd
