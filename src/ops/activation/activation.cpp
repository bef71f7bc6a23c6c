// One formula per activation, which serves it both as an operator and fused into another.
#include "ops/activation/activate.h"
#include "ops/elementwise/clamp.h"
#include "ops/exact_type.h"
#include "ops/registry.h"
#include "simd/map.h"
#include "simd/runs.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace dmlref::ops {
namespace {

using simd::Block;
using simd::Unary;

/// Calls `formula(part, copy)` on parts of x, for formulas that need x twice.
template <typename T, typename Formula>
void withCopy(Block<T> x, const Formula& formula) {
    alignas(64) T storage[simd::blockLength];
    for (Index first = 0; first < x.size(); first += simd::blockLength) {
        const Block<T> part = x.part(first, std::min(simd::blockLength, x.size() - first));
        const Block<T> copy(storage, part.size());
        simd::assign(copy, part);
        formula(part, copy);
    }
}

/// x >= 0 ? x : alpha * (e^(x / width) - 1)
template <typename T>
void exponentialLinear(Block<T> values, T alpha, T width) {
    if (simd::minimum(values) >= 0) {
        return;
    }
    withCopy(values, [&](Block<T> x, Block<T> below) {
        if (width != 1) {
            below /= width;
        }
        simd::apply(Unary::Expm1, below);
        below *= alpha;
        simd::replaceNegative(x, below);
    });
}

template <typename T>
T shrink(T x, T bias, T threshold) {
    return x > threshold ? x - bias : x < -threshold ? x + bias : 0;
}

/// max(0, min(1, x)), which ignores NaN. With its limits as constants, the compiler would make slow branches of it.
struct Saturation {
    double least = 0;
    double most = 1;

    template <typename T>
    T operator()(T x) const {
        return PlainClamp<T>{static_cast<T>(least), static_cast<T>(most)}(x);
    }
};

// The activations that need only arithmetic, as formulas on single values.

auto onValue(const ActivationIdentity&) {
    return [](auto x) { return x; };
}

auto onValue(const ActivationLinear& op) {
    return [alpha = op.Alpha, beta = op.Beta](auto x) { return alpha * x + beta; };
}

auto onValue(const ActivationRelu&) {
    return [](auto x) { return x > 0 ? x : 0; };
}

auto onValue(const ActivationLeakyRelu& op) {
    return [alpha = op.Alpha](auto x) { return x < 0 ? alpha * x : x; };
}

auto onValue(const ActivationThresholdedRelu& op) {
    return [alpha = op.Alpha](auto x) { return x > alpha ? x : 0; };
}

auto onValue(const ActivationHardSigmoid& op) {
    return [alpha = op.Alpha, beta = op.Beta, saturated = Saturation()](auto x) { return saturated(alpha * x + beta); };
}

auto onValue(const ActivationHardSwish& op) {
    return [alpha = op.Alpha, beta = op.Beta, saturated = Saturation()](auto x) {
        return x * saturated(alpha * x + beta);
    };
}

auto onValue(const ActivationSoftsign&) {
    return [](auto x) { return x / (1 + std::abs(x)); };
}

auto onValue(const ActivationShrink& op) {
    return [bias = op.Bias, threshold = op.Threshold]<typename T>(T x) { return shrink<T>(x, bias, threshold); };
}

template <typename Desc>
concept Arithmetic = requires(const Desc& op) {
    onValue(op);
};

template <Arithmetic Desc, typename T>
void formula(const Desc& op, Block<T> x) {
    simd::transform(onValue(op), x);
}

// Those that are one of simd's functions.

template <typename Desc>
constexpr std::optional<Unary> functionOf;
template <>
constexpr std::optional<Unary> functionOf<ActivationGelu> = Unary::Gelu;
template <>
constexpr std::optional<Unary> functionOf<ActivationSigmoid> = Unary::Sigmoid;
template <>
constexpr std::optional<Unary> functionOf<ActivationTanh> = Unary::Tanh;

template <typename Desc, typename T>
requires(functionOf<Desc>.has_value()) void formula(const Desc&, Block<T> x) {
    simd::apply(*functionOf<Desc>, x);
}

// The others, on blocks.

template <typename T>
void formula(const ActivationElu& op, Block<T> x) {
    exponentialLinear<T>(x, op.Alpha, 1);
}

template <typename T>
void formula(const ActivationCelu& op, Block<T> x) {
    exponentialLinear<T>(x, op.Alpha, op.Alpha);
}

template <typename T>
void formula(const ActivationScaledElu& op, Block<T> x) {
    exponentialLinear<T>(x, op.Alpha, 1);
    x *= op.Gamma;
}

template <typename T>
void formula(const ActivationSwish& op, Block<T> values) {
    withCopy(values, [&](Block<T> x, Block<T> gate) {
        gate *= op.SigmoidInputScale;
        simd::apply(Unary::Sigmoid, gate);
        x *= gate;
    });
}

template <typename T>
void formula(const ActivationScaledTanh& op, Block<T> x) {
    x *= op.Beta;
    simd::apply(Unary::Tanh, x);
    x *= op.Alpha;
}

template <typename T>
void formula(const ActivationSoftplus& op, Block<T> x) {
    if (op.Steepness == 1) {
        return simd::apply(Unary::Softplus, x);
    }
    x *= op.Steepness;
    simd::apply(Unary::Softplus, x);
    x /= op.Steepness;
}

template <typename T>
void formula(const ActivationParametricSoftplus& op, Block<T> x) {
    x *= op.Beta;
    simd::apply(Unary::Softplus, x);
    x *= op.Alpha;
}

template <typename... Descs>
struct DescList {};

using Activations =
    DescList<ActivationCelu, ActivationElu, ActivationGelu, ActivationHardSigmoid, ActivationHardSwish,
             ActivationIdentity, ActivationLeakyRelu, ActivationLinear, ActivationParametricSoftplus, ActivationRelu,
             ActivationScaledElu, ActivationScaledTanh, ActivationShrink, ActivationSigmoid, ActivationSoftplus,
             ActivationSoftsign, ActivationSwish, ActivationTanh, ActivationThresholdedRelu>;

template <typename Desc>
constexpr bool onlyChooses = std::is_same_v<Desc, ActivationIdentity> || std::is_same_v<Desc, ActivationRelu> ||
                             std::is_same_v<Desc, ActivationThresholdedRelu>;

/// With one operation on floats, whose FLOAT32 result has the same bits in float as in double.
template <typename Desc>
constexpr bool roundsOnce = std::is_same_v<Desc, ActivationLeakyRelu> || std::is_same_v<Desc, ActivationShrink>;

template <typename Desc, typename Real>
void aloneOnFloats(const Desc& op) {
    if constexpr (std::is_same_v<Real, double> && (onlyChooses<Desc> || roundsOnce<Desc>)) {
        const bool isSameInFloat =
            fitsFloat(op.InputTensor) && (onlyChooses<Desc> || op.OutputTensor.storage == DataType::Float32);
        isSameInFloat ? aloneOnFloats<Desc, float>(op)
                      : simd::mapAs<Real, Real>(op.OutputTensor, onValue(op), op.InputTensor);
    } else if constexpr (Arithmetic<Desc>) {
        simd::mapLanes<Real>(op.OutputTensor, onValue(op), op.InputTensor);
    } else if constexpr (functionOf<Desc>.has_value()) {
        simd::mapFunction<Real>(*functionOf<Desc>, op.InputTensor, op.OutputTensor);
    } else {
        const auto onBlock = [&](Block<Real> x) { formula(op, x); };
        simd::map<Real>(op.OutputTensor, onBlock, op.InputTensor);
    }
}

/// Tells the integers above a number from the others, in their own width.
template <std::integral T>
struct Above {
    T whole;
    T areAll;

    explicit Above(double bound)
        : whole(static_cast<T>(narrowedTo<Index>(simd::storedTypeOf<T>(), std::floor(bound)))),
          areAll(bound < std::numeric_limits<T>::min() ? 1 : 0) {}
    /// 1 or 0, as a choice between bools would not be vectorized.
    T operator()(T x) const { return (x > whole ? 1 : 0) | areAll; }
};

/// shrink, truncated. It wraps, and gives 0 unless its numbers are finite.
template <std::integral T>
void shrinkIntegers(const ActivationShrink& op) {
    using Bits = std::make_unsigned_t<T>;
    const bool isDefined = std::isfinite(op.Bias) && !std::isnan(op.Threshold);
    const double bias = isDefined ? op.Bias : 0;
    const double threshold = isDefined ? op.Threshold : INFINITY;
    const auto formula = [isHigh = Above<T>(threshold), isNotLow = Above<T>(std::ceil(-threshold) - 1),
                          staysPositive = Above<T>(bias), turnsPositive = Above<T>(-bias),
                          whole = static_cast<Bits>(static_cast<Index>(std::fmod(std::floor(bias), 0x1p32))),
                          hasFraction = static_cast<Bits>(bias != std::floor(bias))](T x) {
        const Bits lowered = x - whole - (hasFraction & staysPositive(x));
        const Bits raised = x + whole + (hasFraction & ~turnsPositive(x));
        const Bits unlessHigh = raised & (isNotLow(x) - 1);
        return isHigh(x) != 0 ? lowered : unlessHigh;
    };
    simd::mapAs<T, T>(op.OutputTensor, formula, op.InputTensor);
}

template <typename Desc, typename Real>
void alone(const Desc& op) {
    if (isFloat(op.InputTensor.type)) {
        aloneOnFloats<Desc, Real>(op);
    } else if constexpr (std::is_same_v<Desc, ActivationRelu>) {
        withLaneType([&]<typename T>(T) { simd::mapAs<T, T>(op.OutputTensor, onValue(op), op.InputTensor); },
                     op.InputTensor);
    } else if constexpr (std::is_same_v<Desc, ActivationShrink>) {
        const auto withSign = [&]<typename Bits>(Bits) {
            if constexpr (sizeof(Bits) <= 4) {
                isSignedInteger(op.InputTensor.type) ? shrinkIntegers<std::make_signed_t<Bits>>(op)
                                                     : shrinkIntegers<Bits>(op);
            }
        };
        withBitsType(withSign, op.InputTensor);
    }
}

template <typename... Descs>
void addAll(Registry& registry, DescList<Descs...>) {
    (registry.add<Descs>(tableRulesOnly, alone<Descs, double>, alone<Descs, float>), ...);
}

template <typename Real, typename... Descs>
void applyOneOf(DescList<Descs...>, const OperatorDesc& activation, Block<Real> x) {
    ((activation.type() == Descs::type ? formula(Descs::from({activation}), x) : void()), ...);
}

template <typename Real>
void parameterizedRelu(const ActivationParameterizedRelu& op) {
    const auto pass = [&]<typename T>(T) {
        const auto formula = [](T x, T slope) { return x < 0 ? slope * x : x; };
        simd::mapAs<T, T, T>(op.OutputTensor, formula, op.InputTensor, op.SlopeTensor);
    };
    if (!isFloat(op.InputTensor.type)) {
        const auto onBits = [](auto x, auto slope) { return hasSignBit(x) ? 1U * slope * x : x; };
        return mapWrapping(op.OutputTensor, onBits, op.InputTensor, op.SlopeTensor);
    }
    oneOperationFitsFloat(op.OutputTensor, op.InputTensor, op.SlopeTensor) ? pass(float{}) : pass(Real{});
}

void reluGradient(const ActivationReluGrad& op) {
    const auto pass = [&]<typename T>(T) {
        const auto onValues = [](T x, T gradient) { return x > 0 ? gradient : 0; };
        simd::mapAs<T, T, T>(op.OutputGradientTensor, onValues, op.InputTensor, op.InputGradientTensor);
    };
    withLaneType(pass, op.InputTensor, op.InputGradientTensor);
}

} // namespace

template <std::floating_point Real>
void activate(const OperatorDesc* activation, DataType outputType, Block<Real> x) {
    if (activation == nullptr) {
        return;
    }
    if (activation->type() != OperatorType::ElementWiseClip) {
        return applyOneOf(Activations{}, *activation, x);
    }
    const ElementWiseClip clip = ElementWiseClip::from({*activation});
    if (clip.ScaleBias) {
        simd::affine(x, clip.ScaleBias->scale, clip.ScaleBias->bias);
    }
    clamp(x, narrowedTo<Real>(outputType, clip.Min), narrowedTo<Real>(outputType, clip.Max));
}

template void activate(const OperatorDesc*, DataType, Block<double>);
template void activate(const OperatorDesc*, DataType, Block<float>);

std::optional<simd::PlainFinish> plainFinishOf(const Tensor& output, const std::optional<Tensor>& bias,
                                               const OperatorDesc* activation) {
    if (output.type != DataType::Float32 || output.storage != DataType::Float32) {
        return std::nullopt;
    }
    if (activation == nullptr) {
        return simd::PlainFinish{output, bias, {}};
    }
    if (activation->type() == OperatorType::ActivationRelu) {
        return simd::PlainFinish{output, bias, {.least = 0.0F}};
    }
    if (activation->type() == OperatorType::ElementWiseClip) {
        const ElementWiseClip clip = ElementWiseClip::from({*activation});
        if (!clip.ScaleBias && PlainClamp<float>{clip.Min, clip.Max}.isRight()) {
            return simd::PlainFinish{output, bias, {clip.Min, clip.Max}};
        }
    }
    return std::nullopt;
}

void addActivationOperators(Registry& registry) {
    addAll(registry, Activations{});
    registry.add<ActivationParameterizedRelu>(tableRulesOnly, parameterizedRelu<double>, parameterizedRelu<float>);
    registry.add<ActivationReluGrad>(tableRulesOnly, reluGradient);
}

} // namespace dmlref::ops
