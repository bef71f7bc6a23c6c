// The operators that keep values as they are, but for their type or a linear scale.
#include "ops/elementwise/formulas.h"
#include "ops/rules.h"
#include "simd/transfer.h"

#include <cmath>

namespace dmlref::ops {
namespace {

using simd::Block;

template <typename Real>
void identity(const ElementWiseIdentity& op) {
    if (!op.ScaleBias) {
        return simd::copy(op.InputTensor, op.OutputTensor);
    }
    withScaledComputeType<Real>(
        op, [&]<typename T>(T) { mapUnary<T>(op.InputTensor, op.OutputTensor, op.ScaleBias, [](Block<T>) {}); });
}

void cast(const Cast& op) {
    const DataType target = op.OutputTensor.type;
    if (!isFloat(target)) {
        withComputeType<double>(op.InputTensor.type, [&]<typename T>(T) {
            const auto isOutOfRange = [&](T x) {
                if constexpr (std::is_floating_point_v<T>) {
                    const double pastHighest = std::ldexp(1, bitsOf(target) - (isSignedInteger(target) ? 1 : 0));
                    return !(std::trunc(x) >= static_cast<double>(lowestOf(target)) && x < pastHighest);
                } else {
                    return std::cmp_less(x, lowestOf(target)) || std::cmp_greater(x, highestOf(target));
                }
            };
            markUndefinedWhere<T>(op.OutputTensor, isOutOfRange, op.InputTensor);
        });
    }
    simd::copy(op.InputTensor, op.OutputTensor);
}

void check(const ValueScale2d& op) {
    require(op.ChannelCount == 1 || op.ChannelCount == 3, "ChannelCount", op.ChannelCount, "it must be 1 or 3");
    requireOfSizes(op.InputTensor.size(1) == op.ChannelCount, op.InputTensor,
                   "size 1 must be ChannelCount, which is {}", op.ChannelCount);
}

template <typename Real>
void valueScale(const ValueScale2d& op) {
    const Tensor bias = Tensor::over(op.Bias.data(), DataType::Float32, {1, op.ChannelCount, 1, 1});
    const auto formula = [scale = op.Scale](Real x, Real b) { return x * scale + b; };
    simd::mapLanes<Real>(op.OutputTensor, formula, op.InputTensor, bias);
}

} // namespace

void addElementwiseOperators(Registry& registry) {
    registry.add<ElementWiseIdentity>(tableRulesOnly, identity<double>, identity<float>);
    registry.add<Cast>(tableRulesOnly, cast);
    registry.add<ValueScale2d>(check, valueScale<double>, valueScale<float>);
    addArithmeticOperators(registry);
    addBitwiseOperators(registry);
    addClipOperators(registry);
    addFunctionOperators(registry);
    addLogicalOperators(registry);
}

} // namespace dmlref::ops
