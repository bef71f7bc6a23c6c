// Converts between integers and the types that kernels compute in. Part of kernels.cpp.

#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3

/// As core/element.h does.
struct IntegerConversion {
    template <typename To, typename From, typename D>
    static HWY_INLINE hn::Vec<hn::Rebind<To, D>> of(D d, hn::Vec<hn::Rebind<From, D>> values) {
        const hn::Rebind<To, D> dTo;
        if constexpr (std::is_same_v<From, To>) {
            return values;
        } else if constexpr (std::is_floating_point_v<From>) {
            return saturated<To, From>(d, values);
        } else if constexpr (std::is_integral_v<To> && sizeof(To) < sizeof(From)) {
            const auto bits = hn::BitCast(hn::Rebind<std::make_unsigned_t<From>, D>(), values);
            return hn::BitCast(dTo, hn::TruncateTo(hn::Rebind<std::make_unsigned_t<To>, D>(), bits));
        } else if constexpr (sizeof(From) < 4) {
            return of<To, std::int32_t>(d, hn::PromoteTo(hn::Rebind<std::int32_t, D>(), values));
        } else if constexpr (std::is_same_v<From, std::uint32_t>) {
            const auto wide = hn::PromoteTo(hn::Rebind<std::uint64_t, D>(), values);
            return of<To, std::int64_t>(d, hn::BitCast(hn::Rebind<std::int64_t, D>(), wide));
        } else if constexpr (sizeof(From) == sizeof(To)) {
            return hn::ConvertTo(dTo, values);
        } else {
            return hn::PromoteTo(dTo, values);
        }
    }

private:
    template <typename To, typename From, typename D>
    static HWY_INLINE hn::Vec<hn::Rebind<To, D>> saturated(D d, hn::Vec<hn::Rebind<From, D>> values) {
        const hn::Rebind<From, D> dFrom;
        values = hn::IfThenElseZero(values == values, values);
        if constexpr (sizeof(To) == sizeof(From)) {
            return hn::ConvertTo(hn::Rebind<To, D>(), values); // which saturates
        } else {
            const auto lowest = hn::Set(dFrom, std::numeric_limits<To>::min());
            const auto clamped = hn::Min(hn::Max(values, lowest), hn::Set(dFrom, std::numeric_limits<To>::max()));
            const hn::Rebind<std::int32_t, D> di;
            if constexpr (sizeof(To) == 4) {
                return hn::DemoteTo(di, clamped);
            } else if constexpr (sizeof(From) == 8) {
                return hn::DemoteTo(hn::Rebind<To, D>(), hn::DemoteTo(di, clamped));
            } else {
                return hn::DemoteTo(hn::Rebind<To, D>(), hn::ConvertTo(di, clamped));
            }
        }
    }
};

using RowConversion = void (*)(const Grid& source, const Grid& target, Index rows, Index columns);

template <typename Integer, typename Compute>
RowConversion integerRows(bool reads) {
    constexpr bool isUint32 = std::is_same_v<Integer, std::uint32_t>;
    if constexpr ((isUint32 && std::is_same_v<Compute, float>) ||
                  (sizeof(Integer) == 4 && std::is_same_v<Compute, std::int32_t>)) {
        return nullptr;
    } else if constexpr (isUint32 && std::is_same_v<Compute, double>) {
        return reads ? convertRows<Integer, Compute, 1, IntegerConversion> : nullptr;
    } else {
        return reads ? convertRows<Integer, Compute, 1, IntegerConversion>
                     : convertRows<Compute, Integer, 1, IntegerConversion>;
    }
}

template <typename Compute>
RowConversion integerRows(DataType integer, bool reads) {
    switch (integer) {
    case DataType::Int8:
        return integerRows<std::int8_t, Compute>(reads);
    case DataType::Uint8:
        return integerRows<std::uint8_t, Compute>(reads);
    case DataType::Int16:
        return integerRows<std::int16_t, Compute>(reads);
    case DataType::Uint16:
        return integerRows<std::uint16_t, Compute>(reads);
    case DataType::Int32:
        return integerRows<std::int32_t, Compute>(reads);
    case DataType::Uint32:
        return integerRows<std::uint32_t, Compute>(reads);
    case DataType::Int64:
        if constexpr (std::is_same_v<Compute, double>) {
            return integerRows<std::int64_t, Compute>(reads);
        }
        [[fallthrough]];
    default:
        return nullptr;
    }
}

RowConversion integerRows(DataType integer, DataType compute, bool reads) {
    return compute == DataType::Float32   ? integerRows<float>(integer, reads)
           : compute == DataType::Float64 ? integerRows<double>(integer, reads)
           : bitsOf(compute) == 64        ? integerRows<std::int64_t>(integer, reads)
           : bitsOf(compute) == 32        ? integerRows<std::int32_t>(integer, reads)
                                          : nullptr;
}

/// Moves 8-bit or 16-bit elements that are not adjacent in the source.
template <typename T>
bool gatherNarrow(const Grid& source, const Grid& target, Index rows, Index columns) {
    if (transpose<T, T>(source, target, rows, columns)) {
        return true;
    }
    if (source.columnStride != 2 && source.columnStride != 4) {
        return false;
    }
    (source.columnStride == 2 ? convertRows<T, T, 2> : convertRows<T, T, 4>)(source, target, rows, columns);
    return true;
}

bool copyVectors(const Grid& source, const Grid& target, Index rows, Index columns) {
    const Index bits = bitsOf(source.type);
    if (source.type == target.type && (bits == 8 || bits == 16) && source.columnStride > 1 &&
        target.columnStride == 1) {
        return (bits == 8 ? gatherNarrow<std::int8_t> : gatherNarrow<std::int16_t>)(source, target, rows, columns);
    }
    if (isFloat(source.type) && isFloat(target.type)) {
        return copyFloatGrid(source, target, rows, columns);
    }
    if (source.columnStride != 1 || target.columnStride != 1) {
        return false;
    }
    RowConversion convert = integerRows(source.type, target.type, true);
    convert = convert != nullptr ? convert : integerRows(target.type, source.type, false);
    if (convert != nullptr) {
        convert(source, target, rows, columns);
    }
    return convert != nullptr;
}

#else

bool copyVectors(const Grid&, const Grid&, Index, Index) {
    return false;
}

#endif
