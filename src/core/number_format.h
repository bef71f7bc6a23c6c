// The one description of a floating-point format, for storing elements and for bounding errors.
#pragma once

#include "core/data_type.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

namespace dmlref {

/// A binary format with a sign, IEEE 754's bias and subnormals. Formats are the constants below: compare addresses.
struct NumberFormat {
    const char* name;
    int exponentBits;
    int fractionBits;
    /// The distance from 1 to the next number.
    double epsilon;
    double smallestNormal;
    double largest;
    /// Without infinities, the top exponent holds numbers too, and only all ones is NaN.
    bool hasInfinity;

    /// The largest relative error of one rounding to nearest.
    constexpr double unit() const { return epsilon / 2; }
    constexpr double smallestSubnormal() const { return smallestNormal * epsilon; }
    constexpr int bias() const { return (1 << (exponentBits - 1)) - 1; }

    /// The distance between neighbouring numbers of the magnitude of x.
    double ulp(double x) const {
        constexpr std::uint64_t exponentMask = 0x7ff0'0000'0000'0000;
        const double powerOfTwo = std::bit_cast<double>(std::bit_cast<std::uint64_t>(x) & exponentMask);
        return std::max(powerOfTwo, smallestNormal) * epsilon;
    }

    /// A finite x, rounded toward zero.
    double truncated(double x) const { return std::clamp(std::trunc(x / ulp(x)) * ulp(x), -largest, largest); }

    /// To nearest even. What overflows becomes an infinity, or NaN in a format that has none.
    double rounded(double x) const {
        using Limits = std::numeric_limits<double>;
        if (epsilon == Limits::epsilon()) {
            return x;
        }
        const double size = std::min(std::abs(x), 2 * largest);
        const double shift = ulp(size) * 0x1p52; // beside this, a double has no bits below the ulp
        const double nearest = size + shift - shift;
        const double overflow = hasInfinity ? Limits::infinity() : Limits::quiet_NaN();
        return std::copysign(nearest > largest ? overflow : nearest, x);
    }

    bool holds(double x) const { return std::isfinite(x) ? truncated(x) == x : hasInfinity || std::isnan(x); }

    // The stored bits of a format of at most 32 bits. A NaN keeps its sign and leading payload, and becomes quiet.

    /// The bits of rounded(x).
    std::uint32_t encoded(double x) const {
        const auto bits = std::bit_cast<std::uint64_t>(x);
        const auto sign = static_cast<std::uint32_t>(bits >> 63) << (exponentBits + fractionBits);
        const std::uint64_t fraction = bits & ((1ULL << 52) - 1);
        if (std::isnan(x)) {
            return sign | pastLargest() | static_cast<std::uint32_t>((fraction | 1ULL << 51) >> (52 - fractionBits));
        }
        const int exponent = static_cast<int>(bits >> 52 & 0x7ff) - 1023 + bias();
        const int normalExponent = std::max(exponent, 1); // below that, subnormal
        const int dropped = std::min(52 - fractionBits + normalExponent - exponent, 63);
        const std::uint64_t significand = fraction | 1ULL << 52;
        const std::uint64_t isOdd = significand >> dropped & 1;
        const std::uint64_t kept = (significand + (1ULL << (dropped - 1)) - 1 + isOdd) >> dropped;
        // The leading bit of the significand, and a carry out of it, add to the exponent.
        const std::uint64_t magnitude = (static_cast<std::uint64_t>(normalExponent - 1) << fractionBits) + kept;
        return sign | static_cast<std::uint32_t>(std::min<std::uint64_t>(magnitude, pastLargest()));
    }

    /// Exact.
    float decoded(std::uint32_t bits) const {
        const int signBit = exponentBits + fractionBits;
        const std::uint32_t sign = bits >> signBit << 31;
        const std::uint32_t magnitude = bits & ((1U << signBit) - 1);
        const std::uint32_t aligned = magnitude << (23 - fractionBits);
        if (magnitude >= pastLargest()) {
            const bool isInfinity = hasInfinity && magnitude == pastLargest();
            return std::bit_cast<float>(sign | aligned | (isInfinity ? 0x7f80'0000U : 0x7fc0'0000U));
        }
        if (exponentBits < 8 && magnitude >> fractionBits == 0) {
            const float subnormal = static_cast<float>(magnitude) * static_cast<float>(smallestSubnormal());
            return std::bit_cast<float>(sign | std::bit_cast<std::uint32_t>(subnormal));
        }
        return std::bit_cast<float>(sign | (aligned + (static_cast<std::uint32_t>(127 - bias()) << 23)));
    }

    /// The bits that follow those of `largest`: the infinity, or the only NaN.
    constexpr std::uint32_t pastLargest() const {
        const std::uint32_t allOnes = (1U << (exponentBits + fractionBits)) - 1;
        return hasInfinity ? allOnes >> fractionBits << fractionBits : allOnes;
    }
};

inline constexpr NumberFormat float64{"float64", 11, 52, 0x1p-52, 0x1p-1022, 0x1.fffffffffffffp1023, true};
inline constexpr NumberFormat float32{"float32", 8, 23, 0x1p-23, 0x1p-126, 0x1.fffffep127, true};
inline constexpr NumberFormat tf32{"tf32", 8, 10, 0x1p-10, 0x1p-126, 0x1.ffcp127, true};
inline constexpr NumberFormat float16{"float16", 5, 10, 0x1p-10, 0x1p-14, 65504, true};
inline constexpr NumberFormat bfloat16{"bfloat16", 8, 7, 0x1p-7, 0x1p-126, 0x1.fep127, true};
inline constexpr NumberFormat float8E4m3{"float8-e4m3", 4, 3, 0x1p-3, 0x1p-6, 448, false};
inline constexpr NumberFormat float8E5m2{"float8-e5m2", 5, 2, 0x1p-2, 0x1p-14, 57344, true};

/// From the most precise to the least.
inline constexpr const NumberFormat* allFormats[] = {&float64,  &float32,    &tf32,      &float16,
                                                     &bfloat16, &float8E4m3, &float8E5m2};

/// float32 for an integer type, as that is what arithmetic converts it to.
constexpr const NumberFormat& formatOf(DataType type) {
    switch (type) {
    case DataType::Float64:
        return float64;
    case DataType::Float16:
        return float16;
    case DataType::Bfloat16:
        return bfloat16;
    case DataType::Float8E4m3fn:
        return float8E4m3;
    case DataType::Float8E5m2:
        return float8E5m2;
    default:
        return float32;
    }
}

} // namespace dmlref
