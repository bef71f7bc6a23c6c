#include "core/element.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstring>

namespace dmlref {
namespace {

template <typename Stored>
Stored loadRaw(const std::byte* data, Index offset) {
    Stored value;
    std::memcpy(&value, data + offset * Index{sizeof(Stored)}, sizeof(Stored));
    return value;
}

template <typename Stored, typename T>
void storeRaw(std::byte* data, Index offset, T value) {
    const auto stored = static_cast<Stored>(value);
    std::memcpy(data + offset * Index{sizeof(Stored)}, &stored, sizeof(Stored));
}

// Relaxed atomics, because the other half of the byte may belong to another thread.
std::atomic_ref<std::uint8_t> byteOfNibble(const std::byte* data, Index offset) {
    return std::atomic_ref(const_cast<std::uint8_t&>(reinterpret_cast<const std::uint8_t&>(data[offset / 2])));
}

int loadNibble(const std::byte* data, Index offset) {
    return byteOfNibble(data, offset).load(std::memory_order_relaxed) >> (offset % 2 * 4) & 15;
}

void storeNibble(std::byte* data, Index offset, std::uint64_t value) {
    const Index shift = offset % 2 * 4;
    byteOfNibble(data, offset).fetch_and(static_cast<std::uint8_t>(~(15 << shift)), std::memory_order_relaxed);
    byteOfNibble(data, offset).fetch_or(static_cast<std::uint8_t>((value & 15) << shift), std::memory_order_relaxed);
}

/// The two's complement bits of `value` as an integer of `type`.
template <typename T>
std::uint64_t integerBits(DataType type, T value) {
    if constexpr (std::is_floating_point_v<T>) {
        if (std::isnan(value)) {
            return 0;
        }
        if (value >= static_cast<double>(highestOf(type))) {
            return highestOf(type);
        }
        if (value <= static_cast<double>(lowestOf(type))) {
            return lowestOf(type);
        }
        return value < 0 ? static_cast<std::int64_t>(value) : static_cast<std::uint64_t>(value);
    } else {
        return static_cast<std::uint64_t>(value);
    }
}

template <typename T, typename Stored>
T converted(Stored value) {
    if constexpr (std::is_integral_v<T>) {
        return static_cast<T>(integerBits(dataTypeOf<T>, value));
    } else {
        return static_cast<T>(value);
    }
}

} // namespace

float halfToFloat(std::uint16_t bits) {
    const std::uint32_t sign = (bits & 0x8000U) << 16;
    const std::uint32_t magnitude = bits & 0x7fffU;
    if (magnitude < 0x400) {
        return std::bit_cast<float>(sign | std::bit_cast<std::uint32_t>(static_cast<float>(magnitude) * 0x1p-24F));
    }
    const std::uint32_t quiet = magnitude > 0x7c00 ? 0x400000 : 0;
    const std::uint32_t exponentBias = magnitude >= 0x7c00 ? 255 - 31 : 127 - 15;
    return std::bit_cast<float>(sign | quiet | ((magnitude << 13) + (exponentBias << 23)));
}

std::uint16_t roundToHalf(double value) {
    const auto bits = std::bit_cast<std::uint64_t>(value);
    const std::uint64_t sign = bits >> 48 & 0x8000;
    if (std::isnan(value)) {
        return static_cast<std::uint16_t>(sign | 0x7e00 | (bits >> 42 & 0x1ff));
    }
    const int exponent = static_cast<int>(bits >> 52 & 0x7ff) - 1023;
    if (exponent > 15 || exponent < -25) {
        return static_cast<std::uint16_t>(sign | (exponent > 15 ? 0x7c00 : 0));
    }
    const std::uint64_t significand = (bits & ((1ULL << 52) - 1)) | 1ULL << 52;
    const int halfExponent = std::max(exponent, -14); // below that, subnormal
    const int dropped = 42 + halfExponent - exponent;
    const std::uint64_t isOdd = significand >> dropped & 1;
    const std::uint64_t rounded = (significand + (1ULL << (dropped - 1)) - 1 + isOdd) >> dropped;
    // The leading bit of the significand, and a carry out of it, add to the exponent.
    return static_cast<std::uint16_t>(sign | ((static_cast<std::uint64_t>(halfExponent + 14) << 10) + rounded));
}

template <ComputeType T>
T loadElement(DataType type, const std::byte* data, Index offset) {
    switch (type) {
    case DataType::Float16:
        return converted<T>(halfToFloat(loadRaw<std::uint16_t>(data, offset)));
    case DataType::Float32:
        return converted<T>(loadRaw<float>(data, offset));
    case DataType::Float64:
        return converted<T>(loadRaw<double>(data, offset));
    case DataType::Int4:
        return converted<T>((loadNibble(data, offset) ^ 8) - 8);
    case DataType::Int8:
        return converted<T>(loadRaw<std::int8_t>(data, offset));
    case DataType::Int16:
        return converted<T>(loadRaw<std::int16_t>(data, offset));
    case DataType::Int32:
        return converted<T>(loadRaw<std::int32_t>(data, offset));
    case DataType::Int64:
        return converted<T>(loadRaw<std::int64_t>(data, offset));
    case DataType::Uint4:
        return converted<T>(loadNibble(data, offset));
    case DataType::Uint8:
        return converted<T>(loadRaw<std::uint8_t>(data, offset));
    case DataType::Uint16:
        return converted<T>(loadRaw<std::uint16_t>(data, offset));
    case DataType::Uint32:
        return converted<T>(loadRaw<std::uint32_t>(data, offset));
    case DataType::Uint64:
        return converted<T>(loadRaw<std::uint64_t>(data, offset));
    default:
        refuse("DataType", type, "it must be a tensor data type");
    }
}

template <ComputeType T>
void storeElement(DataType type, std::byte* data, Index offset, T value) {
    switch (type) {
    case DataType::Float16:
        // An integer that a double cannot hold exactly is far beyond float16's range.
        return storeRaw<std::uint16_t>(data, offset, roundToHalf(static_cast<double>(value)));
    case DataType::Float32:
        return storeRaw<float>(data, offset, value);
    case DataType::Float64:
        return storeRaw<double>(data, offset, value);
    case DataType::Int4:
    case DataType::Uint4:
        return storeNibble(data, offset, integerBits(type, value));
    case DataType::Int8:
    case DataType::Uint8:
        return storeRaw<std::uint8_t>(data, offset, integerBits(type, value));
    case DataType::Int16:
    case DataType::Uint16:
        return storeRaw<std::uint16_t>(data, offset, integerBits(type, value));
    case DataType::Int32:
    case DataType::Uint32:
        return storeRaw<std::uint32_t>(data, offset, integerBits(type, value));
    case DataType::Int64:
    case DataType::Uint64:
        return storeRaw<std::uint64_t>(data, offset, integerBits(type, value));
    default:
        refuse("DataType", type, "it must be a tensor data type");
    }
}

template double loadElement(DataType, const std::byte*, Index);
template float loadElement(DataType, const std::byte*, Index);
template std::int64_t loadElement(DataType, const std::byte*, Index);
template std::uint64_t loadElement(DataType, const std::byte*, Index);
template void storeElement(DataType, std::byte*, Index, double);
template void storeElement(DataType, std::byte*, Index, float);
template void storeElement(DataType, std::byte*, Index, std::int64_t);
template void storeElement(DataType, std::byte*, Index, std::uint64_t);

} // namespace dmlref
