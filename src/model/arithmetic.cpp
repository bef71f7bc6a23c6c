#include "model/arithmetic.h"

namespace dmlref::model {
namespace {

using enum Allowance;

/// Two TF32 numbers hold 21 fraction bits of an operand, and the product of the two low parts is dropped.
constexpr NumberFormat tf32x3{"tf32x3", 8, 20, 0x1p-20, 0x1p-116, float32.largest, true};

/// The accumulator of the float8 matrix units of NVIDIA's Ada and Hopper.
constexpr NumberFormat float8Unit{"float8-unit", 8, 13, 0x1p-13, float32.smallestNormal, float32.largest, true};

using Choices = std::initializer_list<std::pair<Allowance, NumberFormat>>;

std::optional<NumberFormat> coarsest(std::optional<NumberFormat> format, Allowances allowed, Choices choices) {
    for (const auto& [allowance, choice] : choices) {
        if (allowed.has(allowance)) {
            format = format ? coarserOf(*format, choice) : choice;
        }
    }
    return format;
}

} // namespace

NumberFormat coarserOf(const NumberFormat& a, const NumberFormat& b) {
    NumberFormat coarser = a.epsilon >= b.epsilon ? a : b;
    coarser.smallestNormal = std::max(a.smallestNormal, b.smallestNormal);
    coarser.largest = std::min(a.largest, b.largest);
    return coarser;
}

Arithmetic::Arithmetic(Allowances allowances, DataType type, bool hasNarrowOperands)
    : allowed(type == DataType::Float64 ? Allowances() : allowances) {
    const NumberFormat& wide = type == DataType::Float64 ? float64 : float32;
    const auto stored = isNarrowFloat(type) ? std::optional(formatOf(type)) : std::nullopt;
    steps = *coarsest(wide, allowed, {{StepsFloat16, float16}, {StepsBfloat16, bfloat16}});
    accumulator = *coarsest(wide, allowed, {{AccumulatorFloat16, float16}, {AccumulatorBfloat16, bfloat16}});
    productAccumulator =
        *coarsest(accumulator, allowed, {{AccumulatorFloat8Runs, float8Unit}, {AccumulatorFloat8Unit, float8Unit}});
    joinsRuns = productAccumulator.epsilon != accumulator.epsilon && !allowed.has(AccumulatorFloat8Unit);
    intermediates = coarsest(stored, allowed, {{IntermediatesFloat16, float16}, {IntermediatesBfloat16, bfloat16}});
    partials = coarsest({}, allowed, {{PartialsFloat16, float16}, {PartialsBfloat16, bfloat16}});
    const NumberFormat aroundSums = coarserOf(steps, partials.value_or(steps));
    narrowestInSums = coarserOf(accumulator, aroundSums);
    narrowestInProducts = coarserOf(productAccumulator, aroundSums);
    operands = coarsest({}, allowed,
                        {{OperandsTf32x3, tf32x3},
                         {OperandsTf32, tf32},
                         {OperandsFloat16, float16},
                         {OperandsBfloat16, bfloat16},
                         {OperandsFloat8E4m3, float8E4m3},
                         {OperandsFloat8E5m2, float8E5m2}});
    hasMatrixUnits = stored || hasNarrowOperands || operands;
}

Allowances Arithmetic::askedAbout() const {
    Allowances asked;
    for (int index = 0; index < allowanceCount; ++index) {
        asked = wasAsked_[index] ? asked | Allowances{static_cast<Allowance>(index)} : asked;
    }
    return asked;
}

const Arithmetic& plainFloat32() {
    static const Arithmetic plain({}, DataType::Float32);
    return plain;
}

} // namespace dmlref::model
