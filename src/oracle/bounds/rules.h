// Which error bound an operator has. Each file of this folder holds the rules of one family.
#pragma once

#include "oracle/trial.h"

namespace dmlref::oracle {

enum class Work {
    /// Copies elements, or works on their bits.
    Moves,
    /// Compares or counts, so that the results are exact, but subnormal inputs may count as 0.
    Selects,
    Computes,
};

struct Rule {
    Work work;
    const char* description;
    /// Bounds the open elements. Those that it leaves alone must be exact.
    void (*bound)(Trial&) = nullptr;
    /// Runs first, and cheaply settles elements that `bound` would pass.
    void (*shortcut)(Trial&) = nullptr;
    /// Whether the TF32 profile changes the bound.
    bool multipliesMatrices = false;
};

const Rule& ruleFor(const OperatorDesc& desc);

extern const Rule formulaRule, castRule, sequenceRule, valueScaleRule, adamRule, floatFillRule;
extern const Rule productRule, attentionRule, recurrentRule;
extern const Rule reduceRule, cumulativeSumRule, cumulativeProductRule, softmaxRule, logSoftmaxRule;
extern const Rule batchNormalizationRule, meanVarianceRule, normalizationGradientRule, lpNormalizationRule;
extern const Rule localResponseRule, localResponseGradientRule;
extern const Rule averagePoolingRule, lpPoolingRule, overlapRule;
extern const Rule resamplingRule, roiPoolingRule, roiAlignRule, roiAlignGradientRule;
extern const Rule quantizeRule, dequantizeRule, quantizedAddRule, dynamicQuantizeRule, quantizedProductRule;
extern const Rule quantizedPoolingRule;

} // namespace dmlref::oracle
