// What the element-wise operators share.
#pragma once

#include "ops/exact_type.h"
#include "ops/registry.h"
#include "simd/map.h"
#include "simd/runs.h"

namespace dmlref::ops {

/// Output = formula(Input * Scale + Bias)
template <ComputeType T>
void mapUnary(const Tensor& input, const Tensor& output, const std::optional<ScaleBias>& scaleBias,
              FunctionRef<void(simd::Block<T>)> formula) {
    const auto scaled = [&](simd::Block<T> x) {
        if constexpr (std::is_floating_point_v<T>) {
            if (scaleBias) {
                simd::affine(x, scaleBias->scale, scaleBias->bias);
            }
        }
        formula(x);
    };
    simd::map<T>(output, scaled, input);
}

/// Output = formula(A, B)
template <ComputeType T>
void mapBinary(const Tensor& a, const Tensor& b, const Tensor& output,
               FunctionRef<void(simd::Block<T>, simd::Block<T>)> formula) {
    simd::map<T>(output, formula, a, b);
}

template <typename Desc>
std::optional<ScaleBias> scaleBiasOf(const Desc& op) {
    if constexpr (requires { op.ScaleBias; }) {
        return op.ScaleBias;
    } else {
        return std::nullopt;
    }
}

/// Like withComputeType, but integers that are scaled first are computed in double.
template <typename Real, typename Desc, typename Body>
void withScaledComputeType(const Desc& op, const Body& body) {
    if (scaleBiasOf(op) && !isFloat(op.InputTensor.type)) {
        body(double{});
    } else {
        withComputeType<Real>(op.InputTensor.type, body);
    }
}

/// For the oracle: marks the outputs where `isUndefined` holds of the inputs.
template <ComputeType T, typename Predicate, typename... Inputs>
void markUndefinedWhere(const Tensor& output, const Predicate& isUndefined, const Inputs&... inputs) {
    if (output.undefined != nullptr) {
        Tensor marks = output;
        marks.storage = DataType::Uint8;
        marks.data = reinterpret_cast<std::byte*>(output.undefined);
        simd::mapEach<T>(marks, isUndefined, inputs...);
    }
}

void addArithmeticOperators(Registry& registry);
void addBitwiseOperators(Registry& registry);
void addClipOperators(Registry& registry);
void addFunctionOperators(Registry& registry);
void addLogicalOperators(Registry& registry);

} // namespace dmlref::ops
