// Comparisons, tests and selection.
#include "ops/elementwise/formulas.h"

#include <cmath>
#include <functional>

namespace dmlref::ops {
namespace {

using Flag = std::uint8_t;

template <typename Desc, typename Predicate>
void addPredicate(Registry& registry, Predicate) {
    registry.add<Desc>(tableRulesOnly, [](const Desc& op) {
        const auto compare = [&]<typename T>(T) {
            simd::mapAs<Flag, T, T>(op.OutputTensor, Predicate{}, op.ATensor, op.BTensor);
        };
        withLaneType(compare, op.ATensor, op.BTensor);
    });
}

/// For a predicate of UINT8 or UINT32 tensors.
template <typename Predicate, typename... Inputs>
void connect(const Tensor& output, const Inputs&... inputs) {
    if (((inputs.storage == DataType::Uint8) && ...)) {
        simd::mapAs<Flag, simd::Always<Flag, Inputs>...>(output, Predicate{}, inputs...);
    } else {
        simd::mapAs<std::uint32_t, simd::Always<std::uint32_t, Inputs>...>(output, Predicate{}, inputs...);
    }
}

template <typename Desc, typename Predicate>
void addConnective(Registry& registry, Predicate) {
    registry.add<Desc>(tableRulesOnly,
                       [](const Desc& op) { connect<Predicate>(op.OutputTensor, op.ATensor, op.BTensor); });
}

void logicalNot(const ElementWiseLogicalNot& op) {
    connect<std::logical_not<>>(op.OutputTensor, op.InputTensor);
}

void isNan(const ElementWiseIsNan& op) {
    const auto formula = [](float x) { return std::isnan(x); };
    simd::mapAs<Flag, float>(op.OutputTensor, formula, op.InputTensor);
}

void isInfinity(const ElementWiseIsInfinity& op) {
    const float either = op.InfinityMode == IsInfinityMode::Negative ? -INFINITY : INFINITY;
    const float other = op.InfinityMode == IsInfinityMode::Positive ? INFINITY : -INFINITY;
    const auto formula = [=](float x) { return x == either || x == other; };
    simd::mapAs<Flag, float>(op.OutputTensor, formula, op.InputTensor);
}

template <typename T>
void selectAs(const Tensor& condition, const Tensor& a, const Tensor& b, const Tensor& output) {
    const auto formula = [](std::uint32_t holds, T x, T y) { return holds != 0 ? x : y; };
    simd::mapAs<T, std::uint32_t, T, T>(output, formula, condition, a, b);
}

void select(const ElementWiseIf& op) {
    const DataType storage = op.OutputTensor.storage;
    if (storage != op.ATensor.storage || storage != op.BTensor.storage) {
        return selectAs<double>(op.ConditionTensor, op.ATensor, op.BTensor, op.OutputTensor);
    }
    (bitsOf(storage) == 64 ? selectAs<std::uint64_t> : selectAs<std::uint32_t>)(op.ConditionTensor, op.ATensor.asBits(),
                                                                                op.BTensor.asBits(),
                                                                                op.OutputTensor.asBits());
}

} // namespace

void addLogicalOperators(Registry& registry) {
    addPredicate<ElementWiseLogicalEquals>(registry, [](auto a, auto b) { return a == b; });
    addPredicate<ElementWiseLogicalGreaterThan>(registry, [](auto a, auto b) { return a > b; });
    addPredicate<ElementWiseLogicalGreaterThanOrEqual>(registry, [](auto a, auto b) { return a >= b; });
    addPredicate<ElementWiseLogicalLessThan>(registry, [](auto a, auto b) { return a < b; });
    addPredicate<ElementWiseLogicalLessThanOrEqual>(registry, [](auto a, auto b) { return a <= b; });
    addConnective<ElementWiseLogicalAnd>(registry, [](auto a, auto b) { return (a != 0) & (b != 0); });
    addConnective<ElementWiseLogicalOr>(registry, [](auto a, auto b) { return (a | b) != 0; });
    addConnective<ElementWiseLogicalXor>(registry, [](auto a, auto b) { return (a != 0) != (b != 0); });
    registry.add<ElementWiseLogicalNot>(tableRulesOnly, logicalNot);
    registry.add<ElementWiseIsNan>(tableRulesOnly, isNan);
    registry.add<ElementWiseIsInfinity>(tableRulesOnly, isInfinity);
    registry.add<ElementWiseIf>(tableRulesOnly, select);
}

} // namespace dmlref::ops
