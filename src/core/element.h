// How one element is stored, converted and rounded. The block conversions of simd/ give the same bits.
#pragma once

#include "core/data_type.h"

#include <bit>
#include <cmath>

namespace dmlref {

/// A double that rounds to a narrow float as `value` does. Converting a long integer would round it twice.
template <typename T>
double beforeNarrowing(T value) {
    if constexpr (std::is_integral_v<T> && sizeof(T) == 8) {
        constexpr T lowBits = 0xfff;
        const bool isLong = std::abs(static_cast<double>(value)) > 0x1p52;
        // The middle of the span that the low bits cover lies on the same side of every midpoint.
        return static_cast<double>(isLong && (value & lowBits) != 0 ? (value & ~lowBits) | 0x800 : value);
    } else {
        return static_cast<double>(value);
    }
}

/// Element `offset` of an array of `type`, converted to T as storeElement would convert it.
template <ComputeType T>
T loadElement(DataType type, const std::byte* data, Index offset);

/// Converts as CAST does. To a float: NumberFormat::rounded. Float to integer: toward zero, saturating, NaN to 0.
/// Integer to integer: the low bits. Threads may store neighbouring 4-bit elements at the same time.
template <ComputeType T>
void storeElement(DataType type, std::byte* data, Index offset, T value);

/// The value that `type` holds after `value` is stored in it.
template <ComputeType To, ComputeType From>
To narrowedTo(DataType type, From value) {
    alignas(8) std::byte stored[8] = {};
    storeElement(type, stored, 0, value);
    return loadElement<To>(type, stored, 0);
}

/// A DML_SCALAR_UNION, with the type that its sibling field names.
struct Scalar {
    DataType type;
    std::uint64_t bits;

    template <ComputeType T>
    static Scalar of(DataType type, T value) {
        Scalar scalar{type, 0};
        storeElement(type, reinterpret_cast<std::byte*>(&scalar.bits), 0, value);
        return scalar;
    }

    template <ComputeType T>
    T as() const {
        return loadElement<T>(type, reinterpret_cast<const std::byte*>(&bits), 0);
    }
};

static_assert(std::endian::native == std::endian::little && sizeof(void*) == 8);

} // namespace dmlref
