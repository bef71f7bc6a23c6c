// Operators whose tensors all have the same sizes. Their recipes only choose values.
#include "generate/recipes/recipes.h"

#include <algorithm>
#include <cmath>

namespace dmlref::generate {
namespace {

using enum OperatorType;

/// Any other operator of these families takes every special value.
Specials documentedSpecials(OperatorType type) {
    switch (type) {
    case ElementWiseClip:
    case ElementWiseClip1:
    case ElementWiseClipGrad:
    case ElementWiseClipGrad1:
    case ElementWiseThreshold:
    case ElementWiseMax:
    case ElementWiseMin:
    case ElementWiseSign:
    case ActivationRelu:
    case ActivationReluGrad:
    case ActivationHardSigmoid:
    case ActivationThresholdedRelu:
    case ActivationShrink:
    case ActivationCelu:
    // A file cannot say which bits a NaN has.
    case ElementWiseBitAnd:
    case ElementWiseBitOr:
    case ElementWiseBitXor:
    case ElementWiseBitNot:
    case ElementWiseBitCount:
        return allSpecialsButNan;
    case ActivationSoftsign:
    case ActivationGelu:
    case ActivationSwish:
    case ActivationHardSwish:
        return {.extremes = true};
    case ElementWisePow:
    case ElementWiseConstantPow:
    case ElementWiseModulusTruncate:
    case ElementWiseModulusFloor:
    case ElementWiseAtanYx:
        return {};
    default:
        return allSpecials;
    }
}

/// What every input holds, unless the recipe knows better.
Values operandValues(OperatorType operatorType, DataType type) {
    switch (operatorType) {
    case ElementWiseAcos:
    case ElementWiseAsin:
    case ElementWiseAtanh:
        return subject(-1, 1);
    case ElementWiseAcosh:
        return subject(1, 20);
    case ElementWiseLog:
    case ElementWiseSqrt:
        return subject(0.01, 20);
    case ElementWiseAdd:
    case ElementWiseSubtract:
    case ElementWiseMean:
    case ElementWiseAbs:
    case ElementWiseNegate:
        return summands(type, 2);
    case ElementWiseMultiply:
    case ActivationParameterizedRelu:
        return factors(type, 2);
    case ElementWiseDifferenceSquare:
        return {.integerBits = magnitudeBits(type) / 2 - 1};
    case ElementWiseLogicalAnd:
    case ElementWiseLogicalOr:
    case ElementWiseLogicalXor:
    case ElementWiseLogicalNot:
        return within(0, 2);
    case ActivationShrink:
        return {.integerBits = 23};
    case ElementWiseLogicalEquals:
    case ElementWiseLogicalGreaterThan:
    case ElementWiseLogicalGreaterThanOrEqual:
    case ElementWiseLogicalLessThan:
    case ElementWiseLogicalLessThanOrEqual:
        return {.sprinkled = {1}};
    case ElementWiseIsNan:
        return {.sprinkled = {NAN}};
    case ElementWiseIsInfinity:
        return {.sprinkled = {INFINITY, -INFINITY}};
    default:
        return subject(-8, 8);
    }
}

/// Only values that the output can hold.
Values castValues(Draft& draft) {
    const DataType from = draft.typeOf("InputTensor");
    if (draft.plan != nullptr && isFloat(from) && draft.scope.types == 0) {
        draft.setType("OutputTensor", from == DataType::Float32 ? DataType::Float16 : DataType::Float32);
    }
    const DataType to = draft.typeOf("OutputTensor");
    if (isFloat(to)) {
        return {};
    }
    const double sign = isSignedInteger(to) ? -1 : 0;
    if (!isFloat(from)) {
        return {.low = sign, .integerBits = magnitudeBits(to)};
    }
    const double most = draft.random.oneIn(2) ? 100 : static_cast<double>(highestOf(to)) * 0.99;
    const double high = isNarrowFloat(from) ? std::min(most, 60000.0) : most;
    return within(sign * high, high);
}

void power(Draft& draft) {
    const DataType base = draft.typeOf("InputTensor");
    const DataType exponent = draft.typeOf("ExponentTensor");
    if (isFloat(base)) {
        Values bases = isFloat(exponent) ? subject(0.1, 4) : subject(-4, 4);
        bases.avoidsZero = true;
        draft.values("InputTensor", bases);
        draft.values("ExponentTensor", within(-3, 3));
        return;
    }
    std::vector<double> exponents(Dims(draft["InputTensor"].tensors[0].sizes).product());
    for (double& value : exponents) {
        value = static_cast<double>(draft.random.below(4));
    }
    draft.values("InputTensor", factors(base, 3));
    draft.values("ExponentTensor", listed(std::move(exponents)));
}

/// Min and Max, of whichever kind the operator has.
void bounds(Draft& draft, DataType type) {
    if (draft.hasField("MinMaxDataType")) {
        Scalar low = drawScalar(type, {}, draft.random);
        Scalar high = drawScalar(type, {}, draft.random);
        withComputeType<double>(type, [&]<typename T>(T) {
            if (low.as<T>() > high.as<T>()) {
                std::swap(low, high);
            }
        });
        draft.setScalar("Min", low);
        draft.setScalar("Max", high);
        return;
    }
    const double one = exactNumber(draft, type);
    const double other = exactNumber(draft, type);
    draft.setNumber("Min", std::min(one, other));
    if (draft.hasField("Max")) {
        draft.setNumber("Max", std::max(one, other));
    }
}

/// Among many elements, some would lie so near a pole or the end of the domain that any result is legal.
void keepWithinDomain(Draft& draft) {
    if (draft.is(ElementWiseTan)) {
        draft.values("InputTensor", subject(-1.4, 1.4));
    } else if (draft.is(ElementWiseAtanh)) {
        draft.values("InputTensor", subject(-0.98, 0.98));
    }
    if (draft.hasField("ScaleBias")) {
        draft["ScaleBias"].numbers = {0.5F, draft.is(ElementWiseAcosh) ? 0.75F : 0.25F};
    }
}

void valueScale(Draft& draft) {
    const Index channels = draft.random.pick({1, 3});
    const Dims others = draft.shape(3, draft.budget / channels);
    draft.tensor("InputTensor", {others[0], channels, others[1], others[2]});
    for (Index channel = 0; channel < channels; ++channel) {
        draft["Bias"].numbers.push_back(static_cast<float>(draft.random.uniform(-2, 2)));
    }
}

} // namespace

void elementwiseRecipe(Draft& draft) {
    const OperatorType operatorType = draft.schema().type;
    draft.specials = documentedSpecials(operatorType);
    if (draft.is(ValueScale2d)) {
        return valueScale(draft);
    }
    const char* first = draft.schema().fields[0].name;
    const DataType type = draft.typeOf(first);
    draft.anySizes(first);
    for (const FieldSchema& field : draft.schema().fields) {
        if (field.kind == FieldKind::Input) {
            draft.values(field.name, operandValues(operatorType, type));
        }
    }
    if (draft.hasField("ScaleBias") && (!isFloat(type) || type == DataType::Float64)) {
        draft.setPresent("ScaleBias", false);
    }
    // Rounding a huge argument leaves nothing of a periodic function, so a sound backend would be inconclusive.
    const bool isPeriodic = draft.is(ElementWiseSin) || draft.is(ElementWiseCos) || draft.is(ElementWiseTan);
    if (isPeriodic && draft.has("ScaleBias")) {
        draft.specials.extremes = false;
    }
    if (draft.plan != nullptr) {
        keepWithinDomain(draft);
    }
    if (draft.hasField("Min")) {
        bounds(draft, type);
    }
    switch (operatorType) {
    case Cast:
        return draft.values("InputTensor", castValues(draft));
    case ElementWisePow:
        return power(draft);
    case ElementWiseConstantPow:
        if (!isFloat(type)) {
            draft.values("InputTensor", factors(type, 3));
            return draft.setNumber("Exponent", draft.random.pick({2.0, 3.0}));
        }
        draft.values("InputTensor",
                     {.low = draft.plan == nullptr && draft.random.oneIn(2) ? -4 : 0.1, .avoidsZero = true});
        return draft.setNumber("Exponent", draft.random.pick({2.0, 3.0, -1.0, 0.5, -0.5, 1.7}));
    case ElementWiseIf:
        return draft.values("ConditionTensor", within(0, 2));
    case ElementWiseDivide:
    case ElementWiseModulusTruncate:
    case ElementWiseModulusFloor:
    case ElementWiseAtanYx:
        return draft.values("BTensor", {.integerBits = magnitudeBits(type) * 2 / 3, .avoidsZero = true});
    case ElementWiseBitShiftLeft:
    case ElementWiseBitShiftRight:
        return draft.values("BTensor", within(0, static_cast<double>(bitsOf(type) - 1)));
    case ElementWiseSubtract:
        // Only 32-bit and 64-bit integers are known to wrap.
        if (type == DataType::Uint8 || type == DataType::Uint16) {
            const auto highest = static_cast<double>(highestOf(type));
            draft.values("ATensor", within(highest / 2, highest));
        }
        return;
    case ActivationShrink:
        if (!isFloat(type)) {
            const Index threshold = draft.random.between(1, 40);
            draft.setNumber("Threshold", static_cast<double>(threshold));
            draft.setNumber("Bias", static_cast<double>(draft.random.between(1, threshold)));
        }
        return;
    default:
        return;
    }
}

void optimizerRecipe(Draft& draft) {
    draft.anySizes("InputParametersTensor");
    draft.values("InputFirstMomentTensor", weights(2));
    draft.values("InputSecondMomentTensor", within(0.01, 4));
    draft.values("GradientTensor", weights(2));
    draft.tensor("TrainingStepTensor", {1}, within(1, draft.random.pick({3.0, 2000.0})));
    draft.setNumber("LearningRate", draft.random.pick({0.001, 0.1}));
    draft.setNumber("Beta1", draft.random.pick({0.9, 0.5}));
    draft.setNumber("Beta2", draft.random.pick({0.999, 0.9}));
}

} // namespace dmlref::generate
