// The register-blocked matrix product. Part of kernels.cpp.

/// With kernelRows rows, as many vectors of sums as leave registers for one row of b and one element of a.
constexpr Index kernelVectors = HWY_TARGET == HWY_AVX3 ? 4 : 2;

/// Few rows take a wider tile, which keeps the multipliers busy and reads a panel in memory order.
constexpr Index wideVectors = 8;
constexpr Index mostWideRows = HWY_TARGET == HWY_AVX3 ? 2 : 1;

/// In a panel this is some rows further down; in a convolution's patch, a tile that comes later.
constexpr Index prefetchedBytes = 2048;

template <typename D, typename B>
HWY_INLINE hn::Vec<D> loadWidened(D d, const B* values) {
    if constexpr (std::is_same_v<hn::TFromD<D>, B>) {
        return hn::LoadU(d, values);
#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3
    } else if constexpr (std::is_same_v<B, HalfBits>) {
        return convertLanes<hn::TFromD<D>, B>(d, hn::LoadU(hn::Rebind<B, D>(), values));
    } else if constexpr (sizeof(B) == 1) {
        return IntegerConversion::of<hn::TFromD<D>, B>(d, hn::LoadU(hn::Rebind<B, D>(), values));
#endif
    } else {
        return hn::PromoteTo(d, hn::LoadU(hn::Rebind<B, D>(), values));
    }
}

template <typename T, typename B, Index rows, Index vectors>
HWY_NOINLINE void multiplyTile(const T* a, Index aStride, Index depth, const B* b, const Index* rowOffsets, T* c,
                               Index cStride, Sums start) {
    const Tag<T> d;
    Vector<T> sums[rows * vectors];
#pragma GCC unroll 24
    for (Index i = 0; i < rows * vectors; ++i) {
        sums[i] =
            start == Sums::Start ? hn::Zero(d) : hn::LoadU(d, c + i / vectors * cStride + i % vectors * lanesOf<T>);
    }
    // The tile to the right is usually next.
#pragma GCC unroll 24
    for (Index i = 0; i < rows * vectors && rows > 1; ++i) {
        prefetch(c + i / vectors * cStride, (vectors + i % vectors) * lanesOf<T> * Index{sizeof(T)});
    }
    for (Index k = 0; k < depth; ++k) {
        const B* bRow = b + rowOffsets[k];
        if constexpr (sizeof(B) < sizeof(float)) {
            prefetch(bRow, prefetchedBytes);
            prefetch(bRow, prefetchedBytes + (sizeof(B) - 1) * cacheLineBytes);
        } else if constexpr (rows > 1) {
            prefetch(bRow, prefetchedBytes);
            prefetch(bRow, prefetchedBytes + 2 * cacheLineBytes);
        }
        Vector<T> right[vectors];
#pragma GCC unroll 8
        for (Index v = 0; v < vectors; ++v) {
            right[v] = loadWidened(d, bRow + v * lanesOf<T>);
        }
#pragma GCC unroll 24
        for (Index i = 0; i < rows * vectors; ++i) {
            sums[i] = hn::MulAdd(hn::Set(d, a[i / vectors * aStride + k]), right[i % vectors], sums[i]);
        }
    }
#pragma GCC unroll 24
    for (Index i = 0; i < rows * vectors; ++i) {
        hn::StoreU(sums[i], d, c + i / vectors * cStride + i % vectors * lanesOf<T>);
    }
}

/// multiplyTile for every shape, by (rows - 1) * kernelVectors + (vectors - 1).
template <typename T, typename B, Index... shape>
constexpr auto tileKernels(std::integer_sequence<Index, shape...>) {
    return std::array{multiplyTile<T, B, shape / kernelVectors + 1, shape % kernelVectors + 1>...};
}

template <typename T, typename B>
void multiplyTiles(Matrix<T> a, const B* b, const Index* rowOffsets, Matrix<T> c, Sums start) {
    static constexpr auto byShape = tileKernels<T, B>(std::make_integer_sequence<Index, kernelRows * kernelVectors>());
    Index column = 0;
    if (c.rows <= mostWideRows) {
        constexpr Index width = wideVectors * lanesOf<T>;
        const auto wide =
            c.rows == 1 ? multiplyTile<T, B, 1, wideVectors> : multiplyTile<T, B, mostWideRows, wideVectors>;
        for (; column + width <= c.columns; column += width) {
            wide(a.data, a.stride, a.columns, b + column, rowOffsets, c.data + column, c.stride, start);
        }
    }
    for (; column < c.columns; column += kernelVectors * lanesOf<T>) {
        const Index vectors = std::min(kernelVectors, ceilDivide(c.columns - column, lanesOf<T>));
        for (Index row = 0; row < c.rows; row += kernelRows) {
            const Index rows = std::min(kernelRows, c.rows - row);
            byShape[(rows - 1) * kernelVectors + vectors - 1](a.data + row * a.stride, a.stride, a.columns, b + column,
                                                              rowOffsets, c.data + row * c.stride + column, c.stride,
                                                              start);
        }
    }
}

#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3

/// For a few rows, which widen b as they multiply. Fewer shapes of tile keep the build short.
template <typename T, typename B>
void multiplyNarrow(Matrix<T> a, const std::byte* b, const Index* rowOffsets, Matrix<T> c, Sums start) {
    constexpr Index oneRowVectors = std::min(wideVectors, 64 / lanesOf<T>);
    for (Index row = 0; row < c.rows;) {
        const Index rows = c.rows - row >= 4 ? 4 : std::min<Index>(c.rows - row, 2);
        const auto tile = rows == 4   ? multiplyTile<T, B, 4, kernelVectors>
                          : rows == 2 ? multiplyTile<T, B, 2, kernelVectors>
                                      : multiplyTile<T, B, 1, oneRowVectors>;
        for (Index column = 0; column < c.columns; column += (rows == 1 ? oneRowVectors : kernelVectors) * lanesOf<T>) {
            tile(a.data + row * a.stride, a.stride, a.columns, reinterpret_cast<const B*>(b) + column, rowOffsets,
                 c.data + row * c.stride + column, c.stride, start);
        }
        row += rows;
    }
}

template <typename T>
NarrowProduct<T> narrowProductOf(DataType type) {
    if constexpr (std::is_same_v<T, float>) {
        if (type == DataType::Int8 || type == DataType::Uint8) {
            return type == DataType::Int8 ? multiplyNarrow<T, std::int8_t> : multiplyNarrow<T, std::uint8_t>;
        }
    }
    return type == DataType::Float16 ? multiplyNarrow<T, HalfBits> : nullptr;
}

#else

template <typename T>
NarrowProduct<T> narrowProductOf(DataType) {
    return nullptr;
}

#endif

template <typename T>
void multiplyLanes(const T* x, Index step, const Index* offsets, Matrix<T> weights, Matrix<T> y) {
    // The maps of most image models are multiples of 7 wide.
    constexpr Index together = 7;
    const Tag<T> d;
    for (Index first = 0; first < y.rows; first += together) {
        // Past the last row, the last is computed again.
        const Index last = y.rows - 1 - first;
        for (Index column = 0; column < y.columns; column += lanesOf<T>) {
            Vector<T> sums[together];
#pragma GCC unroll 8
            for (Vector<T>& sum : sums) {
                sum = hn::Zero(d);
            }
            for (Index tap = 0; tap < weights.rows; ++tap) {
                const Vector<T> weight = hn::LoadU(d, weights.data + tap * weights.stride + column);
                const T* values = x + first * step + offsets[tap] + column;
#pragma GCC unroll 8
                for (Index i = 0; i < together; ++i) {
                    sums[i] = hn::MulAdd(weight, hn::LoadU(d, values + std::min(i, last) * step), sums[i]);
                }
            }
#pragma GCC unroll 8
            for (Index i = 0; i < together; ++i) {
                hn::StoreU(sums[i], d, y.data + (first + std::min(i, last)) * y.stride + column);
            }
        }
    }
}
