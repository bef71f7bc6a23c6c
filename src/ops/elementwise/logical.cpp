// Comparisons, tests and selection. Float holds every FLOAT32 or narrower value, so it compares them exactly.
#include "ops/elementwise/formulas.h"

#include <cmath>
#include <functional>

namespace dmlref::ops {
namespace {

template <typename Desc, typename Predicate>
void binary(const Desc& op) {
    withComputeType<float>(op.ATensor.type, [&]<typename T>(T) {
        mapBinary<T>(op.ATensor, op.BTensor, op.OutputTensor, OnValues<T, Predicate>{});
    });
}

template <typename Desc, typename Predicate>
void addPredicate(Registry& registry, Predicate) {
    registry.add<Desc>(tableRulesOnly, binary<Desc, Predicate>);
}

void logicalNot(const ElementWiseLogicalNot& op) {
    simd::mapEach<std::uint64_t>(op.OutputTensor, std::logical_not<>(), op.InputTensor);
}

void isNan(const ElementWiseIsNan& op) {
    const auto formula = [](float x) { return std::isnan(x); };
    simd::mapEach<float>(op.OutputTensor, formula, op.InputTensor);
}

void isInfinity(const ElementWiseIsInfinity& op) {
    const auto formula = [&](float x) {
        return std::isinf(x) && op.InfinityMode != (x > 0 ? IsInfinityMode::Negative : IsInfinityMode::Positive);
    };
    simd::mapEach<float>(op.OutputTensor, formula, op.InputTensor);
}

void select(const ElementWiseIf& op) {
    const auto formula = [](auto condition, auto a, auto b) { return condition != 0 ? a : b; };
    if (op.OutputTensor.storage == op.ATensor.storage) {
        simd::mapEach<std::uint64_t>(op.OutputTensor.asBits(), formula, op.ConditionTensor, op.ATensor.asBits(),
                                     op.BTensor.asBits());
    } else {
        simd::mapEach<double>(op.OutputTensor, formula, op.ConditionTensor, op.ATensor, op.BTensor);
    }
}

} // namespace

void addLogicalOperators(Registry& registry) {
    addPredicate<ElementWiseLogicalEquals>(registry, [](auto a, auto b) { return a == b; });
    addPredicate<ElementWiseLogicalGreaterThan>(registry, [](auto a, auto b) { return a > b; });
    addPredicate<ElementWiseLogicalGreaterThanOrEqual>(registry, [](auto a, auto b) { return a >= b; });
    addPredicate<ElementWiseLogicalLessThan>(registry, [](auto a, auto b) { return a < b; });
    addPredicate<ElementWiseLogicalLessThanOrEqual>(registry, [](auto a, auto b) { return a <= b; });
    addPredicate<ElementWiseLogicalAnd>(registry, [](auto a, auto b) { return a != 0 && b != 0; });
    addPredicate<ElementWiseLogicalOr>(registry, [](auto a, auto b) { return a != 0 || b != 0; });
    addPredicate<ElementWiseLogicalXor>(registry, [](auto a, auto b) { return (a != 0) != (b != 0); });
    registry.add<ElementWiseLogicalNot>(tableRulesOnly, logicalNot);
    registry.add<ElementWiseIsNan>(tableRulesOnly, isNan);
    registry.add<ElementWiseIsInfinity>(tableRulesOnly, isInfinity);
    registry.add<ElementWiseIf>(tableRulesOnly, select);
}

} // namespace dmlref::ops
