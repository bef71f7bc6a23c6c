// Operators on the stored bits, whatever their type.
#include "ops/elementwise/formulas.h"

#include <bit>

namespace dmlref::ops {
namespace {

using Bits = std::uint64_t;

template <typename Desc, typename Formula>
void binary(const Desc& op) {
    mapBinary<Bits>(op.ATensor.asBits(), op.BTensor.asBits(), op.OutputTensor.asBits(), OnValues<Bits, Formula>{});
}

template <typename Desc, typename Formula>
void addBinary(Registry& registry, Formula) {
    registry.add<Desc>(tableRulesOnly, binary<Desc, Formula>);
}

template <typename Desc, typename Formula>
void shift(const Desc& op) {
    const auto isTooFar = [&](Bits count) { return count >= static_cast<Bits>(bitsOf(op.ATensor.type)); };
    markUndefinedWhere<Bits>(op.OutputTensor, isTooFar, op.BTensor);
    binary<Desc, Formula>(op);
}

template <typename Desc, typename Formula>
void addShift(Registry& registry, Formula) {
    registry.add<Desc>(tableRulesOnly, shift<Desc, Formula>);
}

void bitNot(const ElementWiseBitNot& op) {
    const auto formula = [](Bits x) { return ~x; };
    simd::mapEach<Bits>(op.OutputTensor.asBits(), formula, op.InputTensor.asBits());
}

void bitCount(const ElementWiseBitCount& op) {
    const auto formula = [](Bits x) { return std::popcount(x); };
    simd::mapEach<Bits>(op.OutputTensor, formula, op.InputTensor.asBits());
}

} // namespace

void addBitwiseOperators(Registry& registry) {
    addBinary<ElementWiseBitAnd>(registry, [](Bits a, Bits b) { return a & b; });
    addBinary<ElementWiseBitOr>(registry, [](Bits a, Bits b) { return a | b; });
    addBinary<ElementWiseBitXor>(registry, [](Bits a, Bits b) { return a ^ b; });
    addShift<ElementWiseBitShiftLeft>(registry, [](Bits a, Bits b) { return b < 64 ? a << b : 0; });
    addShift<ElementWiseBitShiftRight>(registry, [](Bits a, Bits b) { return b < 64 ? a >> b : 0; });
    registry.add<ElementWiseBitNot>(tableRulesOnly, bitNot);
    registry.add<ElementWiseBitCount>(tableRulesOnly, bitCount);
}

} // namespace dmlref::ops
