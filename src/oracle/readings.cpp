#include "oracle/readings.h"

#include "ops/box.h"

namespace dmlref::oracle {
namespace {

using enum OperatorType;
using In = const Trial&;

bool always(In) {
    return true;
}

bool anyElement(const Tensor& tensor, FunctionRef<bool(double)> holds) {
    bool found = false;
    ops::forEachOffset(tensor, [&](Index offset) { found = found || holds(tensor.load<double>(offset)); });
    return found;
}

bool hasNan(In trial) {
    const std::vector<Tensor> inputs = trial.inputs();
    return std::any_of(inputs.begin(), inputs.end(),
                       [](const Tensor& input) { return anyElement(input, [](double x) { return std::isnan(x); }); });
}

bool isInteger(In trial) {
    return !isFloat(trial.inputs()[0].type);
}

/// Whether the inputs are integers so large that their sum or their product can leave the type.
bool mayOverflow(In trial) {
    const Tensor input = trial.inputs()[0];
    const double root = std::sqrt(static_cast<double>(highestOf(input.type)));
    return isInteger(trial) && anyElement(input, [&](double x) { return std::abs(x) > root; });
}

bool anyNonZero(In trial, std::string_view field) {
    const Dims values = trial.integers(field);
    return std::any_of(values.begin(), values.end(), [](Index value) { return value != 0; });
}

bool hasMask(In trial) {
    return trial.has("MaskTensor");
}

bool isNearest(In trial) {
    return trial.is("InterpolationMode", InterpolationMode::NearestNeighbor);
}

} // namespace

const char* OpenPoint::text() const {
    const std::span<const char* const> points = schemaOf(operators.front()).openPoints;
    const auto found = std::find_if(points.begin(), points.end(),
                                    [&](std::string_view point) { return point.find(words) != point.npos; });
    return found == points.end() ? nullptr : *found;
}

std::span<const OpenPoint> allReadings() {
    static const OpenPoint readings[] = {
        {{ElementWiseAdd, ElementWiseSubtract, ElementWiseMultiply, ElementWiseDifferenceSquare,
          ActivationParameterizedRelu, Reduce, CumulativeSummation, CumulativeProduct},
         "Integer overflow",
         mayOverflow},
        {{ElementWiseAbs, ElementWiseNegate}, "least integer", mayOverflow},
        {{ElementWiseClip, ElementWiseClip1},
         "Min > Max",
         [](In t) {
             return t.type() == ElementWiseClip ? t.number("Min") > t.number("Max") : t.scalar("Min") > t.scalar("Max");
         }},
        {{ElementWiseClipGrad}, "How FLOAT bounds", [](In t) { return t.inputs()[0].type != DataType::Float32; }},
        {{ElementWiseLogicalEquals, ElementWiseLogicalGreaterThan, ElementWiseLogicalLessThan,
          ElementWiseLogicalGreaterThanOrEqual, ElementWiseLogicalLessThanOrEqual},
         "silent on NaN",
         hasNan},
        {{ElementWiseClipGrad, ElementWiseClipGrad1}, "For a NaN x", hasNan},
        {{ActivationShrink}, "negative Threshold", [](In t) { return t.number("Threshold") < 0; }},
        {{Cast}, "no conversion rule", [](In t) { return !isInteger(t) && !isFloat(t.outputs()[0].type()); }},
        {{Convolution}, "OutputPadding is documented", [](In t) { return anyNonZero(t, "OutputPadding"); }},
        {{Convolution}, "mode table", [](In t) { return t.is("Mode", ConvolutionMode::Convolution); }},
        {{Rnn, Lstm, Gru}, "short sequence", [](In t) { return t.has("SequenceLengthsTensor"); }},
        {{Lstm}, "peephole", [](In t) { return t.has("PeepholeTensor"); }},
        {{Lstm}, "ClipThreshold", [](In t) { return t.flag("UseClipThreshold"); }},
        {{MultiheadAttention, MultiheadAttention1}, "masked scores", hasMask},
        {{MultiheadAttention, MultiheadAttention1},
         "What the offsets",
         [](In t) { return t.is("MaskType", MultiheadAttentionMaskType::KeyQuerySequenceLengthStartEnd); }},
        {{MultiheadAttention, MultiheadAttention1},
         "With past keys",
         [](In t) { return hasMask(t) && t.has("PastKeyTensor"); }},
        {{MultiheadAttention1},
         "TBD",
         [](In t) {
             return t.has("PastSequenceLengthsTensor") || t.integer("QueryHeadCount") != t.integer("KeyValueHeadCount");
         }},
        {{MeanVarianceNormalization},
         "CrossChannel = FALSE",
         [](In t) { return !t.flag("CrossChannel") && t.inputs()[0].size(0) > 1; }},
        {{MeanVarianceNormalization2}, "TBD", [](In t) { return !t.flag("UseMean"); }},
        {{LocalResponseNormalization, LocalResponseNormalizationGrad},
         "even window",
         [](In t) { return t.integer("LocalSize") % 2 == 0; }},
        {{LocalResponseNormalization, LocalResponseNormalizationGrad},
         "barely documented",
         [](In t) { return !t.flag("CrossChannel"); }},
        {{LpNormalization}, "where Epsilon goes", [](In t) { return t.number("Epsilon") != 0; }},
        {{BatchNormalizationTraining}, "which variance", always},
        {{BatchNormalizationTrainingGrad}, "centres with", always},
        {{LpPooling, LpPooling1},
         "no absolute value",
         [](In t) { return t.integer("P") % 2 == 1 && anyElement(t.inputs()[0], [](double x) { return x < 0; }); }},
        {{MaxPooling, MaxPooling1, MaxPooling2},
         "padding a value",
         [](In t) { return anyNonZero(t, "StartPadding") || anyNonZero(t, "EndPadding"); }},
        {{Resample1, Resample}, "how ties round", isNearest},
        {{ResampleGrad, ResampleGrad1},
         "conflict on the offsets",
         [](In t) { return t.desc()["InputPixelOffsets"].numbers != t.desc()["OutputPixelOffsets"].numbers; }},
        {{Resample3}, "stretches the filter", [](In t) { return t.flag("Antialiased") && !isNearest(t); }},
        {{Resample3}, "edges and normalisation", [](In t) { return t.flag("Antialiased") && !isNearest(t); }},
        {{RoiAlign1, RoiAlign, RoiAlignGrad},
         "round the sample count",
         [](In t) { return t.integer("MinimumSamplesPerOutput") != t.integer("MaximumSamplesPerOutput"); }},
        {{RoiAlign1, RoiAlign, RoiAlignGrad}, "where out of bounds begins", always},
        {{RoiAlign1, RoiAlignGrad},
         "no formula for AlignRegionsToCorners",
         [](In t) { return t.flag("AlignRegionsToCorners"); }},
        {{RoiAlignGrad}, "region gradient", [](In t) { return t.has("OutputROIGradientTensor"); }},
        {{Padding, Padding1}, "WRAP", [](In t) { return t.is("PaddingMode", PaddingMode::Wrap); }},
        {{NonzeroCoordinates}, "NaN", hasNan},
        {{RandomGenerator}, "order of the counter", always},
        {{QuantizedLinearConvolution}, "bias is added", [](In t) { return t.has("BiasTensor"); }},
        {{DynamicQuantizeLinear}, "widens the range", always},
        {{Quantize, Dequantize}, "implied zero point", [](In t) { return t.inputs().size() == 2; }},
    };
    return readings;
}

std::vector<std::string> readingsTouchedBy(const Trial& trial) {
    std::vector<std::string> texts;
    for (const OpenPoint& reading : allReadings()) {
        const bool applies = std::count(reading.operators.begin(), reading.operators.end(), trial.type()) != 0;
        if (applies && reading.text() != nullptr && reading.isTouched(trial)) {
            texts.emplace_back(reading.text());
        }
    }
    return texts;
}

} // namespace dmlref::oracle
