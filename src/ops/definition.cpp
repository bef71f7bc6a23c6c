#include "ops/definition.h"

namespace dmlref::ops {

Definitions::Definitions() : definitions_(allOperators().size() + 1) {
    using enum OperatorType;
    addSelections({ElementWiseLogicalEquals, ElementWiseLogicalGreaterThan, ElementWiseLogicalLessThan,
                   ElementWiseLogicalGreaterThanOrEqual, ElementWiseLogicalLessThanOrEqual, ElementWiseClipGrad,
                   ElementWiseClipGrad1, ActivationHardmax, ActivationHardmax1, Argmin, Argmax, TopK, TopK1,
                   NonzeroCoordinates});
    for (const OperatorType type :
         {ElementWiseBitAnd, ElementWiseBitOr, ElementWiseBitXor, ElementWiseBitNot, ElementWiseBitCount}) {
        at(type).readsBits = true;
    }
    for (const auto define : {defineAttention, defineConversions, defineFills, defineFormulas, defineLinear,
                              defineLocalResponse, defineNormalizations, defineOptimizer, definePooling,
                              defineQuantized, defineRecurrent, defineReductions, defineResampling, defineRoi}) {
        define(*this);
    }
    for (const OperatorType type : {ElementWiseMultiply,
                                    ElementWiseDivide,
                                    ElementWiseRecip,
                                    ElementWiseSqrt,
                                    ElementWiseConstantPow,
                                    ElementWiseExp,
                                    ElementWiseSin,
                                    ElementWiseCos,
                                    ElementWiseTanh,
                                    ActivationTanh,
                                    ActivationSigmoid,
                                    ActivationGelu,
                                    ActivationSwish,
                                    ActivationSoftmax,
                                    ActivationSoftmax1,
                                    ElementWiseDequantizeLinear,
                                    Dequantize,
                                    Gemm,
                                    Convolution,
                                    MultiheadAttention,
                                    MultiheadAttention1}) {
        at(type).scatters = true;
    }
}

void Definitions::addSelections(std::initializer_list<OperatorType> types) {
    for (const OperatorType type : types) {
        at(type) = {Work::Selects, "Exact, except that FLOAT32 subnormals may count as 0."};
    }
}

const Definition& Definitions::of(OperatorType type) {
    // Never destroyed: a caller's own static destructors may still judge.
    static const auto* const all = new Definitions();
    return all->definitions_[static_cast<std::size_t>(type)];
}

Work workOf(const OperatorDesc& desc) {
    if (desc.schema->indexOf("ScaleBias") >= 0 && !desc["ScaleBias"].numbers.empty()) {
        return Work::Computes;
    }
    return desc.type() == OperatorType::ElementWiseIdentity ? Work::Moves : Definitions::of(desc.type()).work;
}

bool hasFloors(const OperatorDesc& desc) {
    return Definitions::of(desc.type()).hasFloors && desc["FusedActivation"].activations.empty();
}

bool scattersRoundings(const OperatorDesc& desc) {
    const auto has = [&](const char* field) {
        return desc.schema->indexOf(field) >= 0 && !(desc[field].tensors.empty() && desc[field].numbers.empty());
    };
    return Definitions::of(desc.type()).scatters && !has("ScaleBias") && !has("CTensor") && !has("BiasTensor");
}

} // namespace dmlref::ops
