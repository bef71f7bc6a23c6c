#include "simd/product.h"

#include "core/parallel.h"
#include "simd/byte_sums.h"
#include "simd/targets/kernels.h"
#include "simd/tile.h"
#include "simd/transfer.h"

#include <algorithm>
#include <array>
#include <numeric>

namespace dmlref::simd {
namespace {

// One pass multiplies passDepth columns of the left factor, which stay in the second-level cache, by panels of the
// right.
constexpr Index passBytesPerRow = 2048;
constexpr Index mostPassRows = 86 * kernelRows;

/// Up to this many rows, a right factor is converted only as far as to floats.
constexpr Index fewRows = 6 * kernelRows;

/// Up to this many rows, a right factor is read once, so it is best read where it lies or through the first-level
/// cache.
constexpr Index streamedRows = 8;

/// Rows of a right factor that are read side by side where they lie, each a stream for the processor to follow.
constexpr Index streamedDepth = 16;

constexpr auto adjacent = [] {
    std::array<Index, passDepth> offsets{};
    std::iota(offsets.begin(), offsets.end(), 0);
    return offsets;
}();

Tensor firstMatrixOf(const Tensor& stack) {
    return stack.at(Dims::filled(stack.rank() - 2, 0));
}

/// How a pass gets at its part of the right factor.
enum class Access { Packed, Rows, AsFloats, Converted };

Access conversionOf(const Factor& b, Index rows) {
    const DataType type = b.values.storage;
    return rows <= fewRows && (type == DataType::Float32 || bitsOf(type) <= 16) ? Access::AsFloats : Access::Converted;
}

/// For the whole panels of b.
template <typename T>
Access accessTo(const Factor& b, Index rows) {
    const DataType type = b.values.storage;
    if (b.nibbleBlockDepth != 0) {
        return Access::AsFloats;
    }
    if (b.zeroPoints) {
        return Access::Converted;
    }
    if (multipliesPanelsOf<T>(type) && (b.packed != nullptr || (rows <= streamedRows && b.values.stride(1) == 1))) {
        return b.packed != nullptr ? Access::Packed : Access::Rows;
    }
    return conversionOf(b, rows);
}

/// From row k on, of the panel that starts at `column`.
NibblePanel nibblePanelOf(const Factor& b, Index k, Index column) {
    const Index depth = b.nibbleBlockDepth;
    const Index before = column / packedColumns * b.values.size(0) + k;
    return {b.packed + nibblePanelBytes(before, depth), depth, b.values.type};
}

/// Some rows and columns of a right factor.
struct Part {
    Index k;
    Index depth;
    Index column;
    Index columns;
};

/// `next` is the part that comes after it, and has no columns if none does.
template <typename T>
Panels panelsOf(const Factor& b, Access access, const Part& part, const Part& next, PanelBuffer& buffer) {
    const Tensor& values = b.values;
    if (access == Access::Packed) {
        const Panels all = Panels::packed(values.storage, b.packed, values.size(0));
        Panels panels = all.from(part.k, part.column);
        panels.following = next.columns == 0 ? nullptr : all.at(next.k, next.column);
        return panels;
    }
    if (access == Access::Rows) {
        return {values.storage, values.data + bytesOf(values.storage, values.offsetOf({part.k, part.column})),
                panelRowBytes, bytesOf(values.storage, 1) * values.stride(0)};
    }
    if (b.nibbleBlockDepth != 0) {
        static_assert(passDepth % deepestNibbleBlock == 0);
        Panels panels = buffer.reserve(DataType::Float32, part.depth, packedColumns);
        kernels().expandNibbles(nibblePanelOf(b, part.k, part.column), part.depth, panels);
        panels.following = next.columns == 0 ? nullptr : nibblePanelOf(b, next.k, next.column).blocks;
        return panels;
    }
    const Tensor source = values.slice(0, part.k, part.depth).slice(1, part.column, part.columns);
    if (b.zeroPoints) {
        return buffer.load<T>(source, b.zeroPoints->slice(0, part.column, part.columns));
    }
    return access == Access::Converted ? buffer.load<T>(source) : buffer.load<float>(source);
}

template <typename T>
Matrix<T> loadLeft(const Factor& a, Index row, Index rows, const Part& part, Scratch<T>& scratch) {
    const Tensor source = a.values.slice(0, row, rows).slice(1, part.k, part.depth);
    // Rows that lie a large power of two apart would evict each other from the cache.
    const bool collides = rows > streamedRows && part.columns > packedColumns && source.stride(0) % 512 == 0;
    if (source.storage == dataTypeOf<T> && source.stride(1) == 1 && !a.zeroPoints && !collides) {
        return {reinterpret_cast<T*>(source.data) + source.offset, rows, part.depth, source.stride(0)};
    }
    const Index stride = part.depth + (part.depth % 128 == 0 ? panelWidthOf(dataTypeOf<T>) : 0);
    if (scratch.size() < rows * stride) {
        scratch = Scratch<T>(rows * stride);
    }
    const Matrix<T> left{scratch.data(), rows, part.depth, stride};
    copyTile(source, left.tensor());
    for (Index i = 0; a.zeroPoints && i < rows; ++i) {
        left.row(i) -= a.zeroPoints->get<T>({row + i});
    }
    return left;
}

/// Some rows of the left factor and some columns of the right one, over part of the depth.
template <typename T>
struct Pass {
    Matrix<T> left;
    Windows<T> windows;
    Panels right;
    Index row;
    Part part;
    bool isLast;

    Sums continuing(Sums atFirst) const { return part.k == 0 ? atFirst : Sums::Continue; }
    template <typename Sum>
    Matrix<Sum> within(Matrix<Sum> product) const {
        return product.rowRange(row, left.rows).columnRange(part.column, part.columns);
    }
};

template <typename T>
struct PassMaker {
    const Factor& a;
    const Factor& b;
    Scratch<T>& left;
    PanelBuffer& right;
    FunctionRef<void(const Pass<T>&)> body;

    /// Makes the passes of some rows and columns.
    void cover(Index row, Index rows, Index column, Index columns, Access access) const {
        const Index depth = b.values.size(0);
        const bool rereadsPanels = rows > streamedRows && b.nibbleBlockDepth == 0;
        const Index step = access == Access::Rows && columns > 2 * packedColumns ? streamedDepth
                           : rereadsPanels                                       ? cachedDepth()
                                                                                 : passDepth;
        // Columns that are converted apart stay in a nearer cache, but rows are best read in long runs.
        const bool takesAll = access == Access::Packed || (b.nibbleBlockDepth == 0 && b.values.stride(1) == 1);
        const Index atOnce = takesAll ? columns : packedColumns;
        const auto partAt = [&](Index k, Index done) {
            const Index count = k < depth ? std::min(atOnce, columns - done) : 0;
            return Part{k, std::min(step, depth - k), column + done, count};
        };
        Index rowOffsets[mostPassRows];
        for (Index k = 0; k < depth; k += step) {
            const Matrix<T> strip = loadLeft(a, row, rows, {k, std::min(step, depth - k), column, columns}, left);
            for (Index i = 0; i < rows; ++i) {
                rowOffsets[i] = i * strip.stride;
            }
            const Windows<T> windows{strip.data, rowOffsets, std::span(adjacent).first(strip.columns)};
            for (Index done = 0; done < columns; done += atOnce) {
                const Part part = partAt(k, done);
                const Part next = done + atOnce < columns ? partAt(k, done + atOnce) : partAt(k + step, 0);
                body({strip, windows, panelsOf<T>(b, access, part, next, right), row, part, k + step >= depth});
            }
        }
    }
};

/// Covers a product from `firstColumn` on with passes; those of one element come in the order of k.
template <typename T>
void forEachPass(const PassMaker<T>& maker, Index firstColumn = 0) {
    const Index rows = maker.a.values.size(0);
    const Access usual = accessTo<T>(maker.b, rows);
    for (Index column = firstColumn, columns = 0; column < maker.b.values.size(1); column += columns) {
        const Index rest = maker.b.values.size(1) - column;
        const bool isRagged = usual == Access::Rows && rest < packedColumns;
        const Access access = isRagged ? conversionOf(maker.b, rows) : usual;
        columns = std::min<Index>(rest, passBytesPerRow / sizeof(T));
        if (access == Access::AsFloats && rows <= streamedRows) {
            columns = std::min(rest, packedColumns);
        } else if (access == Access::Rows) {
            columns = rest / packedColumns * packedColumns;
        }
        for (Index row = 0; row < rows; row += mostPassRows) {
            maker.cover(row, std::min(mostPassRows, rows - row), column, columns, access);
        }
    }
}

/// A few rows read the columns of b from end to end, and dequantize or transpose them as they multiply. Returns how
/// many columns are done.
template <typename T>
Index multiplyAlongColumns(const Factor& a, const Factor& b, Matrix<T> c, Sums sums, Scratch<T>& scratch) {
    constexpr Index step = 64 * deepestNibbleBlock;
    const Tensor& values = b.values;
    const bool dequantizes = b.nibbleBlockDepth != 0 && c.rows == 1;
    const ColumnProduct<T> transposing = kernelsFor<T>().columnProductOf(values.storage);
    const bool transposes = transposing != nullptr && c.rows <= mostRowsByColumns && b.packed == nullptr &&
                            !b.zeroPoints && values.stride(0) == 1;
    const Index unit = dequantizes ? packedColumns : columnPadding;
    const Index columns = dequantizes || transposes ? c.columns / unit * unit : 0;
    for (Index k = 0; k < values.size(0) && columns != 0; k += step) {
        const Matrix<T> left = loadLeft(a, 0, c.rows, {k, std::min(step, values.size(0) - k), 0, columns}, scratch);
        const Sums start = k == 0 ? sums : Sums::Continue;
        if (transposes) {
            transposing(left, values.data + bytesOf(values.storage, values.offset + k), values.stride(1),
                        c.corner(c.rows, columns), start);
        }
        for (Index column = 0; dequantizes && column < columns; column += packedColumns) {
            kernelsFor<T>().multiplyByNibbles(left.row(0), nibblePanelOf(b, k, column), c.data + column, start);
        }
    }
    return columns;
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
    PanelBuffer right;
    const ScratchMatrix<float> room(std::min(mostPassRows, c.rows), c.columns);
    const auto multiply = [&](const Pass<float>& pass) {
        const Matrix<float> partial = room.corner(pass.left.rows, pass.part.columns);
        multiplyPanels(pass.windows, pass.right, partial, Sums::Start);
        for (Index row = 0; zeroPoints.size() != 0 && row < partial.rows; ++row) {
            addProduct(partial.row(row), zeroPoints.part(pass.part.column, partial.columns), -sum(pass.left.row(row)));
        }
        addWidened(partial, pass.within(c), pass.continuing(sums));
    };
    forEachPass<float>({a, b, left, right, multiply});
}

/// The largest tiles that leave every thread enough to do. Each tile converts its own part of both factors.
Dims tileSizesFor(Index batches, Index rows, Index columns, Index depth, Index mostRows, Index mostColumns) {
    constexpr Index leastTileWork = 1 << 18;
    const Index threads = currentSettings().threads;
    Index rowTiles = ceilDivide(rows, mostRows);
    Index columnTiles = ceilDivide(columns, mostColumns);
    for (;;) {
        const Index tileRows = std::min(rows, roundUp(ceilDivide(rows, rowTiles), kernelRows));
        const Index tileColumns = std::min(columns, roundUp(ceilDivide(columns, columnTiles), packedColumns));
        const Index tiles = batches * ceilDivide(rows, tileRows) * ceilDivide(columns, tileColumns);
        const bool canCutColumns = tileColumns > packedColumns;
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
        part.packed = packed + first / packedColumns * nibblePanelBytes(values.size(0), nibbleBlockDepth);
        part.nibbleBlockDepth = nibbleBlockDepth;
    } else if (packed != nullptr) {
        part.packed = packed + bytesOf(values.storage, first * values.size(0));
    }
    return part;
}

Index packedFactorBytes(const Tensor& right) {
    const Dims batches = right.sizes.first(right.rank() - 2);
    for (Index axis = 0; axis < batches.size(); ++axis) {
        if (batches[axis] > 1 && right.stride(axis) == 0) {
            return 0;
        }
    }
    return checkedMultiply(batches.product(), packedPanelBytes(firstMatrixOf(right)));
}

void packFactor(const Tensor& right, std::byte* packed) {
    const Dims batches = right.sizes.first(right.rank() - 2);
    const Index bytes = packedPanelBytes(firstMatrixOf(right));
    parallelForEach(batches.product(), bytes,
                    [&](Index batch) { packPanels(right.at(coordinatesOf(batch, batches)), packed + batch * bytes); });
}

template <std::floating_point T>
void Multiplier<T>::multiply(const Factor& a, const Factor& b, Matrix<T> c, Sums sums,
                             const Destination<T>* destination) {
    if constexpr (std::is_same_v<T, double>) {
        if (destination == nullptr && holdsBytes(a) && holdsBytes(b)) {
            return multiplyBytes(a, b, c, sums);
        }
    }
    const Index done = destination == nullptr ? multiplyAlongColumns(a, b, c, sums, left_) : 0;
    const auto multiply = [&](const Pass<T>& pass) {
        const bool finishes = destination != nullptr && pass.isLast;
        const Destination<T> part = finishes ? destination->from(pass.row, pass.part.column) : Destination<T>{};
        multiplyPanels(pass.windows, pass.right, pass.within(c), pass.continuing(sums), finishes ? &part : nullptr);
    };
    forEachPass<T>({a, b, left_, right_, multiply}, done);
}

template <std::floating_point T>
void multiplyTensors(const Factor& a, const Factor& b, FunctionRef<void(const ProductTile<T>&)> finish,
                     const std::optional<PlainFinish>& plain) {
    const Dims batches = a.values.sizes.first(a.values.rank() - 2);
    const Index rows = a.values.size(-2);
    const Index depth = a.values.size(-1);
    const Index columns = b.values.size(-1);
    // Rows that are read where they lie should be long.
    const bool readsRows = rows <= streamedRows && b.packed == nullptr && b.values.stride(-1) == 1;
    const Index mostColumns = readsRows ? 4 * blockLength : passBytesPerRow / Index{sizeof(T)};
    // Each tile converts its own part of a factor that is not packed, and many rows repay that.
    const bool isReady = b.packed != nullptr && b.nibbleBlockDepth == 0;
    const Index mostRows = isReady ? 44 * kernelRows : mostPassRows;
    const Dims tile = tileSizesFor(batches.product(), rows, columns, depth, mostRows, mostColumns);
    const bool finishesPlainly = plain && rows > mostRowsByColumns && plain->output.stride(-1) == 1 &&
                                 (!plain->bias || plain->bias->stride(-2) == 0);
    const Index packedBytes = isReady ? packedPanelBytes(firstMatrixOf(b.values)) : 0;
    const Dims tiles = batches.followedBy({ceilDivide(columns, tile[1]), ceilDivide(rows, tile[0])});
    const Index cost = std::max(tile[0], kernelRows) * tile[1] * ceilDivide(depth, 8);
    parallelFor(tiles.product(), cost, [&](Index begin, Index end) {
        Multiplier<T> multiplier;
        const ScratchMatrix<T> room(tile[0], tile[1]);
        DestinationBuffer<T> destinations;
        for (Index index = begin; index < end; ++index) {
            const Dims at = coordinatesOf(index, tiles);
            ProductTile<T> done{at.first(batches.size()), at.back() * tile[0], at[batches.size()] * tile[1]};
            done.sums = room.corner(std::min(tile[0], rows - done.row), std::min(tile[1], columns - done.column));
            Factor left{a.values.at(done.batch).slice(0, done.row, done.sums.rows)};
            if (a.zeroPoints) {
                left.zeroPoints = a.zeroPoints->slice(0, done.row, done.sums.rows);
            }
            Factor right{b.values.at(done.batch), b.zeroPoints, b.packed, b.nibbleBlockDepth};
            if (isReady) {
                right.packed += dot(done.batch, packedStrides(batches)) * packedBytes;
            }
            right = right.columnRange(done.column, done.sums.columns);
            if (finishesPlainly) {
                const Destination<T> destination = destinations.of(
                    {done.within(plain->output),
                     plain->bias ? std::optional(done.within(*plain->bias).select(0, 0)) : std::nullopt, plain->clamp});
                multiplier.multiply(left, right, done.sums, Sums::Start, &destination);
            } else {
                multiplier.multiply(left, right, done.sums);
                finish(done);
            }
        }
    });
}

template class Multiplier<double>;
template class Multiplier<float>;
template void multiplyTensors(const Factor&, const Factor&, FunctionRef<void(const ProductTile<double>&)>,
                              const std::optional<PlainFinish>&);
template void multiplyTensors(const Factor&, const Factor&, FunctionRef<void(const ProductTile<float>&)>,
                              const std::optional<PlainFinish>&);

} // namespace dmlref::simd
