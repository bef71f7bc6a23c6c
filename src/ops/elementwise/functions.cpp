// Functions of floating-point values.
#include "core/parallel.h"
#include "ops/elementwise/clamp.h"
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

/// Most powers are taken in double in fast mode too, as the exponent multiplies the error of a logarithm.
void raiseAll(const Tensor& input, const Tensor& output, const std::optional<ScaleBias>& scaleBias, double exponent) {
    // As simd::raise takes them, but in one pass.
    if (!scaleBias && exponent == 2) {
        const auto square = [](auto x) { return x * x; };
        if (!isFloat(output.type) && output.type != DataType::Uint32) {
            // The square of any larger number saturates, and that of this one does not wrap.
            const PlainClamp<std::int32_t> clamped{-UINT16_MAX, UINT16_MAX};
            const auto saturated = [=, highest = static_cast<std::uint32_t>(highestOf(output.type))](std::int32_t x) {
                return std::min(square(static_cast<std::uint32_t>(clamped(x))), highest);
            };
            return simd::mapAs<std::int32_t, std::int32_t>(output, saturated, input);
        }
        return oneOperationFitsFloat(output, input) ? simd::mapLanes<float>(output, square, input)
                                                    : simd::mapLanes<double>(output, square, input);
    }
    if (!scaleBias && exponent == 3) {
        const auto cube = [](auto x) { return x * (x * x); };
        const bool isFast = currentSettings().precision == Precision::Fast && isFloat(output.type);
        return isFast ? simd::mapLanes<float>(output, cube, input) : simd::mapLanes<double>(output, cube, input);
    }
    mapUnary<double>(input, output, scaleBias, [&](Block<double> x) { simd::raise(x, exponent); });
}

/// The result is truncated, so one that is nearly whole must be as exact as the C library's.
void raiseIntegers(Block<double> x, simd::BlockOrValue<double> exponent, const std::optional<ScaleBias>& scaleBias) {
    if (scaleBias) {
        x *= scaleBias->scale;
        x += scaleBias->bias;
    }
    double storage[simd::blockLength];
    const Block<double> bases(storage, x.size());
    simd::assign(bases, x);
    simd::raise(x, exponent);
    for (Index i = 0; i < x.size(); ++i) {
        const double size = std::abs(x[i]);
        if (size < 0x1p33 && std::abs(size + 0x1p52 - 0x1p52 - size) <= 0x1p-40 * size) {
            x[i] = std::pow(bases[i], exponent.values != nullptr ? exponent.values[i] : exponent.value);
        }
    }
}

void constantPow(const ElementWiseConstantPow& op) {
    // Squares and cubes are products, which are exact until they saturate.
    if (isFloat(op.InputTensor.type) || (!op.ScaleBias && (op.Exponent == 2 || op.Exponent == 3))) {
        return raiseAll(op.InputTensor, op.OutputTensor, op.ScaleBias, op.Exponent);
    }
    const auto formula = [&](Block<double> x) { raiseIntegers(x, op.Exponent, op.ScaleBias); };
    simd::map<double>(op.OutputTensor, formula, op.InputTensor);
}

/// Wraps at 32 bits. A negative exponent gives the true value, truncated.
void raiseToIntegers(Block<Index> x, Block<Index> exponents) {
    std::uint32_t results[simd::blockLength];
    std::uint32_t squares[simd::blockLength];
    std::uint32_t counts[simd::blockLength];
    simd::forEachLane(x.size(), [&](Index i) {
        results[i] = exponents[i] >= 0 || x[i] == 1 || x[i] == -1 ? 1 : 0;
        squares[i] = static_cast<std::uint32_t>(x[i]);
        counts[i] = static_cast<std::uint32_t>(std::abs(exponents[i]));
    });
    const Index most = std::max(simd::maximum(exponents), -simd::minimum(exponents));
    for (Index bit = 1; bit <= most; bit *= 2) {
        simd::forEachLane(x.size(), [&, mask = static_cast<std::uint32_t>(bit)](Index i) {
            results[i] *= (counts[i] & mask) != 0 ? squares[i] : 1;
            squares[i] *= squares[i];
        });
    }
    simd::forEachLane(x.size(), [&](Index i) { x[i] = results[i]; });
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
        mapBinary<double>(op.InputTensor, op.ExponentTensor, op.OutputTensor,
                          [&](Block<double> x, Block<double> exponent) { raiseIntegers(x, exponent, op.ScaleBias); });
    } else {
        mapBinary<Index>(op.InputTensor, op.ExponentTensor, op.OutputTensor, &raiseToIntegers);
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
