#pragma once

#include "core/dims.h"
#include "core/enums.h"

#include <cstddef>
#include <initializer_list>
#include <string>

namespace dmlref {

constexpr Index bitsOf(DataType type) {
    using enum DataType;
    switch (type) {
    case Float64:
    case Int64:
    case Uint64:
        return 64;
    case Float32:
    case Int32:
    case Uint32:
        return 32;
    case Float16:
    case Bfloat16:
    case Int16:
    case Uint16:
        return 16;
    case Float8E4m3fn:
    case Float8E5m2:
    case Int8:
    case Uint8:
        return 8;
    case Int4:
    case Uint4:
        return 4;
    default:
        return 0;
    }
}

/// The bytes that hold `count` packed elements.
constexpr Index bytesOf(DataType type, Index count) {
    return bitsOf(type) == 4 ? ceilDivide(count, 2) : bitsOf(type) / 8 * count;
}

/// One bit per DataType.
using TypeSet = std::uint32_t;

constexpr TypeSet typeSet(std::initializer_list<DataType> types) {
    TypeSet set = 0;
    for (const DataType type : types) {
        set |= 1U << static_cast<std::uint32_t>(type);
    }
    return set;
}

constexpr bool contains(TypeSet set, DataType type) {
    return bitsOf(type) != 0 && (set & typeSet({type})) != 0;
}

/// Whether a desc may go beyond DirectML, with extensionTypes or with a product whose tensors differ in type.
enum class Extensions { Refused, Allowed };

constexpr TypeSet extensionTypes = typeSet({DataType::Bfloat16, DataType::Float8E4m3fn, DataType::Float8E5m2});

constexpr bool isExtension(DataType type) {
    return contains(extensionTypes, type);
}

/// What takes FLOAT16 in DirectML takes the extension types here.
constexpr TypeSet withExtensions(TypeSet types) {
    return contains(types, DataType::Float16) ? types | extensionTypes : types;
}

/// A float of 16 or 8 bits.
constexpr bool isNarrowFloat(DataType type) {
    return type == DataType::Float16 || isExtension(type);
}

constexpr bool isFloat(DataType type) {
    return type == DataType::Float32 || type == DataType::Float64 || isNarrowFloat(type);
}

constexpr bool isSignedInteger(DataType type) {
    using enum DataType;
    return contains(typeSet({Int4, Int8, Int16, Int32, Int64}), type);
}

/// The range of an integer type.
constexpr std::int64_t lowestOf(DataType type) {
    return isSignedInteger(type) ? INT64_MIN >> (64 - bitsOf(type)) : 0;
}
constexpr std::uint64_t highestOf(DataType type) {
    return UINT64_MAX >> (64 - bitsOf(type)) >> (isSignedInteger(type) ? 1 : 0);
}

/// The unsigned integer type of the same width.
DataType unsignedTypeOf(DataType type);

/// "FLOAT32", or the number of a value outside the enum.
std::string toString(DataType type);

/// "FLOAT32, FLOAT16"
std::string namesOf(TypeSet types);

/// The types that kernels compute in.
template <typename T>
concept ComputeType = std::is_same_v<T, double> || std::is_same_v<T, float> || std::is_same_v<T, std::int64_t> ||
    std::is_same_v<T, std::uint64_t>;

template <ComputeType T>
constexpr DataType dataTypeOf = std::is_same_v<T, double>         ? DataType::Float64
                                : std::is_same_v<T, float>        ? DataType::Float32
                                : std::is_same_v<T, std::int64_t> ? DataType::Int64
                                                                  : DataType::Uint64;

/// Calls `body(T{})` with the compute type T of a data type: Real for a float, else a 64-bit integer of its sign.
template <typename Real, typename Body>
void withComputeType(DataType type, const Body& body) {
    if (isFloat(type)) {
        body(Real{});
    } else if (isSignedInteger(type)) {
        body(std::int64_t{});
    } else {
        body(std::uint64_t{});
    }
}

} // namespace dmlref

template <>
struct fmt::formatter<dmlref::DataType> : dmlref::ToStringFormatter<dmlref::DataType> {};
