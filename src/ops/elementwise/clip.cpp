// Clipping and its gradient. A FLOAT bound is first cast to the tensor's type.
#include "ops/elementwise/formulas.h"
#include "ops/rules.h"

namespace dmlref::ops {
namespace {

using simd::Block;

void check(const ElementWiseClip1& op) {
    requireScalarType("MinMaxDataType", op.MinMaxDataType, op.OutputTensor);
}

template <typename Real>
void clip(const ElementWiseClip1& op) {
    withScaledComputeType<Real>(op, [&]<typename T>(T) {
        mapUnary<T>(op.InputTensor, op.OutputTensor, op.ScaleBias, [&](Block<T> x) {
            simd::atMost(x, op.Max.as<T>());
            simd::atLeast(x, op.Min.as<T>());
        });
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
    withScaledComputeType<Real>(op, [&]<typename T>(T) {
        const T least = narrowedTo<T>(op.OutputTensor.type, op.Min);
        mapUnary<T>(op.InputTensor, op.OutputTensor, op.ScaleBias, [&](Block<T> x) { simd::atLeast(x, least); });
    });
}

void check(const ElementWiseClipGrad1& op) {
    requireScalarType("MinMaxDataType", op.MinMaxDataType, op.OutputGradientTensor);
}

void clipGradient(const ElementWiseClipGrad1& op) {
    withComputeType<float>(op.InputTensor.type, [&]<typename T>(T) {
        const T min = op.Min.as<T>();
        const T max = op.Max.as<T>();
        const auto formula = [&](T x, T gradient) { return x <= min || x >= max ? 0 : gradient; };
        simd::mapEach<T>(op.OutputGradientTensor, formula, op.InputTensor, op.InputGradientTensor);
    });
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
