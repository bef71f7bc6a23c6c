// The kernels of convolutions with a position, or a group, in each lane. Part of kernels.cpp.

/// Covers c with tiles, down its rows if they are many and else along its columns.
template <typename T, Index rows, Index vectors>
HWY_NOINLINE void multiplyRowTiles(Matrix<T> a, const T* b, const Index* rowOffsets, Matrix<T> c, Sums start) {
    constexpr bool goesAlong = rows <= mostWideRows;
    const Tag<T> d;
    const T* left = a.data;
    T* sums = c.data;
    for (Index rest = goesAlong ? c.columns : c.rows; rest > 0; rest -= goesAlong ? vectors * lanesOf<T> : rows) {
        SumTile<T, rows, vectors> tile;
        tile.start(sums, c.stride, start);
#pragma GCC unroll 6
        for (Index i = 0; i < rows && !goesAlong; ++i) {
            prefetch(sums, (i * c.stride + vectors * lanesOf<T>)*Index{sizeof(T)}); // the tile to the right
        }
        for (Index k = 0; k < a.columns; ++k) {
            const T* bRow = b + rowOffsets[k];
            if constexpr (!goesAlong) {
                prefetch(bRow, (2 * vectors * lanesOf<T> - 1) * Index{sizeof(T)});
            }
            Vector<T> right[vectors];
#pragma GCC unroll 8
            for (Index v = 0; v < vectors; ++v) {
                right[v] = hn::LoadU(d, bRow + v * lanesOf<T>);
            }
            tile.forEach([&](Vector<T>& sum, Index i, Index column) HWY_ATTR {
                sum = hn::MulAdd(hn::Set(d, left[i * a.stride + k]), right[column / lanesOf<T>], sum);
            });
        }
        tile.store(sums, c.stride);
        left += goesAlong ? 0 : rows * a.stride;
        b += goesAlong ? vectors * lanesOf<T> : 0;
        sums += goesAlong ? vectors * lanesOf<T> : rows * c.stride;
    }
}

/// multiplyRowTiles for every shape, by (vectors - 1) * kernelRows + rows - 1.
template <typename T, Index... shape>
constexpr auto rowTileKernels(std::integer_sequence<Index, shape...>) {
    return std::array{multiplyRowTiles<T, shape % kernelRows + 1, shape / kernelRows + 1>...};
}

template <typename T>
void multiplyByRows(Matrix<T> a, const T* b, const Index* rowOffsets, Matrix<T> c, Sums start) {
    static constexpr auto byShape = rowTileKernels<T>(std::make_integer_sequence<Index, kernelRows * kernelVectors>());
    Index column = 0;
    if (c.rows <= mostWideRows) {
        const Index width = wideVectors(c.rows) * lanesOf<T>;
        const auto wide = c.rows == 1 ? multiplyRowTiles<T, 1, wideVectors(1)> : multiplyRowTiles<T, 2, wideVectors(2)>;
        column = c.columns / width * width;
        wide(a, b, rowOffsets, c.columnRange(0, column), start);
    }
    for (; column < c.columns; column += kernelVectors * lanesOf<T>) {
        const Index vectors = std::min(kernelVectors, ceilDivide(c.columns - column, lanesOf<T>));
        const Matrix<T> part = c.columnRange(column, vectors * lanesOf<T>);
        forEachHeight<kernelRows>(c.rows, [&](Index row, Index height, Index tiles) HWY_ATTR {
            byShape[(vectors - 1) * kernelRows + height - 1](a.rowRange(row, height * tiles), b + column, rowOffsets,
                                                             part.rowRange(row, height * tiles), start);
        });
    }
}

template <typename T, Index rows>
HWY_NOINLINE void multiplyLaneTiles(const Windows<T>& x, const Matrix<T>& weights, const Matrix<T>& y,
                                    const Destination<T>* destination, Index firstRow, Index tiles) {
    const Tag<T> d;
    for (Index row = firstRow; row < firstRow + tiles * rows; row += rows) {
        const T* windows[rows];
#pragma GCC unroll 8
        for (Index i = 0; i < rows; ++i) {
            windows[i] = x.data + x.rowOffsets[row + i];
        }
        for (Index column = 0; column < y.columns; column += lanesOf<T>) {
            SumTile<T, rows, 1> tile;
            tile.start(nullptr, 0, Sums::Start);
#pragma GCC unroll 8
            for (Index i = 0; i < rows && destination != nullptr; ++i) {
                prefetchToWrite(destination->data + destination->rowOffsets[row + i] + column, 2 * cacheLineBytes);
            }
            const T* weight = weights.data + column;
            for (const Index offset : x.depthOffsets) {
                const Vector<T> factor = hn::LoadU(d, weight);
                const Index at = offset + column;
                tile.forEach([&](Vector<T>& sum, Index i, Index)
                                 HWY_ATTR { sum = hn::MulAdd(factor, hn::LoadU(d, windows[i] + at), sum); });
                weight += weights.stride;
            }
            destination != nullptr ? tile.finish(destination->from(0, column), row, y.columns - column)
                                   : tile.store(y.data + row * y.stride + column, y.stride);
        }
    }
}

template <typename T, Index... less>
constexpr auto laneTileKernels(std::integer_sequence<Index, less...>) {
    return std::array{multiplyLaneTiles<T, less + 1>...};
}

template <typename T>
void multiplyLanes(const Windows<T>& x, Matrix<T> weights, Matrix<T> y, const Destination<T>* destination) {
    constexpr Index mostRows = 8;
    static constexpr auto byHeight = laneTileKernels<T>(std::make_integer_sequence<Index, mostRows>());
    forEachHeight<mostRows>(y.rows, [&](Index row, Index height, Index tiles)
                                        HWY_ATTR { byHeight[height - 1](x, weights, y, destination, row, tiles); });
}
