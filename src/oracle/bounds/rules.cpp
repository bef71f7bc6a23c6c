#include "oracle/bounds/rules.h"

#include "oracle/bounds/formulas.h"

namespace dmlref::oracle {
namespace {

const Rule moveRule{Work::Moves, "Exact."};
const Rule selectRule{Work::Selects, "Exact, except that FLOAT32 subnormals may count as 0."};

const Rule& ruleOf(OperatorType type) {
    using enum OperatorType;
    switch (type) {
    case ElementWiseLogicalEquals:
    case ElementWiseLogicalGreaterThan:
    case ElementWiseLogicalLessThan:
    case ElementWiseLogicalGreaterThanOrEqual:
    case ElementWiseLogicalLessThanOrEqual:
    case ElementWiseClipGrad:
    case ElementWiseClipGrad1:
    case ActivationReluGrad:
    case ActivationHardmax:
    case ActivationHardmax1:
    case Argmin:
    case Argmax:
    case MaxPooling:
    case MaxPooling1:
    case MaxPooling2:
    case TopK:
    case TopK1:
    case NonzeroCoordinates:
        return selectRule;
    case Cast:
        return castRule;
    case FillValueSequence:
        return sequenceRule;
    case ValueScale2d:
        return valueScaleRule;
    case AdamOptimizer:
        return adamRule;
    case Padding:
    case DiagonalMatrix:
        return floatFillRule;
    case Gemm:
    case Convolution:
        return productRule;
    case MultiheadAttention:
    case MultiheadAttention1:
        return attentionRule;
    case Rnn:
    case Lstm:
    case Gru:
        return recurrentRule;
    case Reduce:
        return reduceRule;
    case CumulativeSummation:
        return cumulativeSumRule;
    case CumulativeProduct:
        return cumulativeProductRule;
    case ActivationSoftmax:
    case ActivationSoftmax1:
        return softmaxRule;
    case ActivationLogSoftmax:
    case ActivationLogSoftmax1:
        return logSoftmaxRule;
    case BatchNormalization:
        return batchNormalizationRule;
    case MeanVarianceNormalization:
    case MeanVarianceNormalization1:
    case MeanVarianceNormalization2:
    case BatchNormalizationTraining:
        return meanVarianceRule;
    case BatchNormalizationGrad:
    case BatchNormalizationTrainingGrad:
        return normalizationGradientRule;
    case LpNormalization:
        return lpNormalizationRule;
    case LocalResponseNormalization:
        return localResponseRule;
    case LocalResponseNormalizationGrad:
        return localResponseGradientRule;
    case AveragePooling:
    case AveragePooling1:
        return averagePoolingRule;
    case LpPooling:
    case LpPooling1:
        return lpPoolingRule;
    case AveragePoolingGrad:
    case MaxPoolingGrad:
    case Fold:
        return overlapRule;
    case Upsample2d:
    case Resample:
    case Resample1:
    case Resample2:
    case Resample3:
    case ResampleGrad:
    case ResampleGrad1:
        return resamplingRule;
    case RoiPooling:
        return roiPoolingRule;
    case RoiAlign:
    case RoiAlign1:
        return roiAlignRule;
    case RoiAlignGrad:
        return roiAlignGradientRule;
    case ElementWiseQuantizeLinear:
    case Quantize:
        return quantizeRule;
    case ElementWiseDequantizeLinear:
    case Dequantize:
        return dequantizeRule;
    case ElementWiseQuantizedLinearAdd:
        return quantizedAddRule;
    case DynamicQuantizeLinear:
        return dynamicQuantizeRule;
    case QuantizedLinearMatrixMultiply:
    case QuantizedLinearConvolution:
    case MatrixMultiplyIntegerToFloat:
        return quantizedProductRule;
    case QuantizedLinearAveragePooling:
        return quantizedPoolingRule;
    default:
        return findFormula(type) != nullptr ? formulaRule : moveRule;
    }
}

} // namespace

const Rule& ruleFor(const OperatorDesc& desc) {
    const bool isCopy = desc.type() == OperatorType::ElementWiseIdentity && desc["ScaleBias"].numbers.empty();
    return isCopy ? moveRule : ruleOf(desc.type());
}

std::string describeBound(OperatorType type) {
    const Formula* formula = findFormula(type);
    if (formula == nullptr) {
        return ruleOf(type).description;
    }
    const bool scales = schemaOf(type).indexOf("ScaleBias") >= 0;
    return fmt::format("{}{}", formula->accuracy, scales ? " The roundings of ScaleBias carry through." : "");
}

} // namespace dmlref::oracle
