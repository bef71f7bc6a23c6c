// Moves and converts floats. Part of kernels.cpp.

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

/// Rows whose source elements lie `step` apart, which is 0, 1 or 2.
template <typename From, typename To, Index step>
void convertRows(const Grid& source, const Grid& target, Index rows, Index columns) {
    using Wider = std::conditional_t<sizeof(From) == 8 || sizeof(To) == 8, double, float>;
    constexpr Index lanes = lanesOf<Wider>;
    const Tag<Wider> d;
    const hn::Rebind<From, Tag<Wider>> dFrom;
    const hn::Rebind<To, Tag<Wider>> dTo;
    const Index sourceAhead = bytesAhead<From>(source, rows, columns);
    const Index targetAhead = bytesAhead<To>(target, rows, columns);
    const Grid sourceRows = source; // copies, which the stores below cannot be taken to change
    const Grid targetRows = target;
    for (Index row = 0; row < rows; ++row) {
        const From* from = sourceRows.row<From>(row);
        To* to = targetRows.row<To>(row);
        Index left = columns;
        // Every other element takes two vectors, and the second must not end past the row's last element.
        for (; left >= lanes + step / 2; left -= lanes, from += lanes * step, to += lanes) {
            prefetch(from, sourceAhead);
            prefetch(to, targetAhead);
            auto values = step == 0 ? hn::Set(dFrom, *from) : hn::LoadU(dFrom, from);
            if constexpr (step == 2) {
                values = hn::ConcatEven(dFrom, hn::LoadU(dFrom, from + lanes), values);
            }
            hn::StoreU(convertLanes<To, From>(d, values), dTo, to);
        }
        if (left > 0) {
            const Index reach = (left - 1) * step + 1;
            auto values = step == 0 ? hn::Set(dFrom, *from) : loadFirst(dFrom, from, std::min(reach, lanes));
            if constexpr (step == 2) {
                const auto upper = reach > lanes ? loadFirst(dFrom, from + lanes, reach - lanes) : hn::Zero(dFrom);
                values = hn::ConcatEven(dFrom, upper, values);
            }
            storeFirst(convertLanes<To, From>(d, values), dTo, to, left);
        }
    }
}

template <typename From, typename To>
HWY_INLINE void transposeFourByFour(const From* from, Index fromStride, To* to, Index toStride) {
    const hn::FixedTag<float, 4> d;
    const hn::FixedTag<To, 4> dTo;
    const auto column = [&](Index index) HWY_ATTR {
        return convertLanes<float, From>(d, hn::LoadU(hn::FixedTag<From, 4>(), from + index * fromStride));
    };
    const auto first = column(0);
    const auto second = column(1);
    const auto third = column(2);
    const auto fourth = column(3);
    const auto lowEven = hn::InterleaveLower(d, first, third);
    const auto lowOdd = hn::InterleaveLower(d, second, fourth);
    const auto highEven = hn::InterleaveUpper(d, first, third);
    const auto highOdd = hn::InterleaveUpper(d, second, fourth);
    hn::StoreU(convertLanes<To, float>(d, hn::InterleaveLower(d, lowEven, lowOdd)), dTo, to);
    hn::StoreU(convertLanes<To, float>(d, hn::InterleaveUpper(d, lowEven, lowOdd)), dTo, to + toStride);
    hn::StoreU(convertLanes<To, float>(d, hn::InterleaveLower(d, highEven, highOdd)), dTo, to + 2 * toStride);
    hn::StoreU(convertLanes<To, float>(d, hn::InterleaveUpper(d, highEven, highOdd)), dTo, to + 3 * toStride);
}

/// A source whose columns are adjacent in memory; rows and columns are multiples of 4. It goes in strips one cache line
/// wide, and asks for the lines of the next strip meanwhile. Values pass through float.
template <typename From, typename To>
void transposeFloats(const Grid source, const Grid target, Index rows, Index columns) {
    constexpr Index side = 16;
    const Index fromStride = source.columnStride;
    const Index toStride = target.rowStride;
    for (Index left = 0; left < columns; left += side) {
        const Index right = std::min(columns, left + side);
        for (Index row = 0; row < rows; row += 4) {
            const From* from = source.row<From>(row);
            To* to = target.row<To>(row);
            for (Index column = left; column < right; column += 4) {
                const Index line = column + row / 4 % 4;
                prefetch(from + line * fromStride, side * fromStride * Index{sizeof(From)});
                prefetch(to + (column - left) / 4 * toStride + left, cacheLineBytes);
                transposeFourByFour(from + column * fromStride, fromStride, to + column, toStride);
            }
        }
    }
}

template <typename From, typename To>
bool copyBetween(const Grid& source, const Grid& target, Index rows, Index columns) {
    constexpr bool toComputeType = !std::is_same_v<To, HalfBits>;
    if (source.columnStride == 1) {
        convertRows<From, To, 1>(source, target, rows, columns);
        return true;
    }
    if constexpr (toComputeType) {
        if (source.columnStride == 0 || source.columnStride == 2) {
            (source.columnStride == 0 ? convertRows<From, To, 0> : convertRows<From, To, 2>)(source, target, rows,
                                                                                             columns);
            return true;
        }
    }
    // By way of float, a double would round twice, and a copied half would lose the bits of a signalling NaN.
    if constexpr (std::is_same_v<From, float> || std::is_same_v<To, float> ||
                  (std::is_same_v<From, HalfBits> && toComputeType)) {
        if (source.rowStride == 1 && rows >= 4 && columns >= 4) {
            const Index squareRows = rows / 4 * 4;
            const Index squareColumns = columns / 4 * 4;
            transposeFloats<From, To>(source, target, squareRows, squareColumns);
            copyGrid(source.from(0, squareColumns), target.from(0, squareColumns), squareRows, columns - squareColumns);
            copyGrid(source.from(squareRows, 0), target.from(squareRows, 0), rows - squareRows, columns);
            return true;
        }
    }
    return false;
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

#else

// On other targets Highway's narrowing conversions truncate or saturate.
bool copyFloatGrid(const Grid&, const Grid&, Index, Index) {
    return false;
}

#endif
