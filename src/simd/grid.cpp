#include "simd/grid.h"

#include "core/element.h"
#include "core/number_format.h"
#include "simd/lanes.h"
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
        if constexpr (std::is_same_v<From, To> && std::is_unsigned_v<To> && sizeof(To) <= 2) {
            if (fromStep == 0 && toStep == 1) {
                forEachLaneHere(columns, [to, value = *from](Index column) { to[column] = value; });
                continue;
            }
        }
#pragma GCC unroll 2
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

void copyWithoutVectors(Grid source, Grid target, Index rows, Index columns) {
    if (source.type == target.type) {
        source.type = target.type = unsignedTypeOf(source.type);
    }
    if (bitsOf(source.type) == 4 || bitsOf(target.type) == 4) {
        return copyElementByElement(source, target, rows, columns);
    }
    withStoredType(source.type, [&]<typename From>(From) {
        withStoredType(target.type, [&]<typename To>(To) {
            // Only the pairs that kernels meet get a loop of their own.
            if constexpr (ComputeType<From> || ComputeType<To> ||
                          (std::is_same_v<From, To> && std::is_unsigned_v<To>)) {
                convertGrid<From, To>(source, target, rows, columns);
            } else {
                copyElementByElement(source, target, rows, columns);
            }
        });
    });
}

constexpr Index stagedElements = 2048;

/// Copies by way of a small buffer of `type`, whose rows are adjacent elements.
void copyThrough(DataType type, const Grid& source, const Grid& target, Index rows, Index columns) {
    alignas(64) std::byte buffer[stagedElements * sizeof(double)];
    const bool transposes = rows >= 16 && (source.rowStride == 1 || target.rowStride == 1);
    const Index width = std::min(columns, transposes ? stagedElements / 16 : stagedElements);
    const Index height = stagedElements / width;
    const Grid staged{type, buffer, 0, width, 1};
    for (Index row = 0; row < rows; row += height) {
        for (Index column = 0; column < columns; column += width) {
            const Index rowCount = std::min(height, rows - row);
            const Index columnCount = std::min(width, columns - column);
            copyGrid(source.from(row, column), staged, rowCount, columnCount);
            copyGrid(staged, target.from(row, column), rowCount, columnCount);
        }
    }
}

/// Where each source row repeats one element: converts that once, and then repeats its bits.
void convertAndRepeat(const Grid& source, const Grid& target, Index rows, Index columns) {
    alignas(64) std::byte buffer[stagedElements * sizeof(double)];
    for (Index row = 0; row < rows; row += stagedElements) {
        const Index count = std::min(stagedElements, rows - row);
        copyGrid(source.from(row, 0).transposed(), {target.type, buffer, 0, 0, 1}, 1, count);
        copyGrid({target.type, buffer, 0, 1, 0}, target.from(row, 0), count, columns);
    }
}

DataType bytesFor(DataType nibbles) {
    return isSignedInteger(nibbles) ? DataType::Int8 : DataType::Uint8;
}

/// Adjacent 4-bit elements, into 8-bit ones of the same sign.
void unpackNibbles(const Grid& source, const Grid& target, Index rows, Index columns) {
    const std::uint8_t sign = isSignedInteger(source.type) ? 8 : 0;
    for (Index row = 0; row < rows; ++row) {
        const Index first = source.from(row, 0).offset;
        const auto* from = reinterpret_cast<const std::uint8_t*>(source.data) + first / 2;
        auto* to = target.row<std::uint8_t>(row);
        if (first % 2 == 1) {
            *to++ = ((*from++ >> 4) ^ sign) - sign;
        }
        const Index left = columns - first % 2;
        vectorized([&] {
            forEachLaneHere<32>(left / 2, [=](Index i) {
                const std::uint8_t pair = from[i];
                to[2 * i] = ((pair & 15) ^ sign) - sign;
                to[2 * i + 1] = ((pair >> 4) ^ sign) - sign;
            });
        });
        if (left % 2 == 1) {
            to[left - 1] = ((from[left / 2] & 15) ^ sign) - sign;
        }
    }
}

/// Adjacent floats into adjacent 4-bit elements. Another thread may own half of a row's first and last byte.
void packNibbles(const Grid& source, const Grid& target, Index rows, Index columns) {
    const auto lowest = static_cast<std::int8_t>(lowestOf(target.type));
    const auto highest = static_cast<std::int8_t>(highestOf(target.type));
    std::int8_t buffer[stagedElements];
    const std::int8_t* values = buffer;
    for (Index row = 0; row < rows; ++row) {
        const Index odd = target.from(row, 0).offset % 2;
        const Index end = odd + (columns - odd) / 2 * 2;
        copyElementByElement(source.from(row, 0), target.from(row, 0), 1, odd);
        copyElementByElement(source.from(row, end), target.from(row, end), 1, columns - end);
        for (Index column = odd; column < end; column += stagedElements) {
            const Index count = std::min(stagedElements, end - column);
            copyGrid(source.from(row, column), {DataType::Int8, reinterpret_cast<std::byte*>(buffer), 0, 0, 1}, 1,
                     count);
            auto* to = reinterpret_cast<std::uint8_t*>(target.data) + target.from(row, column).offset / 2;
            vectorized([&] {
                forEachLaneHere<32>(count / 2, [=](Index i) {
                    const auto nibble = [=](std::int8_t x) {
                        return (x < lowest ? lowest : x > highest ? highest : x) & 15;
                    };
                    to[i] = static_cast<std::uint8_t>(nibble(values[2 * i]) | nibble(values[2 * i + 1]) << 4);
                });
            });
        }
    }
}

bool isComputeType(DataType type) {
    return type == DataType::Float32 || bitsOf(type) == 64;
}

/// Splits a conversion that has no vector code of its own into steps that have. Returns false where none would help.
bool convertInSteps(const Grid& source, const Grid& target, Index rows, Index columns) {
    const bool areWideFloats =
        isFloat(source.type) && isFloat(target.type) && isComputeType(source.type) && isComputeType(target.type);
    if (areWideFloats || rows * columns < 16) {
        return false;
    }
    const auto through = [&](DataType type) { copyThrough(type, source, target, rows, columns); };
    if (source.columnStride == 0 && bitsOf(target.type) != 4) {
        convertAndRepeat(source, target, rows, columns);
    } else if (source.columnStride != 1 && source.rowStride == 1 && rows >= 8 && bitsOf(target.type) != 4) {
        const bool isExactAsFloat = bitsOf(source.type) <= 16 && isFloat(target.type);
        copyThrough(isExactAsFloat ? DataType::Float32 : target.type, source.transposed(), target.transposed(), columns,
                    rows);
    } else if (source.columnStride != 1 || target.columnStride != 1) {
        const DataType type = source.columnStride != 1 ? source.type : target.type;
        if (bitsOf(type) == 4) {
            return false;
        }
        through(type);
    } else if (bitsOf(source.type) == 4) {
        target.type == bytesFor(source.type) ? unpackNibbles(source, target, rows, columns)
                                             : through(bytesFor(source.type));
    } else if (bitsOf(target.type) == 4 && isFloat(source.type)) {
        packNibbles(source, target, rows, columns);
    } else if (!isComputeType(source.type) && !isComputeType(target.type)) {
        const bool areIntegers = !isFloat(source.type) && !isFloat(target.type);
        through(areIntegers ? DataType::Int64 : bitsOf(source.type) <= 16 ? DataType::Float32 : DataType::Float64);
    } else if ((source.type == DataType::Float32 && target.type == DataType::Int64) ||
               (source.type == DataType::Int64 && target.type == DataType::Float16)) {
        // An integer that double rounds is far beyond float16's range.
        through(DataType::Float64);
    } else {
        return false;
    }
    return true;
}

/// Vectors of floats move any bits unchanged.
Grid asFloats(Grid grid) {
    grid.type = bitsOf(grid.type) == 64 ? DataType::Float64 : DataType::Float32;
    return grid;
}

/// Whether a copy is quicker down the columns: because the target is adjacent that way, or because rows are tiny.
bool prefersColumns(const Grid& source, const Grid& target, Index rows, Index columns) {
    const bool isAdjacentDown = target.rowStride == 1 && target.columnStride != 1 && rows >= 4;
    const bool isAdjacentAcross = target.columnStride == 1 && source.columnStride == 1 && columns > 2;
    return isAdjacentDown || (columns < 4 && rows > 4 && !isAdjacentAcross);
}

void copyAlongRows(const Grid& source, const Grid& target, Index rows, Index columns) {
    const bool movesBits = source.type == target.type;
    if (movesBits && bitsOf(source.type) >= 32 ? kernels().copyGrid(asFloats(source), asFloats(target), rows, columns)
                                               : kernels().copyGrid(source, target, rows, columns)) {
        return;
    }
    const Index elementBytes = bitsOf(source.type) / 8;
    if (movesBits && elementBytes != 0 && source.columnStride == 1 && target.columnStride == 1) {
        for (Index row = 0; row < rows; ++row) {
            std::memmove(target.data + target.from(row, 0).offset * elementBytes,
                         source.data + source.from(row, 0).offset * elementBytes, columns * elementBytes);
        }
        return;
    }
    if (!movesBits && convertInSteps(source, target, rows, columns)) {
        return;
    }
    // In a transpose, strips of columns keep the source's cache lines in use until they are spent.
    const Index strip = rows > 1 && source.rowStride == 1 && source.columnStride > 4 ? 32 : columns;
    for (Index column = 0; column < columns; column += strip) {
        copyWithoutVectors(source.from(0, column), target.from(0, column), rows, std::min(strip, columns - column));
    }
}

} // namespace

void copyGrid(const Grid& source, const Grid& target, Index rows, Index columns) {
    if (rows == 0 || columns == 0) {
        return;
    }
    if (prefersColumns(source, target, rows, columns)) {
        copyAlongRows(source.transposed(), target.transposed(), columns, rows);
    } else {
        copyAlongRows(source, target, rows, columns);
    }
}

} // namespace dmlref::simd
