// What a backend may compute in, given its allowances and the types of an operator's tensors.
#pragma once

#include "core/number_format.h"
#include "model/allowances.h"

#include <array>
#include <atomic>
#include <optional>

namespace dmlref::model {

/// cuBLAS and DeepGEMM add this many float8 products in a matrix unit, and then move their sum to float32.
inline constexpr Index float8Run = 128;

struct Arithmetic {
    Allowances allowed;
    /// Each operation rounds to this.
    NumberFormat steps;
    /// Sums are kept in this; those of matrix products in the second.
    NumberFormat accumulator;
    NumberFormat productAccumulator;
    /// Whether only runs of float8Run products are kept in that, and then joined in the first.
    bool joinsRuns = false;
    /// A value may be narrowed to this between two stages of an operator.
    std::optional<NumberFormat> intermediates;
    /// The operands of a matrix product may be cut to this.
    std::optional<NumberFormat> operands;
    /// The parts of a split sum may be stored in this.
    std::optional<NumberFormat> partials;
    /// The least precision and range among the steps, the accumulator and the partials.
    NumberFormat narrowestInSums;
    NumberFormat narrowestInProducts;
    /// Whether a matrix product may run on matrix units, whose accumulators truncate.
    bool hasMatrixUnits = false;

    /// `type` decides how the operator computes. With `hasNarrowOperands`, it multiplies a tensor of a narrow type.
    Arithmetic(Allowances allowances, DataType type, bool hasNarrowOperands = false);

    bool allows(Allowance allowance) const {
        if (const std::atomic_ref note(wasAsked_[static_cast<int>(allowance)]); !note.load(std::memory_order_relaxed)) {
            note.store(true, std::memory_order_relaxed);
        }
        return allowed.has(allowance);
    }
    /// The allowances that a definition has asked about. Of those that are no formats, no other can change its limits.
    Allowances askedAbout() const;
    /// Direct3D lets minimum-precision arithmetic truncate, and flush its subnormals.
    bool hasNarrowSteps() const { return steps.epsilon > float32.epsilon; }
    bool truncatesSteps() const { return hasNarrowSteps() || allowed.has(Allowance::Truncation); }
    /// Whether a sum can stall or overflow where a float32 one would not.
    bool hasNarrowSums() const { return hasNarrowSteps() || productAccumulator.epsilon > float32.epsilon || partials; }

    /// Whether the subnormals of a format may become 0. Float32 arithmetic flushes its own, and so those of bfloat16.
    bool flushes(const NumberFormat& format) const {
        return format.smallestNormal >= float32.smallestNormal && format.smallestNormal <= steps.smallestNormal;
    }
    /// The most that one operation loses on a subnormal result.
    double underflow(const NumberFormat& format) const {
        return flushes(format) ? format.smallestNormal : format.smallestSubnormal();
    }

private:
    mutable std::array<bool, allowanceCount> wasAsked_{};
};

/// For coordinates and scales, which are float32 whatever the backend declares.
const Arithmetic& plainFloat32();

/// Has the worse precision and the smaller range of the two.
NumberFormat coarserOf(const NumberFormat& a, const NumberFormat& b);

} // namespace dmlref::model
