// The product of simd/panels.h. Part of kernels.cpp.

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

/// Vector v of the columns that start at `row`, which do not straddle a panel unless they start one.
template <typename T, typename B>
HWY_INLINE Vector<T> loadFromPanels(const std::byte* row, Index panelBytes, Index v) {
    const Index bytes = v * lanesOf<T> * Index{sizeof(B)};
    return loadWidened(Tag<T>(),
                       reinterpret_cast<const B*>(row + bytes / panelRowBytes * panelBytes + bytes % panelRowBytes));
}

/// A product over as many columns as one tile has.
template <typename T>
struct TileColumn {
    Windows<T> a;
    const std::byte* b;
    Index panelBytes;
    Index rowBytes;
    Matrix<T> c;
    Sums start;
    std::optional<Destination<T>> destination;
    /// What to fetch meanwhile, which need not be memory of ours. It moves on by `aheadStep` with each row of b.
    std::uintptr_t ahead;
    Index aheadStep;
    Index aheadPanelBytes;
    /// From a row of the destination to one that is written some hundred cycles later.
    Index destinationAhead;
};

template <typename T, typename B, Index rows, Index vectors>
HWY_NOINLINE void multiplyTiles(TileColumn<T>& job, Index firstRow, Index tiles) {
    constexpr Index panels = ceilDivide(vectors * lanesOf<T> * sizeof(B), panelRowBytes);
    for (Index row = firstRow; row < firstRow + tiles * rows; row += rows) {
        T* c = job.c.data + row * job.c.stride;
        SumTile<T, rows, vectors> tile;
        tile.start(c, job.c.stride, job.start);
        const T* a[rows];
#pragma GCC unroll 6
        for (Index i = 0; i < rows; ++i) {
            a[i] = job.a.data + job.a.rowOffsets[row + i];
            // Where the sums of a later tile will go, or where they are.
            if (job.destination) {
                prefetchToWrite(job.destination->data + job.destination->rowOffsets[row + i], job.destinationAhead);
            }
            if (job.start == Sums::Continue || !job.destination) {
                prefetch(c, (rows + i) * job.c.stride * Index{sizeof(T)});
            }
        }
        const std::byte* b = job.b;
        std::uintptr_t ahead = job.ahead;
        for (const Index offset : job.a.depthOffsets) {
#pragma GCC unroll 8
            for (Index panel = 0; panel < panels; ++panel) {
                prefetchLine<Need::Later>(ahead + panel * job.aheadPanelBytes);
            }
            Vector<T> right[vectors];
#pragma GCC unroll 8
            for (Index v = 0; v < vectors; ++v) {
                right[v] = loadFromPanels<T, B>(b, job.panelBytes, v);
            }
            tile.forEach([&](Vector<T>& sum, Index i, Index column) HWY_ATTR {
                sum = hn::MulAdd(hn::Set(Tag<T>(), a[i][offset]), right[column / lanesOf<T>], sum);
            });
            b += job.rowBytes;
            ahead += job.aheadStep;
        }
        job.ahead = ahead;
        job.destination ? tile.finish(*job.destination, row, job.c.columns) : tile.store(c, job.c.stride);
    }
}

/// multiplyTiles for every height, and for every width from `least` vectors on.
template <typename T, typename B, Index least, Index... shape>
constexpr auto tileKernels(std::integer_sequence<Index, shape...>) {
    return std::array{multiplyTiles<T, B, shape % kernelRows + 1, least + shape / kernelRows>...};
}

/// To keep the build short, only T itself has tiles that are narrower than kernelVectors.
template <typename T, typename B>
void multiplyColumn(TileColumn<T>& job) {
    constexpr Index least = std::is_same_v<T, B> ? 1 : kernelVectors;
    static constexpr auto byShape =
        tileKernels<T, B, least>(std::make_integer_sequence<Index, kernelRows*(kernelVectors - least + 1)>());
    const Index vectors = ceilDivide(job.c.columns, lanesOf<T>);
    forEachHeight<kernelRows>(job.c.rows, [&](Index row, Index height, Index tiles) HWY_ATTR {
        byShape[(vectors - least) * kernelRows + height - 1](job, row, tiles);
    });
}

/// Widens b once for all rows, into memory that stays in the first-level cache.
template <typename T, typename B>
HWY_NOINLINE void widenAndMultiplyColumn(const TileColumn<T>& whole) {
    constexpr Index mostDepth = passDepth + passDepth / 4;
    constexpr Index rowBytes = kernelVectors * lanesOf<T> * sizeof(T);
    alignas(64) T widened[mostDepth][kernelVectors * lanesOf<T>];
    TileColumn<T> part = whole;
    part.b = reinterpret_cast<const std::byte*>(widened);
    part.panelBytes = panelRowBytes;
    part.rowBytes = rowBytes;
    const Index vectors = ceilDivide(whole.c.columns, lanesOf<T>);
    const Index depth = std::ssize(whole.a.depthOffsets);
    for (Index first = 0; first < depth; first += mostDepth) {
        const Index count = std::min(mostDepth, depth - first);
        const std::byte* b = whole.b + first * whole.rowBytes;
        for (Index k = 0; k < count; ++k, b += whole.rowBytes) {
#pragma GCC unroll 4
            for (Index v = 0; v < kernelVectors; ++v) {
                if (v < vectors) {
                    hn::Store(loadFromPanels<T, B>(b, whole.panelBytes, v), Tag<T>(), &widened[k][v * lanesOf<T>]);
                }
            }
        }
        part.a.depthOffsets = whole.a.depthOffsets.subspan(first, count);
        part.start = first == 0 ? whole.start : Sums::Continue;
        part.destination = first + count == depth ? whole.destination : std::nullopt;
        multiplyColumn<T, T>(part);
    }
}

template <typename T, typename B>
void multiplyByPanels(const Windows<T>& a, const Panels& b, Matrix<T> c, Sums start,
                      const Destination<T>* destination) {
    // Up to this many rows, widening b within each tile costs less than doing so beforehand.
    constexpr Index fewRows = 8 * kernelRows;
    // A tile of less depth is done before a cache line arrives.
    constexpr Index shallowDepth = 48;
    constexpr Index usualWidth = kernelVectors * lanesOf<T>;
    constexpr Index panelWidth = panelRowBytes / sizeof(B);
    const Index wideWidth = c.rows <= mostWideRows ? wideVectors(c.rows) * lanesOf<T> : INT64_MAX;
    TileColumn<T> job{.a = a, .panelBytes = b.panelBytes, .rowBytes = b.rowBytes, .start = start};
    job.aheadStep = ceilDivide(b.rowBytes, ceilDivide(c.rows, kernelRows));
    job.aheadPanelBytes = b.panelBytes;
    if (destination != nullptr && c.rows > 1) {
        const Index tilesAhead = shallowDepth / std::max<Index>(std::ssize(a.depthOffsets), 16);
        const Index rowStride = destination->rowOffsets[1] - destination->rowOffsets[0];
        job.destinationAhead = tilesAhead * kernelRows * rowStride * Index{sizeof(float)};
    }
    for (Index column = 0; column < c.columns; column += job.c.columns) {
        const bool isWide = c.columns - column >= wideWidth;
        job.c = c.columnRange(column, isWide ? wideWidth : std::min(usualWidth, c.columns - column));
        job.b = b.data + column / panelWidth * b.panelBytes + column % panelWidth * sizeof(B);
        if (destination != nullptr) {
            job.destination = destination->from(0, column);
        }
        const Index next = ceilDivide(column + job.c.columns, panelWidth);
        job.ahead = reinterpret_cast<std::uintptr_t>(b.data) + next * b.panelBytes;
        if (b.panelBytes == panelRowBytes) {
            // The factor lies row by row. The processor follows rows of floats by itself.
            job.ahead = reinterpret_cast<std::uintptr_t>(job.b) + (sizeof(B) < sizeof(float) || !isWide ? 2048 : 0);
            job.aheadPanelBytes = sizeof(B) < sizeof(float) || !isWide ? panelRowBytes : 0;
        } else if (next * panelWidth >= c.columns && b.following != nullptr) {
            job.ahead = reinterpret_cast<std::uintptr_t>(b.following);
        }
        if (isWide) {
            (c.rows == 1 ? multiplyTiles<T, B, 1, wideVectors(1)> : multiplyTiles<T, B, 2, wideVectors(2)>)(job, 0, 1);
        } else if (std::is_same_v<T, B> || (c.rows <= fewRows && job.c.columns == usualWidth)) {
            multiplyColumn<T, B>(job);
        } else if constexpr (!std::is_same_v<T, B>) {
            widenAndMultiplyColumn<T, B>(job);
        }
    }
}

template <typename T>
PanelProduct<T> panelProductOf(DataType type) {
#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3
    if constexpr (std::is_same_v<T, float>) {
        if (type == DataType::Int8 || type == DataType::Uint8) {
            return type == DataType::Int8 ? multiplyByPanels<T, std::int8_t> : multiplyByPanels<T, std::uint8_t>;
        }
    }
    if (type == DataType::Float16) {
        return multiplyByPanels<T, HalfBits>;
    }
#endif
    return type == dataTypeOf<T>       ? multiplyByPanels<T, T>
           : type == DataType::Float32 ? multiplyByPanels<T, float>
                                       : nullptr;
}
