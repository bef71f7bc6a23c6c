// Moves and converts floats. Part of kernels.cpp. On other targets than these, Highway's narrowing conversions truncate
// or saturate.

#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3

/// A float16 element, by its bits.
using HalfBits = std::uint16_t;

/// Converts the lanes of a vector, as core/element.h does.
template <typename To, typename From, typename D>
HWY_INLINE hn::Vec<hn::Rebind<To, D>> convertLanes(D d, hn::Vec<hn::Rebind<From, D>> values) {
    const hn::Rebind<To, D> dTo;
    const hn::Rebind<hwy::float16_t, D> dHalf;
    const hn::Rebind<float, D> dFloat;
    if constexpr (std::is_same_v<From, To>) {
        return values;
    } else if constexpr (std::is_same_v<From, HalfBits>) {
        return convertLanes<To, float>(d, hn::PromoteTo(dFloat, hn::BitCast(dHalf, values)));
    } else if constexpr (std::is_same_v<To, double>) {
        return hn::PromoteTo(dTo, values);
    } else if constexpr (std::is_same_v<To, float>) {
        return hn::DemoteTo(dTo, values);
    } else if constexpr (std::is_same_v<From, float>) {
        return hn::BitCast(dTo, hn::DemoteTo(dHalf, values));
    } else {
        // Rounding to float first would round twice. Cutting the extra bits and remembering that there were some, in
        // the last bit that is kept, does not.
        const hn::Rebind<std::uint64_t, D> du;
        const auto bits = hn::BitCast(du, values);
        const auto extra = hn::Set(du, (1U << 29) - 1);
        const auto sticky = hn::AndNot(extra, hn::Or(bits, hn::Add(hn::And(bits, extra), extra)));
        return convertLanes<To, float>(d, hn::DemoteTo(dFloat, hn::BitCast(hn::Rebind<double, D>(), sticky)));
    }
}

/// How far ahead a grid is prefetched. The processor's own prefetching follows neither short rows nor page ends.
template <typename Stored>
Index bytesAhead(const Grid& grid, Index rows, Index columns) {
    constexpr Index distance = 1536;
    const Index rowBytes = columns * Index{sizeof(Stored)};
    const bool isFewLines = rows > 1 && rowBytes <= distance;
    return isFewLines ? grid.rowStride * Index{sizeof(Stored)} * (rowBytes > 512 ? 2 : 5) : distance;
}

struct FloatConversion {
    template <typename To, typename From, typename D>
    static HWY_INLINE hn::Vec<hn::Rebind<To, D>> of(D d, hn::Vec<hn::Rebind<From, D>> values) {
        return convertLanes<To, From>(d, values);
    }
};

/// Rows that each repeat one element of the source.
template <typename From, typename To>
void repeatInRows(const Grid source, const Grid target, Index rows, Index columns) {
    const Tag<To> d;
    for (Index row = 0; row < rows; ++row) {
        const auto lane = hn::Set(hn::CappedTag<From, 1>(), *source.row<From>(row));
        const auto value = hn::Set(d, hn::GetLane(convertLanes<To, From>(hn::CappedTag<To, 1>(), lane)));
        To* to = target.row<To>(row);
        if (columns < lanesOf<To>) {
            storeFirst(value, d, to, columns);
            continue;
        }
#pragma GCC unroll 4
        for (Index column = 0; column + lanesOf<To> < columns; column += lanesOf<To>) {
            hn::StoreU(value, d, to + column);
        }
        hn::StoreU(value, d, to + columns - lanesOf<To>);
    }
}

/// Elements that lie `step` apart, which is a power of two. It touches only the first `reach` elements of memory. A
/// step of -1 takes a whole vector.
template <Index step, typename D, typename From>
HWY_INLINE hn::Vec<D> loadEvery(D d, const From* from, Index reach) {
    constexpr Index span = step * hn::MaxLanes(D());
    if constexpr (step == -1) {
        return hn::Reverse(d, hn::LoadU(d, from + span + 1));
    } else if constexpr (step == 1) {
        return reach >= span ? hn::LoadU(d, from) : loadFirst(d, from, reach);
    } else {
        const Index lower = std::min(span / 2, reach);
        return hn::ConcatEven(d, loadEvery<step / 2>(d, from + lower, reach - lower),
                              loadEvery<step / 2>(d, from, lower));
    }
}

/// Rows whose source elements lie `step` apart.
template <typename From, typename To, Index step, typename Conversion = FloatConversion>
void convertRows(const Grid& source, const Grid& target, Index rows, Index columns) {
    using Wider = std::conditional_t<sizeof(From) == 8 || sizeof(To) == 8, double, float>;
    constexpr Index lanes = lanesOf<Wider>;
    const Tag<Wider> d;
    const hn::Rebind<From, Tag<Wider>> dFrom;
    const hn::Rebind<To, Tag<Wider>> dTo;
    constexpr Index perLine = std::max<Index>(cacheLineBytes / sizeof(Wider) / lanes, 1);
    const Index sourceAhead = bytesAhead<From>(source, rows, columns);
    const Index targetAhead = bytesAhead<To>(target, rows, columns);
    const Grid sourceRows = source; // copies, which the stores below cannot be taken to change
    const Grid targetRows = target;
    for (Index row = 0; row < rows; ++row) {
        const From* from = sourceRows.row<From>(row);
        To* to = targetRows.row<To>(row);
        if (columns < lanes) {
            storeFirst(Conversion::template of<To, From>(d, loadEvery<step>(dFrom, from, (columns - 1) * step + 1)),
                       dTo, to, columns);
            continue;
        }
        const auto convert = [&](Index column) HWY_ATTR {
            hn::StoreU(Conversion::template of<To, From>(d, loadEvery<step>(dFrom, from + column * step, step * lanes)),
                       dTo, to + column);
        };
        // The last vector overlaps the one before. It is loaded first, as the target may be the source.
        const From* lastFrom = from + (columns - lanes) * step;
        // What lies between two rows can be read.
        const bool hasRowAfter = step > 1 && row + 1 < rows && sourceRows.rowStride >= step;
        const auto last = hasRowAfter ? loadEvery<step>(dFrom, lastFrom, step * lanes)
                                      : loadEvery<step>(dFrom, lastFrom, (lanes - 1) * step + 1);
        Index column = 0;
        for (; column + perLine * lanes < columns; column += perLine * lanes) {
            prefetch(from + column * step, sourceAhead);
            prefetch(to + column, targetAhead);
            convert(column);
            if constexpr (perLine == 2) {
                convert(column + lanes);
            }
        }
        if (perLine == 2 && column + lanes < columns) {
            convert(column);
        }
        hn::StoreU(Conversion::template of<To, From>(d, last), dTo, to + columns - lanes);
    }
}

/// Elements that a transpose only moves. A float's lane carries their bits.
template <typename Stored>
constexpr bool isCarried = std::is_same_v<Stored, std::int8_t> || std::is_same_v<Stored, std::int16_t>;

/// Four adjacent elements from each of `width / 4` places, which lie four columns apart.
template <Index width, typename From>
HWY_INLINE hn::Vec<hn::FixedTag<float, width>> loadQuads(const From* from, Index columnStride) {
    const hn::FixedTag<float, width> d;
    if constexpr (width == 4 && isCarried<From>) {
        return hn::BitCast(d, hn::PromoteTo(hn::FixedTag<std::int32_t, 4>(), hn::LoadU(hn::FixedTag<From, 4>(), from)));
    } else if constexpr (width == 4) {
        return convertLanes<float, From>(d, hn::LoadU(hn::FixedTag<From, 4>(), from));
    } else {
        return hn::Combine(d, loadQuads<width / 2>(from + width / 2 * columnStride, columnStride),
                           loadQuads<width / 2>(from, columnStride));
    }
}

template <typename D, typename To>
HWY_INLINE void storeFloats(D d, hn::Vec<D> values, To* to) {
    if constexpr (hn::MaxLanes(D()) * sizeof(To) > HWY_MAX_BYTES) {
        const hn::Half<D> half;
        storeFloats(half, hn::LowerHalf(half, values), to);
        storeFloats(half, hn::UpperHalf(half, values), to + hn::MaxLanes(half));
    } else if constexpr (isCarried<To>) {
        const hn::Rebind<To, D> dTo;
        hn::StoreU(hn::DemoteTo(dTo, hn::BitCast(hn::RebindToSigned<D>(), values)), dTo, to);
    } else {
        hn::StoreU(convertLanes<To, float>(d, values), hn::Rebind<To, D>(), to);
    }
}

/// Calls `use(i, row)` for four rows of `width` columns, whose elements are adjacent down a column.
template <Index width, typename From, typename Use>
HWY_INLINE void forFourRows(const From* from, Index fromStride, const Use& use) {
    const hn::FixedTag<float, width> d;
    const auto first = loadQuads<width>(from, fromStride);
    const auto second = loadQuads<width>(from + fromStride, fromStride);
    const auto third = loadQuads<width>(from + 2 * fromStride, fromStride);
    const auto fourth = loadQuads<width>(from + 3 * fromStride, fromStride);
    const auto lowEven = hn::InterleaveLower(d, first, third);
    const auto lowOdd = hn::InterleaveLower(d, second, fourth);
    const auto highEven = hn::InterleaveUpper(d, first, third);
    const auto highOdd = hn::InterleaveUpper(d, second, fourth);
    use(0, hn::InterleaveLower(d, lowEven, lowOdd));
    use(1, hn::InterleaveUpper(d, lowEven, lowOdd));
    use(2, hn::InterleaveLower(d, highEven, highOdd));
    use(3, hn::InterleaveUpper(d, highEven, highOdd));
}

/// A source whose columns are adjacent in memory, of at least 4 rows and `width` columns. It goes in strips of some
/// vectors, and asks for the lines of the next strip meanwhile. The last piece each way overlaps the
/// one before. Values pass through float.
template <Index width, Index vectors, typename From, typename To>
void transposeFloats(const Grid source, const Grid target, Index rows, Index columns) {
    constexpr Index strip = vectors * width;
    const Index fromStride = source.columnStride;
    const Index toStride = target.rowStride;
    for (Index first = 0; first < columns; first += strip) {
        for (Index top = 0; top < rows; top += 4) {
            const Index row = std::min(top, rows - 4);
#pragma GCC unroll 4
            for (Index i = 0; i < 4; ++i) {
                prefetch(target.row<To>(row + i) + first, strip * Index{sizeof(To)});
            }
#pragma GCC unroll 2
            for (Index v = 0; v < vectors; ++v) {
                const Index column = std::min(first + v * width, columns - width);
                const From* from = source.row<From>(row) + column * fromStride;
                To* to = target.row<To>(row) + column;
#pragma GCC unroll 4
                for (Index i = 0; i < width / 4; ++i) {
                    prefetch(from, (strip + 4 * i + top / 4 % 4) * fromStride * Index{sizeof(From)});
                }
                forFourRows<width>(from, fromStride, [=](Index i, auto values) HWY_ATTR {
                    storeFloats(hn::FixedTag<float, width>(), values, to + i * toStride);
                });
            }
        }
    }
}

template <typename From, typename To>
bool transpose(const Grid& source, const Grid& target, Index rows, Index columns) {
    constexpr Index wide = lanesOf<float>;
    if (source.rowStride != 1 || rows < 4 || columns < 4) {
        return false;
    }
    // Rows that lie a large power of two apart evict each other from the cache, so each line is then filled at once.
    constexpr Index perLine = wide * sizeof(To) == cacheLineBytes / 2 ? 2 : 1;
    const bool collides = target.rowStride * Index{sizeof(To)} % 2048 == 0;
    (columns < wide ? transposeFloats<4, 1, From, To>
     : collides     ? transposeFloats<wide, perLine, From, To>
                    : transposeFloats<wide, 1, From, To>)(source, target, rows, columns);
    return true;
}

template <typename From, typename To>
bool copyBetween(const Grid& source, const Grid& target, Index rows, Index columns) {
    constexpr bool toComputeType = !std::is_same_v<To, HalfBits>;
    if (source.columnStride == 1) {
        convertRows<From, To, 1>(source, target, rows, columns);
        return true;
    }
    if constexpr (toComputeType) {
        if (source.columnStride == 0) {
            repeatInRows<From, To>(source, target, rows, columns);
            return true;
        }
        if (source.columnStride == 2) {
            convertRows<From, To, 2>(source, target, rows, columns);
            return true;
        }
    }
    if constexpr (std::is_same_v<From, To>) {
        if (source.columnStride == -1 && columns >= lanesOf<float>) {
            convertRows<From, To, -1>(source, target, rows, columns);
            return true;
        }
    }
    if constexpr (std::is_same_v<From, float> && std::is_same_v<To, float>) {
        if (source.columnStride == 4 && (source.rowStride != 1 || rows < 4)) {
            convertRows<From, To, 4>(source, target, rows, columns);
            return true;
        }
    }
    // By way of float, a double would round twice, and a copied half would lose the bits of a signalling NaN.
    if constexpr (std::is_same_v<From, float> || std::is_same_v<To, float> ||
                  (std::is_same_v<From, HalfBits> && toComputeType)) {
        return transpose<From, To>(source, target, rows, columns);
    } else {
        return false;
    }
}

template <typename From>
bool copyFrom(const Grid& source, const Grid& target, Index rows, Index columns) {
    return target.type == DataType::Float64   ? copyBetween<From, double>(source, target, rows, columns)
           : target.type == DataType::Float32 ? copyBetween<From, float>(source, target, rows, columns)
                                              : copyBetween<From, HalfBits>(source, target, rows, columns);
}

bool copyFloatGrid(const Grid& source, const Grid& target, Index rows, Index columns) {
    constexpr TypeSet types = typeSet({DataType::Float16, DataType::Float32, DataType::Float64});
    if (!contains(types, source.type) || !contains(types, target.type) || target.columnStride != 1) {
        return false;
    }
    return source.type == DataType::Float64   ? copyFrom<double>(source, target, rows, columns)
           : source.type == DataType::Float32 ? copyFrom<float>(source, target, rows, columns)
                                              : copyFrom<HalfBits>(source, target, rows, columns);
}

#endif
