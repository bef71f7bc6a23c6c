#include "simd/product.h"

#include "core/parallel.h"
#include "simd/byte_sums.h"
#include "simd/targets/kernels.h"
#include "simd/tile.h"
#include "simd/transfer.h"

#include <algorithm>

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

/// Up to this many rows, a right factor is read once, so it is best read where it lies or through the first-level
/// cache.
constexpr Index streamedRows = 8;

/// Rows of a right factor that are read side by side where they lie, each a stream for the processor to follow.
constexpr Index streamedDepth = 16;

/// Columns of the right factor, where row k of panel p is at element `p * panelStride + k * rowStride` of `data`.
class Panels {
public:
    Panels(DataType type, const void* data, Index width, Index panelStride, Index rowStride, Index depth)
        : type_(type), data_(static_cast<const std::byte*>(data)), width_(width), panelStride_(panelStride) {
        for (Index k = 0; k < depth; ++k) {
            rowOffsets_[k] = k * rowStride;
        }
    }

    /// For products of one row. Here the panels lie `panelStride` bytes apart.
    Panels(const NibblePanel& first, Index panelStride)
        : Panels(DataType::Uint8, first.blocks, packedPanelWidth, panelStride, 0, 0) {
        nibbles_ = first;
    }

    template <typename T>
    void multiply(Matrix<T> a, Matrix<T> c, Sums sums) const {
        const Index panelBytes = bytesOf(type_, panelStride_);
        const Index rowsAtOnce = bitsOf(type_) < 32 ? c.rows : kernelRows;
        for (Index row = 0; row < c.rows; row += rowsAtOnce) {
            const Index rows = std::min(rowsAtOnce, c.rows - row);
            const std::byte* panel = data_;
            for (Index column = 0; column < c.columns; column += width_, panel += panelBytes) {
                multiplyPanel(a.rowRange(row, rows), panel,
                              c.rowRange(row, rows).columnRange(column, std::min(width_, c.columns - column)), sums);
            }
        }
    }

private:
    template <typename T>
    void multiplyPanel(Matrix<T> a, const std::byte* panel, Matrix<T> c, Sums sums) const {
        if (nibbles_) {
            kernelsFor<T>().multiplyByNibbles(a.row(0), {panel, nibbles_->blockDepth, nibbles_->type}, c.data, sums);
        } else if (type_ == dataTypeOf<T>) {
            multiplyRows(a, reinterpret_cast<const T*>(panel), rowOffsets_, c, sums);
        } else if (type_ == DataType::Float32) {
            multiplyRows(a, reinterpret_cast<const float*>(panel), rowOffsets_, c, sums);
        } else {
            kernelsFor<T>().narrowProduct(type_)(a, panel, rowOffsets_, c, sums);
        }
    }

    DataType type_;
    const std::byte* data_;
    Index width_;
    Index panelStride_;
    Index rowOffsets_[passDepth];
    std::optional<NibblePanel> nibbles_;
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

/// From row k on, of the panel that starts at `column`.
NibblePanel nibblePanelOf(const Factor& b, Index column, Index k) {
    const Index blockDepth = b.nibbleBlockDepth;
    return {b.columnRange(column, 1).packed + nibblePanelBytes(k, blockDepth), blockDepth, b.values.type};
}

/// Converts to T, in `room` for whole packed panels.
template <typename T, Index width = 256 / sizeof(T)>
Panels loadPanels(const Factor& b, Index k, Index depth, Block<T> room) {
    const Index columns = b.values.size(1);
    if (b.nibbleBlockDepth != 0) {
        static_assert(passDepth % deepestNibbleBlock == 0);
        for (Index column = 0; column < columns; column += packedPanelWidth) {
            kernelsFor<T>().expandNibbles(nibblePanelOf(b, column, k), depth, &room[column * depth]);
        }
        return {dataTypeOf<T>, room.data(), width, depth * width, width, depth};
    }
    const Index count = roundUp(columns, packedPanelWidth) / width;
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
    return {dataTypeOf<T>, room.data(), width, depth * width, width, depth};
}

/// How a pass gets at its part of the right factor.
enum class Access { Packed, Nibbles, Rows, AsFloats, Converted };

/// For the whole panels of b.
template <typename T>
Access accessTo(const Factor& b, Index rows) {
    const DataType type = b.values.storage;
    const bool isFloat32 = type == DataType::Float32;
    if (b.nibbleBlockDepth != 0) {
        return rows == 1 ? Access::Nibbles : rows <= fewRows ? Access::AsFloats : Access::Converted;
    }
    if (b.zeroPoints) {
        return Access::Converted;
    }
    if (b.packed != nullptr && isFloat32 && (std::is_same_v<T, float> || rows <= fewRows)) {
        return Access::Packed;
    }
    if (rows <= streamedRows && (isFloat32 || kernelsFor<T>().narrowProduct(type) != nullptr)) {
        if (b.packed != nullptr || b.values.stride(1) == 1) {
            return b.packed != nullptr ? Access::Packed : Access::Rows;
        }
    }
    return rows <= fewRows && (isFloat32 || bitsOf(type) <= 16) ? Access::AsFloats : Access::Converted;
}

template <typename T>
Panels panelsOf(const Factor& b, Access access, Index k, Index depth, Scratch<T>& scratch) {
    const Tensor& values = b.values;
    if (access == Access::Packed) {
        return {values.storage,   b.packed + bytesOf(values.storage, k * packedPanelWidth),
                packedPanelWidth, values.size(0) * packedPanelWidth,
                packedPanelWidth, depth};
    }
    if (access == Access::Nibbles) {
        return {nibblePanelOf(b, 0, k), nibblePanelBytes(values.size(0), b.nibbleBlockDepth)};
    }
    if (access == Access::Rows) {
        const std::byte* first = values.data + bytesOf(values.storage, values.offsetOf({k, 0}));
        return {values.storage, first, values.size(1), 0, values.stride(0), depth};
    }
    const Block<T> room = reserved(scratch, roundUp(values.size(1), packedPanelWidth) * depth);
    return access == Access::Converted
               ? loadPanels(b, k, depth, room)
               : loadPanels(b, k, depth, Block<float>(reinterpret_cast<float*>(room.data()), room.size()));
}

/// Some rows of the left factor and some columns of the right one, over part of the depth.
template <typename T>
struct Strip {
    Matrix<T> left;
    const Panels& right;
    Index row;
    Index column;
    Index columns;
    bool isFirst;

    template <typename Sum>
    Matrix<Sum> within(Matrix<Sum> product) const {
        return product.rowRange(row, left.rows).columnRange(column, columns);
    }
};

/// Covers a product with strips; those of one element come in the order of k.
template <typename T>
void forEachStrip(const Factor& a, const Factor& b, Scratch<T>& left, Scratch<T>& right,
                  FunctionRef<void(const Strip<T>&)> body) {
    const Index rows = a.values.size(0);
    const Index fullDepth = b.values.size(0);
    const Access usual = accessTo<T>(b, rows);
    const bool needsWholePanels =
        usual == Access::Rows || usual == Access::Nibbles || (usual == Access::Packed && bitsOf(b.values.storage) < 32);
    for (Index column = 0, columns = 0; column < b.values.size(1); column += columns) {
        const Index rest = b.values.size(1) - column;
        const Access access = needsWholePanels && rest < packedPanelWidth ? Access::AsFloats : usual;
        columns = std::min<Index>(rest, passBytesPerRow / sizeof(T));
        if (access == Access::AsFloats && rows <= streamedRows) {
            columns = std::min(rest, packedPanelWidth);
        } else if (needsWholePanels) {
            columns = rest / packedPanelWidth * packedPanelWidth;
        }
        const Factor part = b.columnRange(column, columns);
        const Index step = access == Access::Rows && columns > 2 * packedPanelWidth ? streamedDepth : passDepth;
        for (Index k = 0; k < fullDepth; k += step) {
            const Index depth = std::min(step, fullDepth - k);
            const Panels panels = panelsOf(part, access, k, depth, right);
            for (Index row = 0; row < rows; row += stripRows) {
                const Matrix<T> strip = loadStrip(a, row, std::min(stripRows, rows - row), k, depth, left);
                body({strip, panels, row, column, columns, k == 0});
            }
        }
    }
}

bool holdsBytes(const Factor& factor) {
    return isByte(factor.values.storage) && (!factor.zeroPoints || factor.zeroPoints->storage == factor.values.storage);
}

/// Floats hold a pass's sums of products of bytes exactly, and take half the time. Only the totals need doubles.
void multiplyBytes(const Factor& a, Factor b, Matrix<double> c, Sums sums) {
    static_assert(passDepth <= mostExactByteProducts);
    const Scratch<float> zeroPoints = b.zeroPoints ? readAll<float>(*b.zeroPoints) : Scratch<float>(0);
    b.zeroPoints.reset();
    Scratch<float> left(0);
    Scratch<float> right(0);
    const ScratchMatrix<float> room(std::min(stripRows, c.rows), c.columns);
    forEachStrip<float>(a, b, left, right, [&](const Strip<float>& strip) {
        const Matrix<float> partial = room.corner(strip.left.rows, strip.columns);
        strip.right.multiply(strip.left, partial, Sums::Start);
        for (Index row = 0; zeroPoints.size() != 0 && row < partial.rows; ++row) {
            addProduct(partial.row(row), zeroPoints.part(strip.column, strip.columns), -sum(strip.left.row(row)));
        }
        addWidened(partial, strip.within(c), strip.isFirst ? sums : Sums::Continue);
    });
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
    if (nibbleBlockDepth != 0) {
        part.packed = packed + first / packedPanelWidth * nibblePanelBytes(values.size(0), nibbleBlockDepth);
        part.nibbleBlockDepth = nibbleBlockDepth;
    } else if (packed != nullptr) {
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
    if constexpr (std::is_same_v<T, double>) {
        if (holdsBytes(a) && holdsBytes(b)) {
            return multiplyBytes(a, b, c, sums);
        }
    }
    forEachStrip<T>(a, b, left_, right_, [&](const Strip<T>& strip) {
        strip.right.multiply(strip.left, strip.within(c), strip.isFirst ? sums : Sums::Continue);
    });
}

template <std::floating_point T>
void multiplyTensors(const Factor& a, const Factor& b, FunctionRef<void(const ProductTile<T>&)> finish) {
    const Dims batches = a.values.sizes.first(a.values.rank() - 2);
    const Index rows = a.values.size(-2);
    const Index depth = a.values.size(-1);
    const Index columns = b.values.size(-1);
    // Rows that are read where they lie should be long.
    const bool readsRows = rows <= streamedRows && b.packed == nullptr && b.values.stride(-1) == 1;
    const Index mostColumns = readsRows ? 4 * blockLength : passBytesPerRow / Index{sizeof(T)};
    const Dims tile = tileSizesFor(batches.product(), rows, columns, depth, mostColumns);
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
            Factor right{b.values.at(done.batch), b.zeroPoints, b.packed, b.nibbleBlockDepth};
            if (b.packed != nullptr && b.nibbleBlockDepth == 0) {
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
