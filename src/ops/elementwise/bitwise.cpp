// Operators on the stored bits, whatever their type.
#include "ops/elementwise/formulas.h"

#include <bit>

namespace dmlref::ops {
namespace {

/// The formula gets unsigned integers that are as wide as the inputs' elements.
template <typename Formula, typename... Others>
void mapBits(const Tensor& output, const Tensor& first, const Others&... others) {
    const auto mapWith = [&]<typename Bits>(Bits) {
        simd::mapAs<Bits, Bits, simd::Always<Bits, Others>...>(output.asBits(), Formula{}, first.asBits(),
                                                               others.asBits()...);
    };
    withBitsType(mapWith, first);
}

template <typename Desc, typename Formula>
void addUnary(Registry& registry, Formula) {
    registry.add<Desc>(tableRulesOnly, [](const Desc& op) { mapBits<Formula>(op.OutputTensor, op.InputTensor); });
}

template <typename Desc, typename Formula>
void addBinary(Registry& registry, Formula) {
    registry.add<Desc>(tableRulesOnly,
                       [](const Desc& op) { mapBits<Formula>(op.OutputTensor, op.ATensor, op.BTensor); });
}

template <typename Desc, typename Formula>
void addShift(Registry& registry, Formula) {
    registry.add<Desc>(tableRulesOnly, [](const Desc& op) {
        const auto isTooFar = [&](std::uint64_t count) {
            return count >= static_cast<std::uint64_t>(bitsOf(op.ATensor.type));
        };
        markUndefinedWhere<std::uint64_t>(op.OutputTensor, isTooFar, op.BTensor);
        mapBits<Formula>(op.OutputTensor, op.ATensor, op.BTensor);
    });
}

} // namespace

void addBitwiseOperators(Registry& registry) {
    addBinary<ElementWiseBitAnd>(registry, [](auto a, auto b) { return a & b; });
    addBinary<ElementWiseBitOr>(registry, [](auto a, auto b) { return a | b; });
    addBinary<ElementWiseBitXor>(registry, [](auto a, auto b) { return a ^ b; });
    addShift<ElementWiseBitShiftLeft>(registry, [](auto a, auto b) { return b < 8 * sizeof(a) ? 1U * a << b : 0; });
    addShift<ElementWiseBitShiftRight>(registry, [](auto a, auto b) { return b < 8 * sizeof(a) ? a >> b : 0; });
    addUnary<ElementWiseBitNot>(registry, [](auto x) { return ~x; });
    addUnary<ElementWiseBitCount>(registry, [](auto x) { return std::popcount(x); });
}

} // namespace dmlref::ops
