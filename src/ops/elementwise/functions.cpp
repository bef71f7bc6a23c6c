// Functions of floating-point values.
#include "core/rounding.h"
#include "ops/elementwise/formulas.h"

#include <cmath>

namespace dmlref::ops {
namespace {

using simd::Block;
using simd::Unary;

template <typename Desc, Unary function, typename Real>
void vectorFunction(const Desc& op) {
    mapUnary<Real>(op.InputTensor, op.OutputTensor, op.ScaleBias, [](Block<Real> x) { simd::apply(function, x); });
}

template <typename Desc, typename Formula, typename Real>
void scalarFunction(const Desc& op) {
    mapUnary<Real>(op.InputTensor, op.OutputTensor, op.ScaleBias, OnValues<Real, Formula>{});
}

template <typename Desc, Unary function>
void addFunction(Registry& registry) {
    registry.add<Desc>(tableRulesOnly, vectorFunction<Desc, function, double>, vectorFunction<Desc, function, float>);
}

template <typename Desc, typename Formula>
void addFunction(Registry& registry, Formula) {
    registry.add<Desc>(tableRulesOnly, scalarFunction<Desc, Formula, double>, scalarFunction<Desc, Formula, float>);
}

/// Exact in float, as every result is a whole number near a float.
void round(const ElementWiseRound& op) {
    mapUnary<float>(op.InputTensor, op.OutputTensor, {}, [&](Block<float> x) {
        switch (op.RoundingMode) {
        case RoundingMode::HalvesToNearestEven:
            return simd::apply(Unary::RoundToEven, x);
        case RoundingMode::TowardZero:
            return simd::apply(Unary::Truncate, x);
        case RoundingMode::TowardInfinity: // to nearest, with halves away from zero
            for (float& value : x) {
                value = roundHalfAway(value);
            }
        }
    });
}

template <typename Real>
void constantPow(const ElementWiseConstantPow& op) {
    mapUnary<Real>(op.InputTensor, op.OutputTensor, op.ScaleBias, [&](Block<Real> x) {
        if (op.Exponent == 2) {
            return x *= x;
        }
        for (Real& value : x) {
            value = std::pow(value, static_cast<Real>(op.Exponent));
        }
    });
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

template <typename Real>
void realPow(const ElementWisePow& op) {
    const auto formula = [&](Real x, Real exponent) {
        return std::pow(op.ScaleBias ? x * op.ScaleBias->scale + op.ScaleBias->bias : x, exponent);
    };
    simd::mapEach<Real>(op.OutputTensor, formula, op.InputTensor, op.ExponentTensor);
}

template <typename Real>
void pow(const ElementWisePow& op) {
    if (isFloat(op.InputTensor.type) && isFloat(op.ExponentTensor.type)) {
        realPow<Real>(op);
    } else if (isFloat(op.InputTensor.type) || isFloat(op.ExponentTensor.type) || op.ScaleBias) {
        realPow<double>(op); // float cannot hold every 32-bit integer
    } else {
        simd::mapEach<std::int64_t>(op.OutputTensor, &integerPower, op.InputTensor, op.ExponentTensor);
    }
}

template <typename Real>
void atanYx(const ElementWiseAtanYx& op) {
    const auto isOrigin = [](Real y, Real x) { return y == 0 && x == 0; };
    const auto angle = [](Real y, Real x) { return std::atan2(y, x); };
    markUndefinedWhere<Real>(op.OutputTensor, isOrigin, op.ATensor, op.BTensor);
    simd::mapEach<Real>(op.OutputTensor, angle, op.ATensor, op.BTensor);
}

} // namespace

void addFunctionOperators(Registry& registry) {
    addFunction<ElementWiseCeil, Unary::Ceil>(registry);
    addFunction<ElementWiseErf, Unary::Erf>(registry);
    addFunction<ElementWiseExp, Unary::Exp>(registry);
    addFunction<ElementWiseFloor, Unary::Floor>(registry);
    addFunction<ElementWiseSqrt, Unary::Sqrt>(registry);
    addFunction<ElementWiseTanh, Unary::Tanh>(registry);
    addFunction<ElementWiseAcos>(registry, [](auto x) { return std::acos(x); });
    addFunction<ElementWiseAcosh>(registry, [](auto x) { return std::acosh(x); });
    addFunction<ElementWiseAsin>(registry, [](auto x) { return std::asin(x); });
    addFunction<ElementWiseAsinh>(registry, [](auto x) { return std::asinh(x); });
    addFunction<ElementWiseAtan>(registry, [](auto x) { return std::atan(x); });
    addFunction<ElementWiseAtanh>(registry, [](auto x) { return std::atanh(x); });
    addFunction<ElementWiseCos>(registry, [](auto x) { return std::cos(x); });
    addFunction<ElementWiseCosh>(registry, [](auto x) { return std::cosh(x); });
    addFunction<ElementWiseLog>(registry, [](auto x) { return std::log(x); });
    addFunction<ElementWiseRecip>(registry, [](auto x) { return 1 / x; });
    addFunction<ElementWiseSin>(registry, [](auto x) { return std::sin(x); });
    addFunction<ElementWiseSinh>(registry, [](auto x) { return std::sinh(x); });
    addFunction<ElementWiseTan>(registry, [](auto x) { return std::tan(x); });
    registry.add<ElementWiseRound>(tableRulesOnly, round);
    registry.add<ElementWiseConstantPow>(tableRulesOnly, constantPow<double>, constantPow<float>);
    registry.add<ElementWisePow>(tableRulesOnly, pow<double>, pow<float>);
    registry.add<ElementWiseAtanYx>(tableRulesOnly, atanYx<double>, atanYx<float>);
}

} // namespace dmlref::ops
