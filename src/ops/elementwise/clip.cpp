// Clipping and its gradient. A FLOAT bound is first cast to the tensor's type.
#include "ops/elementwise/clamp.h"
#include "ops/elementwise/formulas.h"
#include "ops/rules.h"

namespace dmlref::ops {
namespace {

using simd::Block;

/// The compute type that holds every value of a lane type.
template <typename T>
using HolderOf = std::conditional_t<ComputeType<T>, T, std::int64_t>;

template <typename Real, typename Desc, typename Body>
void withClippingType(const Desc& op, const Body& body) {
    op.ScaleBias ? withScaledComputeType<Real>(op, body) : withExactType(body, op.InputTensor);
}

void check(const ElementWiseClip1& op) {
    requireScalarType("MinMaxDataType", op.MinMaxDataType, op.OutputTensor);
}

template <typename Real>
void clip(const ElementWiseClip1& op) {
    const auto inOnePass = [&]<typename T>(T) {
        const PlainClamp<T> plain{static_cast<T>(op.Min.as<HolderOf<T>>()), static_cast<T>(op.Max.as<HolderOf<T>>())};
        simd::mapAs<T, T>(op.OutputTensor, plain, op.InputTensor);
    };
    const PlainClamp<double> bounds{op.Min.as<double>(), op.Max.as<double>()};
    if (!op.ScaleBias && (!isFloat(op.InputTensor.type) || bounds.isRight())) {
        return withLaneType(inOnePass, op.InputTensor);
    }
    withClippingType<Real>(op, [&]<typename T>(T) {
        mapUnary<T>(op.InputTensor, op.OutputTensor, op.ScaleBias,
                    [least = op.Min.as<T>(), most = op.Max.as<T>()](Block<T> x) { clamp(x, least, most); });
    });
}

template <typename Real>
void clip(const ElementWiseClip& op) {
    const DataType type = op.OutputTensor.type;
    clip<Real>(ElementWiseClip1{op.InputTensor, op.OutputTensor, op.ScaleBias, type, Scalar::of(type, op.Min),
                                Scalar::of(type, op.Max)});
}

template <typename Real>
void threshold(const ElementWiseThreshold& op) {
    const DataType type = op.OutputTensor.type;
    const auto inOnePass = [&]<typename T>(T) {
        const auto formula = [least = static_cast<T>(narrowedTo<HolderOf<T>>(type, op.Min))](T x) {
            return x > least ? x : least;
        };
        simd::mapAs<T, T>(op.OutputTensor, formula, op.InputTensor);
    };
    if (!op.ScaleBias && comparesPlainly(narrowedTo<double>(type, op.Min))) {
        return withLaneType(inOnePass, op.InputTensor);
    }
    withClippingType<Real>(op, [&]<typename T>(T) {
        mapUnary<T>(op.InputTensor, op.OutputTensor, op.ScaleBias,
                    [least = narrowedTo<T>(type, op.Min)](Block<T> x) { simd::atLeast(x, least); });
    });
}

void check(const ElementWiseClipGrad1& op) {
    requireScalarType("MinMaxDataType", op.MinMaxDataType, op.OutputGradientTensor);
}

void clipGradient(const ElementWiseClipGrad1& op) {
    const auto pass = [&]<typename T>(T) {
        const auto min = static_cast<T>(op.Min.as<HolderOf<T>>());
        const auto max = static_cast<T>(op.Max.as<HolderOf<T>>());
        const auto formula = [=](T x, T gradient) { return x <= min || x >= max ? 0 : gradient; };
        simd::mapAs<T, T, T>(op.OutputGradientTensor, formula, op.InputTensor, op.InputGradientTensor);
    };
    withLaneType(pass, op.InputTensor, op.InputGradientTensor);
}

void clipGradient(const ElementWiseClipGrad& op) {
    const DataType type = op.InputTensor.type;
    clipGradient(ElementWiseClipGrad1{op.InputTensor, op.InputGradientTensor, op.OutputGradientTensor, type,
                                      Scalar::of(type, op.Min), Scalar::of(type, op.Max)});
}

} // namespace

void addClipOperators(Registry& registry) {
    registry.add<ElementWiseClip>(tableRulesOnly, clip<double>, clip<float>);
    registry.add<ElementWiseClip1>(check, clip<double>, clip<float>);
    registry.add<ElementWiseThreshold>(tableRulesOnly, threshold<double>, threshold<float>);
    registry.add<ElementWiseClipGrad>(tableRulesOnly, clipGradient);
    registry.add<ElementWiseClipGrad1>(check, clipGradient);
}

} // namespace dmlref::ops
