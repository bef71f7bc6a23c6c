// The number formats that a backend may compute in.
#pragma once

#include "core/number_format.h"
#include "oracle/profile.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace dmlref::oracle {

using Format = NumberFormat;

/// Whether subnormal results may become 0.
constexpr bool flushes(const Format& format) {
    return format.exponentBits == float32.exponentBits;
}

/// The most that one operation loses on a subnormal result.
constexpr double underflow(const Format& format) {
    return flushes(format) ? format.smallestNormal : format.smallestSubnormal() / 2;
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
