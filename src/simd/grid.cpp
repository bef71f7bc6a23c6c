#include "simd/grid.h"

#include "core/element.h"
#include "core/number_format.h"
#include "simd/targets/kernels.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

namespace dmlref::simd {
namespace {

/// A float that C++ has no type for.
template <DataType type>
struct Narrow {
    static constexpr const NumberFormat& format = formatOf(type);
    std::conditional_t<bitsOf(type) == 16, std::uint16_t, std::uint8_t> bits;
};

/// storeElement's conversions, with the types known at compile time.
template <typename To, typename From>
To converted(From value) {
    if constexpr (std::is_same_v<From, To>) {
        return value;
    } else if constexpr (std::is_class_v<From>) {
        return converted<To>(From::format.decoded(value.bits));
    } else if constexpr (std::is_class_v<To>) {
        return {static_cast<decltype(To::bits)>(To::format.encoded(beforeNarrowing(value)))};
    } else if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To>) {
        using Limits = std::numeric_limits<To>;
        return value >= static_cast<double>(Limits::max())   ? Limits::max()
               : value <= static_cast<double>(Limits::min()) ? Limits::min()
               : std::isnan(value)                           ? To{0}
                                                             : static_cast<To>(value);
    } else {
        return static_cast<To>(value);
    }
}

template <typename From, typename To>
void convertGrid(const Grid& source, const Grid& target, Index rows, Index columns) {
    const Index fromStep = source.columnStride;
    const Index toStep = target.columnStride;
    for (Index row = 0; row < rows; ++row) {
        const From* from = source.row<From>(row);
        To* to = target.row<To>(row);
        for (Index column = 0; column < columns; ++column) {
            // Through memcpy, as the same bytes may be read as another type by the next operator.
            From value;
            std::memcpy(&value, from + column * fromStep, sizeof(value));
            const To result = converted<To>(value);
            std::memcpy(to + column * toStep, &result, sizeof(result));
        }
    }
}

/// Calls `body` with a value of the C++ type that holds `type`, which is at least 8 bits wide.
template <typename Body>
void withStoredType(DataType type, const Body& body) {
    switch (type) {
    case DataType::Float16:
        return body(Narrow<DataType::Float16>{});
    case DataType::Bfloat16:
        return body(Narrow<DataType::Bfloat16>{});
    case DataType::Float8E4m3fn:
        return body(Narrow<DataType::Float8E4m3fn>{});
    case DataType::Float8E5m2:
        return body(Narrow<DataType::Float8E5m2>{});
    case DataType::Float32:
        return body(float{});
    case DataType::Float64:
        return body(double{});
    case DataType::Int8:
        return body(std::int8_t{});
    case DataType::Int16:
        return body(std::int16_t{});
    case DataType::Int32:
        return body(std::int32_t{});
    case DataType::Int64:
        return body(std::int64_t{});
    case DataType::Uint8:
        return body(std::uint8_t{});
    case DataType::Uint16:
        return body(std::uint16_t{});
    case DataType::Uint32:
        return body(std::uint32_t{});
    default:
        return body(std::uint64_t{});
    }
}

void copyElementByElement(const Grid& source, const Grid& target, Index rows, Index columns) {
    withComputeType<double>(source.type, [&]<typename T>(T) {
        for (Index row = 0; row < rows; ++row) {
            for (Index column = 0; column < columns; ++column) {
                storeElement(target.type, target.data, target.from(row, column).offset,
                             loadElement<T>(source.type, source.data, source.from(row, column).offset));
            }
        }
    });
}

void copyWithoutVectors(const Grid& source, const Grid& target, Index rows, Index columns) {
    if (bitsOf(source.type) == 4 || bitsOf(target.type) == 4) {
        return copyElementByElement(source, target, rows, columns);
    }
    withStoredType(source.type, [&]<typename From>(From) {
        withStoredType(target.type, [&]<typename To>(To) {
            // Only the pairs that kernels meet get a loop of their own.
            if constexpr (ComputeType<From> || ComputeType<To> || std::is_same_v<From, To>) {
                convertGrid<From, To>(source, target, rows, columns);
            } else {
                copyElementByElement(source, target, rows, columns);
            }
        });
    });
}

} // namespace

void copyGrid(const Grid& source, const Grid& target, Index rows, Index columns) {
    if (kernels().copyGrid(source, target, rows, columns)) {
        return;
    }
    const Index elementBytes = bitsOf(source.type) / 8;
    if (source.type == target.type && elementBytes != 0 && source.columnStride == 1 && target.columnStride == 1) {
        for (Index row = 0; row < rows; ++row) {
            std::memmove(target.data + target.from(row, 0).offset * elementBytes,
                         source.data + source.from(row, 0).offset * elementBytes, columns * elementBytes);
        }
        return;
    }
    // In a transpose, strips of columns keep the source's cache lines in use until they are spent.
    const Index strip = rows > 1 && source.rowStride == 1 ? 32 : columns;
    for (Index column = 0; column < columns; column += strip) {
        copyWithoutVectors(source.from(0, column), target.from(0, column), rows, std::min(strip, columns - column));
    }
}

} // namespace dmlref::simd
