// The number formats that a backend may compute in.
#pragma once

#include "core/data_type.h"
#include "oracle/profile.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace dmlref::oracle {

struct Format {
    /// The distance from 1 to the next number.
    double epsilon;
    double smallestNormal;
    double largest;
    /// Whether subnormal results may become 0.
    bool flushes;

    /// The largest relative error of one rounding to nearest.
    constexpr double unit() const { return epsilon / 2; }

    /// The distance between neighbouring numbers of the magnitude of x.
    double ulp(double x) const {
        constexpr std::uint64_t exponentBits = 0x7ff0'0000'0000'0000;
        const double powerOfTwo = std::bit_cast<double>(std::bit_cast<std::uint64_t>(x) & exponentBits);
        return std::max(powerOfTwo, smallestNormal) * epsilon;
    }

    /// The most that one operation loses on a subnormal result.
    double underflow() const { return flushes ? smallestNormal : ulp(0) / 2; }

    /// A finite x, rounded toward zero.
    double truncated(double x) const { return std::clamp(std::trunc(x / ulp(x)) * ulp(x), -largest, largest); }
    bool holds(double x) const { return !std::isfinite(x) || truncated(x) == x; }
};

inline constexpr Format float64{0x1p-52, 0x1p-1022, 0x1.fffffffffffffp1023, false};
inline constexpr Format float32{0x1p-23, 0x1p-126, 0x1.fffffep127, true};
inline constexpr Format tf32{0x1p-10, float32.smallestNormal, float32.largest, true};
inline constexpr Format float16{0x1p-10, 0x1p-14, 65504, false};

/// FLOAT32 for an integer type, as that is what arithmetic converts it to.
constexpr const Format& formatOf(DataType type) {
    return type == DataType::Float16 ? float16 : type == DataType::Float64 ? float64 : float32;
}

/// What a profile allows on tensors of one type.
struct Arithmetic {
    /// Each operation rounds to this.
    const Format* steps;
    /// The tensors' own, to which a value may be narrowed between an operator's stages.
    const Format* stored;
    /// The operands of a matrix product may be cut to this; null when they stay as they are.
    const Format* operands = nullptr;

    Arithmetic(model::Allowances allowed, DataType type) : steps(&formatOf(type)), stored(steps) {
        if (type != DataType::Float64) {
            steps = allowed.hasAll(model::halfPrecision) ? &float16 : &float32;
        }
        if (stored == &float32 && !allowed.empty()) {
            operands = allowed.hasAll(model::halfPrecision) ? &float16 : &tf32;
        }
    }

    /// Whether a value may be held as float16 between stages.
    bool narrows() const { return stored == &float16 || steps == &float16; }
    /// Whether that loses far more than any step does.
    bool narrowingDominates() const { return stored == &float16 && steps == &float32; }
    /// Whether a matrix product may run on matrix units, whose float32 accumulators round toward zero.
    bool truncatesSums() const { return steps == &float32 && (stored == &float16 || operands != nullptr); }
};

} // namespace dmlref::oracle
