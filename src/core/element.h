// How one element is stored, converted and rounded. The block conversions of simd/ give the same bits.
#pragma once

#include "core/data_type.h"

#include <bit>

namespace dmlref {

/// Exact.
float halfToFloat(std::uint16_t bits);

/// Rounds once, to nearest even, and overflows to an infinity.
std::uint16_t roundToHalf(double value);

/// Element `offset` of an array of `type`, converted to T as storeElement would convert it.
template <ComputeType T>
T loadElement(DataType type, const std::byte* data, Index offset);

/// Converts as CAST does. To a float: one rounding to nearest even. Float to integer: toward zero, saturating, NaN to
/// 0. Integer to integer: the low bits. Threads may store neighbouring 4-bit elements at the same time.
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
