// One formula per activation, which serves it both as an operator and fused into another.
#include "ops/activation/activate.h"
#include "ops/registry.h"
#include "simd/map.h"

#include <algorithm>
#include <cmath>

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
    withCopy(values, [&](Block<T> x, Block<T> below) {
        if (width != 1) {
            below /= width;
        }
        simd::apply(Unary::Expm1, below);
        below *= alpha;
        simd::replaceNegative(x, below);
    });
}

/// max(0, min(1, alpha * x + beta))
template <typename T>
void hardSigmoid(Block<T> x, T alpha, T beta) {
    simd::affine(x, alpha, beta);
    simd::atMost(x, 1);
    simd::atLeast(x, 0);
}

/// ln(1 + e^z), without overflow
template <typename T>
T softplus(T z) {
    return std::max<T>(z, 0) + std::log1p(std::exp(-std::abs(z)));
}

template <typename T>
T shrink(T x, T bias, T threshold) {
    return x > threshold ? x - bias : x < -threshold ? x + bias : 0;
}

template <typename T>
void formula(const ActivationIdentity&, Block<T>) {}

template <typename T>
void formula(const ActivationLinear& op, Block<T> x) {
    simd::affine(x, op.Alpha, op.Beta);
}

template <typename T>
void formula(const ActivationRelu&, Block<T> x) {
    simd::atLeast(x, 0);
}

template <typename T>
void formula(const ActivationLeakyRelu& op, Block<T> values) {
    withCopy(values, [&](Block<T> x, Block<T> below) {
        below *= op.Alpha;
        simd::replaceNegative(x, below);
    });
}

template <typename T>
void formula(const ActivationThresholdedRelu& op, Block<T> values) {
    for (T& x : values) {
        x = x > op.Alpha ? x : 0;
    }
}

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
void formula(const ActivationGelu&, Block<T> x) {
    simd::apply(Unary::Gelu, x);
}

template <typename T>
void formula(const ActivationSigmoid&, Block<T> x) {
    simd::apply(Unary::Sigmoid, x);
}

template <typename T>
void formula(const ActivationHardSigmoid& op, Block<T> x) {
    hardSigmoid<T>(x, op.Alpha, op.Beta);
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
void formula(const ActivationHardSwish& op, Block<T> values) {
    withCopy(values, [&](Block<T> x, Block<T> gate) {
        hardSigmoid<T>(gate, op.Alpha, op.Beta);
        x *= gate;
    });
}

template <typename T>
void formula(const ActivationTanh&, Block<T> x) {
    simd::apply(Unary::Tanh, x);
}

template <typename T>
void formula(const ActivationScaledTanh& op, Block<T> x) {
    x *= op.Beta;
    simd::apply(Unary::Tanh, x);
    x *= op.Alpha;
}

template <typename T>
void formula(const ActivationSoftplus& op, Block<T> values) {
    for (T& x : values) {
        x = softplus<T>(op.Steepness * x) / op.Steepness;
    }
}

template <typename T>
void formula(const ActivationParametricSoftplus& op, Block<T> values) {
    for (T& x : values) {
        x = op.Alpha * softplus<T>(op.Beta * x);
    }
}

template <typename T>
void formula(const ActivationSoftsign&, Block<T> values) {
    withCopy(values, [&](Block<T> x, Block<T> divisor) {
        simd::apply(Unary::Abs, divisor);
        divisor += 1;
        x /= divisor;
    });
}

template <typename T>
void formula(const ActivationShrink& op, Block<T> values) {
    for (T& x : values) {
        x = shrink<T>(x, op.Bias, op.Threshold);
    }
}

template <typename... Descs>
struct DescList {};

using Activations =
    DescList<ActivationCelu, ActivationElu, ActivationGelu, ActivationHardSigmoid, ActivationHardSwish,
             ActivationIdentity, ActivationLeakyRelu, ActivationLinear, ActivationParametricSoftplus, ActivationRelu,
             ActivationScaledElu, ActivationScaledTanh, ActivationShrink, ActivationSigmoid, ActivationSoftplus,
             ActivationSoftsign, ActivationSwish, ActivationTanh, ActivationThresholdedRelu>;

template <typename Desc, typename Real>
void alone(const Desc& op) {
    if (isFloat(op.InputTensor.type)) {
        const auto onBlock = [&](Block<Real> x) { formula(op, x); };
        simd::map<Real>(op.OutputTensor, onBlock, op.InputTensor);
    } else if constexpr (std::is_same_v<Desc, ActivationRelu>) {
        const auto onBlock = [&](Block<std::int64_t> x) { formula(op, x); };
        simd::map<std::int64_t>(op.OutputTensor, onBlock, op.InputTensor);
    } else if constexpr (std::is_same_v<Desc, ActivationShrink>) {
        const auto truncated = [&](std::int64_t x) {
            return narrowedTo<std::int64_t>(DataType::Int64,
                                            shrink(static_cast<double>(x), double{op.Bias}, double{op.Threshold}));
        };
        simd::mapEach<std::int64_t>(op.OutputTensor, truncated, op.InputTensor);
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
    withComputeType<Real>(op.InputTensor.type, [&]<typename T>(T) {
        const auto onBlocks = [](Block<T> x, Block<T> slope) {
            slope *= x;
            simd::replaceNegative(x, slope);
        };
        simd::map<T>(op.OutputTensor, onBlocks, op.InputTensor, op.SlopeTensor);
    });
}

void reluGradient(const ActivationReluGrad& op) {
    const auto onValues = [](double x, double gradient) { return x > 0 ? gradient : 0; };
    simd::mapEach<double>(op.OutputGradientTensor, onValues, op.InputTensor, op.InputGradientTensor);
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
    simd::atMost(x, narrowedTo<Real>(outputType, clip.Max));
    simd::atLeast(x, narrowedTo<Real>(outputType, clip.Min));
}

template void activate(const OperatorDesc*, DataType, Block<double>);
template void activate(const OperatorDesc*, DataType, Block<float>);

void addActivationOperators(Registry& registry) {
    addAll(registry, Activations{});
    registry.add<ActivationParameterizedRelu>(tableRulesOnly, parameterizedRelu<double>, parameterizedRelu<float>);
    registry.add<ActivationReluGrad>(tableRulesOnly, reluGradient);
}

} // namespace dmlref::ops
