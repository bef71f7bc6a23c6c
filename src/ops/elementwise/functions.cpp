// Functions of floating-point values.
#include "ops/elementwise/formulas.h"
#include "simd/order.h"

#include <cmath>

namespace dmlref::ops {
namespace {

using simd::Block;
using simd::Unary;

template <typename Real>
void mapFunction(Unary function, const Tensor& input, const Tensor& output, const std::optional<ScaleBias>& scaleBias) {
    if (scaleBias) {
        return mapUnary<Real>(input, output, scaleBias, [&](Block<Real> x) { simd::apply(function, x); });
    }
    // These round at most once in float, which a second rounding to a narrower type does not spoil.
    const bool isOneOperation =
        function == Unary::Sqrt || function == Unary::Reciprocal || function == Unary::Floor || function == Unary::Ceil;
    const bool floatIsEnough = isOneOperation && fitsFloat(input) && fitsFloat(output);
    (floatIsEnough ? simd::mapFunction<float> : simd::mapFunction<Real>)(function, input, output);
}

template <typename Desc, Unary function, typename Real>
void vectorFunction(const Desc& op) {
    mapFunction<Real>(function, op.InputTensor, op.OutputTensor, op.ScaleBias);
}

template <typename Desc, Unary function>
void addFunction(Registry& registry) {
    registry.add<Desc>(tableRulesOnly, vectorFunction<Desc, function, double>, vectorFunction<Desc, function, float>);
}

void round(const ElementWiseRound& op) {
    const Unary function = op.RoundingMode == RoundingMode::HalvesToNearestEven ? Unary::RoundToEven
                           : op.RoundingMode == RoundingMode::TowardZero        ? Unary::Truncate
                                                                                : Unary::RoundHalfAway;
    (fitsFloat(op.InputTensor) ? simd::mapFunction<float> : simd::mapFunction<double>)(function, op.InputTensor,
                                                                                       op.OutputTensor);
}

/// Powers are taken in double in fast mode too, as the exponent multiplies the error of a logarithm.
void raiseAll(const Tensor& input, const Tensor& output, const std::optional<ScaleBias>& scaleBias, double exponent) {
    // As simd::raise takes them, but in one pass.
    if (!scaleBias && exponent == 2) {
        const auto square = [](auto x) { return x * x; };
        return oneOperationFitsFloat(output, input) ? simd::mapLanes<float>(output, square, input)
                                                    : simd::mapLanes<double>(output, square, input);
    }
    if (!scaleBias && exponent == 3) {
        return simd::mapLanes<double>(
            output, [](double x) { return x * (x * x); }, input);
    }
    mapUnary<double>(input, output, scaleBias, [&](Block<double> x) { simd::raise(x, exponent); });
}

/// The result is truncated, so a whole power must be exact, as the C library's is.
double powerOfInteger(double x, double exponent, const std::optional<ScaleBias>& scaleBias) {
    return std::pow(scaleBias ? x * scaleBias->scale + scaleBias->bias : x, exponent);
}

void constantPow(const ElementWiseConstantPow& op) {
    if (isFloat(op.InputTensor.type)) {
        return raiseAll(op.InputTensor, op.OutputTensor, op.ScaleBias, op.Exponent);
    }
    const auto formula = [&](double x) { return powerOfInteger(x, op.Exponent, op.ScaleBias); };
    simd::mapEach<double>(op.OutputTensor, formula, op.InputTensor);
}

/// Wraps on overflow. A negative exponent gives the true value, truncated.
std::int64_t integerPower(std::int64_t x, std::int64_t exponent) {
    if (exponent < 0 && x != 1 && x != -1) {
        return 0;
    }
    std::uint64_t result = 1;
    auto square = static_cast<std::uint64_t>(x);
    for (std::int64_t rest = std::abs(exponent); rest != 0; rest /= 2, square *= square) {
        result *= rest % 2 == 1 ? square : 1;
    }
    return static_cast<std::int64_t>(result);
}

void floatPow(const ElementWisePow& op) {
    if (const Tensor& exponents = op.ExponentTensor; simd::isUniform(exponents)) {
        return raiseAll(op.InputTensor, op.OutputTensor, op.ScaleBias, exponents.load<double>(exponents.offset));
    }
    mapBinary<double>(op.InputTensor, op.ExponentTensor, op.OutputTensor, [&](Block<double> x, Block<double> exponent) {
        if (op.ScaleBias) {
            simd::affine(x, op.ScaleBias->scale, op.ScaleBias->bias);
        }
        simd::raise(x, exponent);
    });
}

void pow(const ElementWisePow& op) {
    if (isFloat(op.InputTensor.type)) {
        floatPow(op);
    } else if (isFloat(op.ExponentTensor.type) || op.ScaleBias) {
        const auto formula = [&](double x, double exponent) { return powerOfInteger(x, exponent, op.ScaleBias); };
        simd::mapEach<double>(op.OutputTensor, formula, op.InputTensor, op.ExponentTensor);
    } else {
        simd::mapEach<std::int64_t>(op.OutputTensor, &integerPower, op.InputTensor, op.ExponentTensor);
    }
}

template <typename Real>
void atanYx(const ElementWiseAtanYx& op) {
    const auto isOrigin = [](Real y, Real x) { return y == 0 && x == 0; };
    markUndefinedWhere<Real>(op.OutputTensor, isOrigin, op.ATensor, op.BTensor);
    simd::map<Real>(op.OutputTensor, &simd::toAngle<Real>, op.ATensor, op.BTensor);
}

} // namespace

void addFunctionOperators(Registry& registry) {
    addFunction<ElementWiseAcos, Unary::Acos>(registry);
    addFunction<ElementWiseAcosh, Unary::Acosh>(registry);
    addFunction<ElementWiseAsin, Unary::Asin>(registry);
    addFunction<ElementWiseAsinh, Unary::Asinh>(registry);
    addFunction<ElementWiseAtan, Unary::Atan>(registry);
    addFunction<ElementWiseAtanh, Unary::Atanh>(registry);
    addFunction<ElementWiseCeil, Unary::Ceil>(registry);
    addFunction<ElementWiseCos, Unary::Cos>(registry);
    addFunction<ElementWiseCosh, Unary::Cosh>(registry);
    addFunction<ElementWiseErf, Unary::Erf>(registry);
    addFunction<ElementWiseExp, Unary::Exp>(registry);
    addFunction<ElementWiseFloor, Unary::Floor>(registry);
    addFunction<ElementWiseLog, Unary::Log>(registry);
    addFunction<ElementWiseRecip, Unary::Reciprocal>(registry);
    addFunction<ElementWiseSin, Unary::Sin>(registry);
    addFunction<ElementWiseSinh, Unary::Sinh>(registry);
    addFunction<ElementWiseSqrt, Unary::Sqrt>(registry);
    addFunction<ElementWiseTan, Unary::Tan>(registry);
    addFunction<ElementWiseTanh, Unary::Tanh>(registry);
    registry.add<ElementWiseRound>(tableRulesOnly, round);
    registry.add<ElementWiseConstantPow>(tableRulesOnly, constantPow);
    registry.add<ElementWisePow>(tableRulesOnly, pow);
    registry.add<ElementWiseAtanYx>(tableRulesOnly, atanYx<double>, atanYx<float>);
}

} // namespace dmlref::ops
