// The shortcuts that a backend may declare. docs/arithmetic.md says what each one allows.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>

namespace dmlref::model {

enum class Allowance {
    OperandsTf32x3,
    OperandsTf32,
    OperandsFloat16,
    OperandsBfloat16,
    OperandsFloat8E4m3,
    OperandsFloat8E5m2,
    AccumulatorFloat8Runs,
    AccumulatorFloat8Unit,
    AccumulatorFloat16,
    AccumulatorBfloat16,
    PartialsFloat16,
    PartialsBfloat16,
    IntermediatesFloat16,
    IntermediatesBfloat16,
    StepsFloat16,
    StepsBfloat16,
    Truncation,
    Winograd2,
    Winograd4,
    Winograd6,
    Fft,
    OnePassVariance,
    TanhGelu,
    ApproximateTanh,
    ApproximateExp,
    ApproximateDivision,
    FixedPointWeights,
};

inline constexpr int allowanceCount = static_cast<int>(Allowance::FixedPointWeights) + 1;

/// By Allowance: "operands=tf32".
std::span<const char* const> allowanceNames();

class Allowances {
public:
    constexpr Allowances() = default;
    constexpr Allowances(std::initializer_list<Allowance> members) {
        for (const Allowance member : members) {
            bits_ |= 1U << static_cast<int>(member);
        }
    }

    constexpr bool empty() const { return bits_ == 0; }
    constexpr bool has(Allowance member) const { return hasAll({member}); }
    constexpr bool hasAll(Allowances others) const { return (bits_ & others.bits_) == others.bits_; }
    constexpr Allowances operator|(Allowances others) const { return ofBits(bits_ | others.bits_); }
    constexpr Allowances without(Allowances others) const { return ofBits(bits_ & ~others.bits_); }
    bool operator==(const Allowances&) const = default;

    /// "operands=tf32,fft"; "default" for none.
    std::string text() const;

private:
    static constexpr Allowances ofBits(std::uint32_t bits) {
        Allowances allowances;
        allowances.bits_ = bits;
        return allowances;
    }

    std::uint32_t bits_ = 0;
};

/// What DML_EXECUTION_FLAG_ALLOW_HALF_PRECISION_COMPUTATION allows.
inline constexpr Allowances halfPrecision{Allowance::OperandsFloat16, Allowance::AccumulatorFloat16,
                                          Allowance::IntermediatesFloat16, Allowance::StepsFloat16};

} // namespace dmlref::model
