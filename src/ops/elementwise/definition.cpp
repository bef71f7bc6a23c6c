// What the element-wise operators compute, and what a GPU may return for them.
#include "core/rounding.h"
#include "ops/elementwise/single_values.h"

namespace dmlref::ops {
namespace {

using In = const Operands&;

constexpr const char* throughLog =
    "That of the formula with log, whose error is 2^-21, absolute near 1 and relative elsewhere.";
constexpr const char* ofDivision = "A reciprocal with a relative error of 2^-21, and a multiplication's 0.5 ULP.";
constexpr const char* ofSine =
    "Absolute 0.0008 within 100 pi of 0, as in Direct3D; beyond, also 1.5 * 2^-23 |x| for a float32 range reduction.";
constexpr const char* ofArcsine = "The worse of an absolute 6.81e-5 and the error of atan2, as in WGSL.";
constexpr const char* ofArctangent = "Relative 2^-11, as in WGSL.";
constexpr const char* ofPower =
    "That of exp(exponent * log|x|); any result for 0^0, 0 to a negative power and infinities.";
constexpr const char* ofModulus = "The formula step by step, so either side where the quotient is nearly whole.";

Estimate clip(const ElementWiseClip& op, In in) {
    const auto cast = [&](double bound) {
        return std::isnan(bound) ? Estimate(NAN) : Estimate(narrowedTo<double>(in.type, bound));
    };
    return max(cast(op.Min), min(in.x, cast(op.Max)));
}

Estimate clip1(const ElementWiseClip1& op, In in) {
    return max(op.Min.as<double>(), min(in.x, op.Max.as<double>()));
}

/// Min may or may not be narrowed first.
Estimate atLeast(const ElementWiseThreshold& op, In in) {
    const Estimate least = threshold(op.Min, in.type);
    return max(in.x,
               Estimate{std::isnan(op.Min) ? NAN : narrowedTo<double>(in.type, least.value), least.error, nullptr});
}

Estimate roundToWhole(const ElementWiseRound& op, In in) {
    const auto function = [&](double v) {
        return op.RoundingMode == RoundingMode::TowardZero       ? std::trunc(v)
               : op.RoundingMode == RoundingMode::TowardInfinity ? roundHalfAway(v)
                                                                 : std::nearbyint(v);
    };
    return stepwise(function, in.x);
}

Estimate sign(In in) {
    return openForNan(in.x, stepwise([](double v) { return v > 0 ? 1.0 : v < 0 ? -1.0 : 0.0; }, in.x));
}

/// The value is that of `function`, as the formula that gives the error loses digits even in float64.
Estimate valued(double (*function)(double), In in, const Estimate& formula) {
    return {std::isfinite(formula.value) ? function(in.x.value) : formula.value, formula.error, formula.arithmetic};
}

void cast(const Cast& op, const Bounding& on) {
    Limits& output = on.limitsOf(op.OutputTensor);
    const Input input = on.input(op.InputTensor);
    output.roundsEitherWay = isFloat(output.type());
    output.forEachWanted(32, [&](Index i, const Dims& at) {
        const Index offset = input.tensor.offsetOf(at);
        const Estimate x{input.tensor.load<double>(offset), input.errorAt(offset), nullptr};
        if (!isFloat(output.type())) {
            return output.set(i, trunc(x).error);
        }
        const bool lostBits = !isFloat(input.tensor.type) && std::abs(x.value) > 0x1p53;
        output.set(i, x.plus(Error::upTo(lostBits ? float64.ulp(x.value) : 0)));
        if (std::abs(x.value) < float32.smallestNormal && output.type() != DataType::Float64 &&
            !float32.holds(x.value)) {
            output.allow(i, {0, 0});
        }
    });
}

void valueScale(const ValueScale2d& op, const Bounding& on) {
    const Input x = on.input(op.InputTensor);
    on.limitsOf(op.OutputTensor).define(32, [&](const Dims& at) {
        return narrowed(x[at] * op.Scale) + op.Bias[at[1]];
    });
}

} // namespace

std::vector<FormulaRow> elementwiseFormulas() {
    using Type = OperatorType;
    constexpr Work selects = Work::Selects;
    return {
        row(Type::ElementWiseIdentity, exactly, [](In in) { return in.x; }),
        row(
            Type::ElementWiseAbs, exactly, [](In in) { return abs(in.x); }, selects),
        row(
            Type::ElementWiseNegate, exactly, [](In in) { return -in.x; }, selects),
        row(Type::ElementWiseSign, exactButForNan, sign, selects),
        row(
            Type::ElementWiseCeil, exactly, [](In in) { return ceil(in.x); }, selects),
        row(
            Type::ElementWiseFloor, exactly, [](In in) { return floor(in.x); }, selects),
        row<ElementWiseRound>(exactly, roundToWhole, selects),
        row(
            Type::ElementWiseMax, exactButForNan, [](In in) { return max(in.x, in.y); }, selects),
        row(
            Type::ElementWiseMin, exactButForNan, [](In in) { return min(in.x, in.y); }, selects),
        row<ElementWiseClip>(exactButForNan, clip, selects),
        row<ElementWiseClip1>(exactButForNan, clip1, selects),
        row<ElementWiseThreshold>(exactButForNan, atLeast),

        row(Type::ElementWiseAdd, oneRounding, [](In in) { return in.x + in.y; }),
        row(Type::ElementWiseAdd1, "0.5 ULP, carried through the fused activation.", [](In in) { return in.x + in.y; }),
        row(Type::ElementWiseSubtract, oneRounding, [](In in) { return in.x - in.y; }),
        row(Type::ElementWiseMultiply, oneRounding, [](In in) { return in.x * in.y; }),
        row(Type::ElementWiseMean, stepByStep, [](In in) { return (in.x + in.y) * 0.5; }),
        row(Type::ElementWiseDifferenceSquare, stepByStep, [](In in) { return (in.x - in.y) * (in.x - in.y); }),
        row(Type::ElementWiseDivide, ofDivision, [](In in) { return in.x / in.y; }),
        row(Type::ElementWiseRecip, ofDivision, [](In in) { return 1 / in.x; }),
        row(Type::ElementWiseModulusTruncate, ofModulus, [](In in) { return in.x - in.y * trunc(in.x / in.y); }),
        row(Type::ElementWiseModulusFloor, ofModulus, [](In in) { return in.x - in.y * floor(in.x / in.y); }),

        row(Type::ElementWiseSqrt, "Relative 2^-23.", [](In in) { return sqrt(in.x); }),
        row(Type::ElementWiseExp, "Relative (4 + 2|x|) * 2^-23.", [](In in) { return exp(in.x); }),
        row(Type::ElementWiseLog, "Relative 5 * 2^-23, and absolute 2^-21 on [0.5, 2].",
            [](In in) { return log(in.x); }),
        row(Type::ElementWisePow, ofPower, [](In in) { return pow(in.x, in.y); }),
        row<ElementWiseConstantPow>(ofPower, [](auto& op, In in) { return pow(in.x, field(op.Exponent)); }),
        row(Type::ElementWiseErf, ofErf, [](In in) { return erf(in.x); }),

        row(Type::ElementWiseSin, ofSine, [](In in) { return sin(in.x); }),
        row(Type::ElementWiseCos, ofSine, [](In in) { return cos(in.x); }),
        row(Type::ElementWiseTan, "That of sin / cos.", [](In in) { return sin(in.x) / cos(in.x); }),
        row(Type::ElementWiseAsin, ofArcsine, [](In in) { return asin(in.x); }),
        row(Type::ElementWiseAcos, ofArcsine, [](In in) { return acos(in.x); }),
        row(Type::ElementWiseAtan, ofArctangent, [](In in) { return atan(in.x); }),
        row(Type::ElementWiseAtanYx, ofArctangent, [](In in) { return atan2(in.x, in.y); }),
        row(Type::ElementWiseSinh, throughExp, [](In in) { return (exp(in.x) - exp(-in.x)) * 0.5; }),
        row(Type::ElementWiseCosh, throughExp, [](In in) { return (exp(in.x) + exp(-in.x)) * 0.5; }),
        row(Type::ElementWiseTanh, ofTanh, [](In in) { return tanh(in.x); }),
        row(Type::ElementWiseAsinh, throughLog,
            [](In in) { return valued(std::asinh, in, log(in.x + sqrt(in.x * in.x + 1))); }),
        row(Type::ElementWiseAcosh, throughLog, [](In in) { return log(in.x + sqrt(in.x * in.x - 1)); }),
        row(Type::ElementWiseAtanh, throughLog, [](In in) { return log((1 + in.x) / (1 - in.x)) * 0.5; }),
    };
}

void defineConversions(Definitions& definitions) {
    definitions.add<Cast>(Work::Computes,
                          "Exact where the output type holds the value, and otherwise either neighbour of it. Any "
                          "result for an integer out of range.",
                          cast);
    definitions.add<ValueScale2d>(Work::Computes, "A multiplication's and an addition's 0.5 ULP.", valueScale);
}

} // namespace dmlref::ops
