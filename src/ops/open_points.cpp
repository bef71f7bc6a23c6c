#include "ops/open_points.h"

#include <algorithm>
#include <cmath>

namespace dmlref::ops {
namespace {

using enum OperatorType;
using In = const OperatorDesc&;

struct NamedPoint {
    std::string_view id;
    const char* text;
};

constexpr NamedPoint namedPoints[] = {
#include "ops/named_points.inc"
};

// ---- Which descs a point bears on

bool always(In) {
    return true;
}

template <typename Value>
bool is(const FieldValue& field, Value value) {
    return field.integers[0] == static_cast<Index>(value);
}

bool has(In desc, std::string_view tensor) {
    return !desc[tensor].tensors.empty();
}

bool anyNonZero(const FieldValue& field) {
    return std::any_of(field.integers.begin(), field.integers.end(), [](Index value) { return value != 0; });
}

const TensorDesc& firstInput(In desc) {
    return desc.fields[slotsOf(desc, FieldKind::Input)[0].field].tensors[0];
}

bool takesIntegers(In desc) {
    return !isFloat(firstInput(desc).type);
}

bool hasCrossedBounds(In desc) {
    const auto bound = [&](const FieldValue& field) {
        return field.numbers.empty()
                   ? Scalar{firstInput(desc).type, static_cast<std::uint64_t>(field.integers[0])}.as<double>()
                   : field.numbers[0];
    };
    return bound(desc["Min"]) > bound(desc["Max"]);
}

bool hasMask(In desc) {
    return has(desc, "MaskTensor");
}

bool isNearest(In desc) {
    return is(desc["InterpolationMode"], InterpolationMode::NearestNeighbor);
}

bool isAntialiased(In desc) {
    return !is(desc["Antialiased"], 0) && !isNearest(desc);
}

bool hasImpliedZeroPoint(In desc) {
    const DataType type = desc[desc.type() == Quantize ? "OutputTensor" : "InputTensor"].tensors[0].type;
    return desc["QuantizationTensors"].tensors.size() == 1 && !isSignedInteger(type);
}

// ---- The other readings

template <typename Value>
void set(FieldValue& field, Value value) {
    field.integers = {static_cast<Index>(value)};
}

void zero(FieldValue& field) {
    std::fill(field.integers.begin(), field.integers.end(), 0);
}

void replace(Variant& other, std::string_view input, double value) {
    other.change = [=](const Slot& slot, double x) { return slot.name == input ? value : x; };
}

void withoutLargeIntegers(Variant& other) {
    other.change = [](const Slot& slot, double x) {
        return std::abs(x) > std::sqrt(static_cast<double>(highestOf(slot.tensor->type))) ? 1 : x;
    };
}

void withoutLeastInteger(Variant& other) {
    other.change = [](const Slot& slot, double x) {
        return x == static_cast<double>(lowestOf(slot.tensor->type)) ? 0 : x;
    };
}

void widenBounds(Variant& other) {
    const float step = isFloat(firstInput(other.desc).type) ? 0x1p-7F : 0;
    for (const auto& [name, side] : {std::pair("Min", -1.0F), {"Max", 1.0F}}) {
        float& bound = other.desc[name].numbers[0];
        bound += side * (step == 0 ? 1 : step * std::abs(bound));
    }
}

/// A comparison with a NaN is false. This makes it true, wherever the other operand allows that.
void withTrueComparisonsForNan(Variant& other) {
    const OperatorType type = other.desc.type();
    const bool wantsLess = type == ElementWiseLogicalLessThan || type == ElementWiseLogicalLessThanOrEqual;
    other.change = [=](const Slot& slot, double x) {
        const bool goesDown = type != ElementWiseLogicalEquals && wantsLess == (slot.name == "ATensor");
        return !std::isnan(x) ? x : goesDown ? -INFINITY : INFINITY;
    };
}

void withNanAsInfinity(Variant& other) {
    other.change = [](const Slot& slot, double x) {
        return std::isnan(x) && slot.name == "InputTensor" ? INFINITY : x;
    };
}

/// A slightly larger scale moves coordinates down, and so across a tie.
void moveTies(Variant& other) {
    for (float& scale : other.desc["Scales"].numbers) {
        scale *= 1 + 0x1p-20F;
    }
}

void withoutAntialiasing(Variant& other) {
    zero(other.desc["Antialiased"]);
}

} // namespace

const char* Reading::text() const {
    const auto* found = std::find_if(std::begin(namedPoints), std::end(namedPoints),
                                     [&](const NamedPoint& point) { return point.id == id; });
    return found == std::end(namedPoints) ? nullptr : found->text;
}

std::span<const Reading> allReadings() {
    static const Reading readings[] = {
        {"integer-overflow",
         {ElementWiseAdd, ElementWiseSubtract, ElementWiseMultiply, ElementWiseDifferenceSquare,
          ActivationParameterizedRelu, Reduce, CumulativeSummation, CumulativeProduct},
         takesIntegers,
         withoutLargeIntegers},
        {"least-integer", {ElementWiseAbs, ElementWiseNegate}, takesIntegers, withoutLeastInteger},
        {"clip-crossed-bounds", {ElementWiseClip, ElementWiseClip1}, hasCrossedBounds},
        {"clip-gradient-bounds",
         {ElementWiseClipGrad},
         [](In desc) { return firstInput(desc).type != DataType::Float32; },
         widenBounds},
        {"comparing-nan",
         {ElementWiseLogicalEquals, ElementWiseLogicalGreaterThan, ElementWiseLogicalLessThan,
          ElementWiseLogicalGreaterThanOrEqual, ElementWiseLogicalLessThanOrEqual},
         always,
         withTrueComparisonsForNan},
        {"clip-gradient-nan", {ElementWiseClipGrad, ElementWiseClipGrad1}, always, withNanAsInfinity},
        {"shrink-negative-threshold",
         {ActivationShrink},
         [](In desc) { return desc["Threshold"].numbers[0] < 0; },
         [](Variant& other) { other.desc["Threshold"].numbers[0] *= -1; }},
        {"cast-to-integer",
         {Cast},
         [](In desc) { return !takesIntegers(desc) && !isFloat(desc["OutputTensor"].tensors[0].type); },
         [](Variant& other) { other.change = [](const Slot&, double x) { return std::nearbyint(x); }; }},
        {"convolution-output-padding",
         {Convolution},
         [](In desc) { return anyNonZero(desc["OutputPadding"]); },
         [](Variant& other) { zero(other.desc["OutputPadding"]); }},
        {"convolution-mode",
         {Convolution},
         [](In desc) { return is(desc["Mode"], ConvolutionMode::Convolution); },
         [](Variant& other) { set(other.desc["Mode"], ConvolutionMode::CrossCorrelation); }},
        {"short-sequences",
         {Rnn, Lstm, Gru},
         [](In desc) { return has(desc, "SequenceLengthsTensor"); },
         [](Variant& other) {
             replace(other, "SequenceLengthsTensor", static_cast<double>(firstInput(other.desc).sizes[1]));
         }},
        {"lstm-peepholes",
         {Lstm},
         [](In desc) { return has(desc, "PeepholeTensor"); },
         [](Variant& other) { replace(other, "PeepholeTensor", 0); }},
        {"lstm-clip",
         {Lstm},
         [](In desc) { return is(desc["UseClipThreshold"], 1); },
         [](Variant& other) { zero(other.desc["UseClipThreshold"]); }},
        {"attention-masked-scores",
         {MultiheadAttention, MultiheadAttention1},
         hasMask,
         [](Variant& other) { other.desc["MaskFilterValue"].numbers = {-INFINITY}; }},
        {"attention-mask-offsets",
         {MultiheadAttention, MultiheadAttention1},
         [](In desc) { return is(desc["MaskType"], MultiheadAttentionMaskType::KeyQuerySequenceLengthStartEnd); }},
        {"attention-mask-with-past",
         {MultiheadAttention, MultiheadAttention1},
         [](In desc) { return hasMask(desc) && has(desc, "PastKeyTensor"); },
         [](Variant& other) { other.desc["MaskFilterValue"].numbers = {0}; }},
        {"attention-cache-and-groups",
         {MultiheadAttention1},
         [](In desc) {
             return has(desc, "PastSequenceLengthsTensor") ||
                    desc["QueryHeadCount"].integers != desc["KeyValueHeadCount"].integers;
         }},
        {"normalization-across-batch",
         {MeanVarianceNormalization},
         [](In desc) { return is(desc["CrossChannel"], 0) && firstInput(desc).sizes[0] > 1; }},
        {"normalization-without-mean",
         {MeanVarianceNormalization2},
         [](In desc) { return is(desc["UseMean"], 0) && !is(desc["UseVariance"], 0); }},
        {"local-response-even-window",
         {LocalResponseNormalization, LocalResponseNormalizationGrad},
         [](In desc) { return desc["LocalSize"].integers[0] % 2 == 0; }},
        {"local-response-within-channel",
         {LocalResponseNormalization, LocalResponseNormalizationGrad},
         [](In desc) { return is(desc["CrossChannel"], 0); }},
        {"lp-normalization-epsilon",
         {LpNormalization},
         always,
         [](Variant& other) { other.desc["Epsilon"].numbers = {0}; }},
        {"training-variance", {BatchNormalizationTraining}, always, nullptr, "OutputVarianceTensor"},
        {"training-gradient-mean", {BatchNormalizationTrainingGrad}, always, nullptr, "OutputGradientTensor"},
        {"lp-pooling-signs",
         {LpPooling, LpPooling1},
         [](In desc) { return desc["P"].integers[0] % 2 == 1; },
         [](Variant& other) { other.change = [](const Slot&, double x) { return std::max(x, 0.0); }; }},
        {"max-pooling-padding",
         {MaxPooling, MaxPooling1, MaxPooling2},
         [](In desc) { return anyNonZero(desc["StartPadding"]) || anyNonZero(desc["EndPadding"]); },
         [](Variant& other) { other.change = [](const Slot&, double x) { return std::max(x, 0.0); }; }},
        {"resample-ties", {Resample1, Resample}, isNearest, moveTies},
        {"resample-gradient-offsets",
         {ResampleGrad, ResampleGrad1},
         always,
         [](Variant& other) { std::swap(other.desc["InputPixelOffsets"], other.desc["OutputPixelOffsets"]); }},
        {"antialiasing-filter", {Resample3}, isAntialiased, withoutAntialiasing},
        {"antialiasing-edges", {Resample3}, isAntialiased, withoutAntialiasing},
        {"roi-sample-count",
         {RoiAlign1, RoiAlign, RoiAlignGrad},
         always,
         [](Variant& other) { other.desc["MaximumSamplesPerOutput"] = other.desc["MinimumSamplesPerOutput"]; }},
        {"roi-out-of-bounds", {RoiAlign1, RoiAlign, RoiAlignGrad}, always},
        {"roi-align-corners", {RoiAlign1, RoiAlignGrad}, [](In desc) { return !is(desc["AlignRegionsToCorners"], 0); }},
        {"roi-region-gradient", {RoiAlignGrad}, always, nullptr, "OutputROIGradientTensor"},
        {"wrap-padding",
         {Padding, Padding1},
         [](In desc) { return is(desc["PaddingMode"], PaddingMode::Wrap); },
         [](Variant& other) { set(other.desc["PaddingMode"], PaddingMode::Constant); }},
        {"nonzero-nan",
         {NonzeroCoordinates},
         always,
         [](Variant& other) { other.change = [](const Slot&, double x) { return std::isnan(x) ? 0 : x; }; }},
        {"random-counter-order", {RandomGenerator}, always},
        {"quantized-convolution-bias",
         {QuantizedLinearConvolution},
         [](In desc) { return has(desc, "BiasTensor"); },
         [](Variant& other) { replace(other, "BiasTensor", 0); }},
        {"dynamic-quantize-range", {DynamicQuantizeLinear}, always},
        {"implied-zero-point", {Quantize, Dequantize}, hasImpliedZeroPoint},
    };
    return readings;
}

} // namespace dmlref::ops
