#include "core/element.h"

#include "core/number_format.h"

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

template <ComputeType T>
T loadElement(DataType type, const std::byte* data, Index offset) {
    switch (type) {
    case DataType::Float16:
        return converted<T>(float16.decoded(loadRaw<std::uint16_t>(data, offset)));
    case DataType::Bfloat16:
        return converted<T>(bfloat16.decoded(loadRaw<std::uint16_t>(data, offset)));
    case DataType::Float8E4m3fn:
    case DataType::Float8E5m2:
        return converted<T>(formatOf(type).decoded(loadRaw<std::uint8_t>(data, offset)));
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
        return storeRaw<std::uint16_t>(data, offset, float16.encoded(beforeNarrowing(value)));
    case DataType::Bfloat16:
        return storeRaw<std::uint16_t>(data, offset, bfloat16.encoded(beforeNarrowing(value)));
    case DataType::Float8E4m3fn:
    case DataType::Float8E5m2:
        return storeRaw<std::uint8_t>(data, offset, formatOf(type).encoded(beforeNarrowing(value)));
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
