#include "oracle/bounds/formulas.h"

#include "core/rounding.h"
#include "oracle/model/functions.h"

namespace dmlref::oracle {
namespace {

using enum OperatorType;
using In = const Operands&;

constexpr const char* exact = "Exact.";
constexpr const char* exactButForNan = "Exact; any result for a NaN.";
constexpr const char* oneRounding = "0.5 ULP.";
constexpr const char* stepByStep = "The formula step by step, 0.5 ULP for each addition and multiplication.";
constexpr const char* throughExp = "The formula step by step; exp has a relative error of (4 + 2|x|) * 2^-23.";
constexpr const char* throughLog =
    "That of the formula with log, whose error is 2^-21, absolute near 1 and relative elsewhere.";
constexpr const char* ofDivision = "2.5 ULP.";
constexpr const char* ofSine = "Absolute 0.0008 within 100 pi of 0, as in Direct3D; anything near [-1, 1] beyond.";
constexpr const char* ofArcsine = "Absolute 6.8e-5, as in WGSL.";
constexpr const char* ofArctangent = "Relative 2^-11, as in WGSL.";
constexpr const char* ofTanh = "Absolute 1e-5 in tanh, as in WGSL.";
constexpr const char* ofErf = "Absolute 2^-19 in erf, which admits the usual polynomial.";
constexpr const char* ofPower =
    "That of exp(exponent * log|x|); any result for 0^0, 0 to a negative power and infinities.";
constexpr const char* ofModulus = "The formula step by step, so either side where the quotient is nearly whole.";
constexpr const char* ofSoftplus = "About 2^-20, absolute and relative; it must not overflow.";

/// A FLOAT field or a DML_SCALAR_UNION, as the tensors' type holds it.
Estimate cast(In in, std::string_view field) {
    const FieldValue& value = in.desc[field];
    return value.numbers.empty() ? Scalar{in.type, static_cast<std::uint64_t>(value.integers[0])}.as<double>()
                                 : narrowedTo<double>(in.type, double{value.numbers[0]});
}

/// A FLOAT field that is compared with elements, and may or may not be narrowed to their type first.
Estimate threshold(In in, std::string_view field) {
    const Estimate value = in.desc[field].numbers[0];
    return value.plus(conversionError(value, formatOf(in.type)));
}

Estimate openForNan(const Estimate& x, const Estimate& result) {
    return std::isnan(x.value) ? result.unbounded() : result;
}

Estimate clip(In in) {
    return max(cast(in, "Min"), min(in.x, cast(in, "Max")));
}

Estimate roundToWhole(In in) {
    const auto mode = static_cast<RoundingMode>(in.desc["RoundingMode"].integers[0]);
    const auto function = [mode](double v) {
        return mode == RoundingMode::TowardZero       ? std::trunc(v)
               : mode == RoundingMode::TowardInfinity ? roundHalfAway(v)
                                                      : std::nearbyint(v);
    };
    return stepwise(function, in.x);
}

Estimate sign(In in) {
    return openForNan(in.x, stepwise([](double v) { return v > 0 ? 1.0 : v < 0 ? -1.0 : 0.0; }, in.x));
}

Estimate softsign(In in) {
    return std::isinf(in.x.value) ? in.x.unbounded() : in.x / (1 + abs(in.x));
}

/// factor * (exp(x) - 1), also multiplied out.
Estimate scaledExpm1(const Estimate& factor, const Estimate& x) {
    const Estimate y = factor * (exp(x) - 1);
    return {y.value, eitherOf(y.error, (factor * exp(x) - factor).error), y.format};
}

Estimate scaledElu(In in) {
    // The two factors may come in either order, or be multiplied first.
    const Estimate negative = in["Gamma"] * scaledExpm1(in["Alpha"], in.x);
    const Error ofOrder =
        Error::upTo(std::isfinite(negative.value) ? in.x.format->unit() * std::abs(negative.value) : 0);
    return ifAbove(in.x, 0, in["Gamma"] * in.x, negative.plus(ofOrder));
}

Estimate hardSigmoid(In in) {
    return max(0, min(1, in["Alpha"] * in.x + in["Beta"]));
}

Estimate shrink(In in) {
    const Estimate limit = threshold(in, "Threshold");
    const Estimate y = ifAbove(in.x, limit, in.x - in["Bias"], ifAbove(-in.x, limit, in.x + in["Bias"], 0));
    return openForNan(in.x, y);
}

/// x * gate, where DirectML does not say what becomes of an infinity times 0.
Estimate gated(const Estimate& x, const Estimate& gate) {
    const Estimate y = x * gate;
    return std::isinf(x.value) && std::isnan(y.value) ? y.unbounded() : y;
}

constexpr Formula formulas[] = {
    {ElementWiseIdentity, exact, [](In in) { return in.x; }},
    {ElementWiseAbs, exact, [](In in) { return abs(in.x); }},
    {ElementWiseNegate, exact, [](In in) { return -in.x; }},
    {ElementWiseSign, exactButForNan, sign},
    {ElementWiseCeil, exact, [](In in) { return ceil(in.x); }},
    {ElementWiseFloor, exact, [](In in) { return floor(in.x); }},
    {ElementWiseRound, exact, roundToWhole},
    {ElementWiseMax, exactButForNan, [](In in) { return max(in.x, in.y); }},
    {ElementWiseMin, exactButForNan, [](In in) { return min(in.x, in.y); }},
    {ElementWiseClip, exactButForNan, clip},
    {ElementWiseClip1, exactButForNan, clip},
    {ElementWiseThreshold, exactButForNan, [](In in) { return max(in.x, threshold(in, "Min")); }},

    {ElementWiseAdd, oneRounding, [](In in) { return in.x + in.y; }},
    {ElementWiseAdd1, "0.5 ULP, carried through the fused activation.", [](In in) { return in.x + in.y; }},
    {ElementWiseSubtract, oneRounding, [](In in) { return in.x - in.y; }},
    {ElementWiseMultiply, oneRounding, [](In in) { return in.x * in.y; }},
    {ElementWiseMean, stepByStep, [](In in) { return (in.x + in.y) * 0.5; }},
    {ElementWiseDifferenceSquare, stepByStep, [](In in) { return (in.x - in.y) * (in.x - in.y); }},
    {ElementWiseDivide, ofDivision, [](In in) { return in.x / in.y; }},
    {ElementWiseRecip, ofDivision, [](In in) { return 1 / in.x; }},
    {ElementWiseModulusTruncate, ofModulus, [](In in) { return in.x - in.y * trunc(in.x / in.y); }},
    {ElementWiseModulusFloor, ofModulus, [](In in) { return in.x - in.y * floor(in.x / in.y); }},

    {ElementWiseSqrt, "Relative 2^-23.", [](In in) { return sqrt(in.x); }},
    {ElementWiseExp, "Relative (4 + 2|x|) * 2^-23.", [](In in) { return exp(in.x); }},
    {ElementWiseLog, "Relative 5 * 2^-23, and absolute 2^-21 on [0.5, 2].", [](In in) { return log(in.x); }},
    {ElementWisePow, ofPower, [](In in) { return pow(in.x, in.y); }},
    {ElementWiseConstantPow, ofPower, [](In in) { return pow(in.x, in["Exponent"]); }},
    {ElementWiseErf, ofErf, [](In in) { return erf(in.x); }},

    {ElementWiseSin, ofSine, [](In in) { return sin(in.x); }},
    {ElementWiseCos, ofSine, [](In in) { return cos(in.x); }},
    {ElementWiseTan, "That of sin / cos, each with an absolute 0.0008.", [](In in) { return sin(in.x) / cos(in.x); }},
    {ElementWiseAsin, ofArcsine, [](In in) { return asin(in.x); }},
    {ElementWiseAcos, ofArcsine, [](In in) { return acos(in.x); }},
    {ElementWiseAtan, ofArctangent, [](In in) { return atan(in.x); }},
    {ElementWiseAtanYx, ofArctangent, [](In in) { return atan2(in.x, in.y); }},
    {ElementWiseSinh, throughExp, [](In in) { return (exp(in.x) - exp(-in.x)) * 0.5; }},
    {ElementWiseCosh, throughExp, [](In in) { return (exp(in.x) + exp(-in.x)) * 0.5; }},
    {ElementWiseTanh, ofTanh, [](In in) { return tanh(in.x); }},
    {ElementWiseAsinh, throughLog, [](In in) { return log(in.x + sqrt(in.x * in.x + 1)); }},
    {ElementWiseAcosh, throughLog, [](In in) { return log(in.x + sqrt(in.x * in.x - 1)); }},
    {ElementWiseAtanh, throughLog, [](In in) { return log((1 + in.x) / (1 - in.x)) * 0.5; }},

    {ActivationIdentity, exact, [](In in) { return in.x; }},
    {ActivationLinear, stepByStep, [](In in) { return in["Alpha"] * in.x + in["Beta"]; }},
    {ActivationRelu, exactButForNan, [](In in) { return max(0, in.x); }},
    {ActivationLeakyRelu, stepByStep, [](In in) { return ifAbove(0, in.x, in["Alpha"] * in.x, in.x); }},
    {ActivationParameterizedRelu, oneRounding, [](In in) { return ifAbove(0, in.x, in.y * in.x, in.x); }},
    {ActivationThresholdedRelu, exactButForNan,
     [](In in) { return openForNan(in.x, ifAbove(in.x, threshold(in, "Alpha"), in.x, 0)); }},
    {ActivationShrink, stepByStep, shrink},
    {ActivationElu, throughExp, [](In in) { return ifAbove(in.x, 0, in.x, scaledExpm1(in["Alpha"], in.x)); }},
    {ActivationScaledElu, throughExp, scaledElu},
    {ActivationCelu, throughExp,
     [](In in) { return openForNan(in.x, ifAbove(in.x, 0, in.x, scaledExpm1(in["Alpha"], in.x / in["Alpha"]))); }},
    {ActivationSigmoid, throughExp, [](In in) { return sigmoid(in.x); }},
    {ActivationHardSigmoid, stepByStep, hardSigmoid},
    {ActivationTanh, ofTanh, [](In in) { return tanh(in.x); }},
    {ActivationScaledTanh, ofTanh, [](In in) { return in["Alpha"] * tanh(in["Beta"] * in.x); }},
    {ActivationSoftplus, ofSoftplus, [](In in) { return softplus(in["Steepness"] * in.x) / in["Steepness"]; }},
    {ActivationParametricSoftplus, ofSoftplus, [](In in) { return in["Alpha"] * softplus(in["Beta"] * in.x); }},
    {ActivationSoftsign, "An addition's 0.5 ULP and a division's 2.5.", softsign},
    {ActivationGelu, ofErf, [](In in) { return gated(in.x, (1 + erf(in.x * (std::numbers::sqrt2 / 2))) * 0.5); }},
    {ActivationSwish, throughExp, [](In in) { return gated(in.x, sigmoid(in["SigmoidInputScale"] * in.x)); }},
    {ActivationHardSwish, stepByStep, [](In in) { return gated(in.x, hardSigmoid(in)); }},
};

} // namespace

const Formula* findFormula(OperatorType type) {
    const auto* found =
        std::find_if(std::begin(formulas), std::end(formulas), [type](auto& row) { return row.type == type; });
    return found == std::end(formulas) ? nullptr : found;
}

Estimate activate(const OperatorDesc& activation, const Estimate& x, DataType outputType) {
    const Formula* formula = findFormula(activation.type());
    return formula == nullptr ? x.unbounded() : formula->evaluate({x, {}, activation, outputType});
}

Estimate withFused(const OperatorDesc* activation, const Estimate& x, const Arithmetic& arithmetic) {
    const DataType type = arithmetic.stored == &float16 ? DataType::Float16 : DataType::Float32;
    return activation == nullptr ? x : activate(*activation, narrowed(x, arithmetic), type);
}

} // namespace dmlref::oracle
