// What the operators that quantize or dequantize compute. A GPU may do all their arithmetic in floats.
#include "ops/quantized/definition.h"

#include "ops/linear/terms.h"
#include "ops/quantized/quantization.h"

namespace dmlref::ops {
namespace {

/// A quotient of narrow numbers may be narrowed. If it then overflows, it saturates all the same.
Estimate stepsOf(const Estimate& x, const Estimate& scale) {
    const Estimate steps = scaledDown(x, scale);
    if (scale.value == 0 || !std::isfinite(scale.value)) {
        return steps.unbounded();
    }
    const std::optional<NumberFormat>& stored = steps.arithmetic->intermediates;
    return stored ? steps.plus(conversionError(steps, *stored)) : steps;
}

/// Calls `body(position, x, scale, zeroPoint)` for the wanted elements. The views have the same sizes.
void forEachElement(const QuantizedViews& views, const Bounding& on,
                    FunctionRef<void(Index, const Estimate&, const Estimate&, const Estimate&)> body) {
    const Limits& output = on.limitsOf(views.output);
    const Dims& sizes = views.output.sizes;
    const Input x = on.input(views.input);
    const Input scale = on.input(views.scale.broadcastTo(sizes));
    const Input zeroPoint = on.input(views.zeroPoint.broadcastTo(sizes));
    parallelFor(output.count(), 64, [&](Index begin, Index end) {
        Dims at = coordinatesOf(begin, sizes);
        for (Index i = output.nextWanted(begin, end), next = begin; i < end; i = output.nextWanted(next, end)) {
            if (i != next) {
                at = coordinatesOf(i, sizes);
            }
            body(i, x[at], scale[at], zeroPoint[at]);
            advance(at, sizes);
            next = i + 1;
        }
    });
}

template <typename Desc>
void quantizeElements(const Desc& op, const Bounding& on) {
    Limits& output = on.limitsOf(op.OutputTensor);
    forEachElement(viewsOf(op), on, [&](Index i, const Estimate& x, const Estimate& scale, const Estimate& zeroPoint) {
        setQuantized(output, i, stepsOf(x, scale), zeroPoint);
    });
}

template <typename Desc>
void dequantizeElements(const Desc& op, const Bounding& on) {
    Limits& output = on.limitsOf(op.OutputTensor);
    forEachElement(viewsOf(op), on, [&](Index i, const Estimate& x, const Estimate& scale, const Estimate& zeroPoint) {
        const Estimate y = (x - zeroPoint) * scale;
        output.set(i, scale.value == 0 ? y.unbounded() : y);
    });
}

void quantizedAdd(const ElementWiseQuantizedLinearAdd& op, const Bounding& on) {
    Limits& output = on.limitsOf(op.OutputTensor);
    const auto parameter = [&](const std::optional<Tensor>& tensor) { return parameterAt(tensor, 0, on); };
    // Also as x * scale - zeroPoint * scale, in steps of the output.
    const Estimate aStep = scaledDown(parameter(op.AScaleTensor), parameter(op.OutputScaleTensor));
    const Estimate bStep = scaledDown(parameter(op.BScaleTensor), parameter(op.OutputScaleTensor));
    const Estimate aOffset = parameter(op.AZeroPointTensor) * aStep;
    const Estimate bOffset = parameter(op.BZeroPointTensor) * bStep;
    const Estimate zeroPoint = parameter(op.OutputZeroPointTensor);
    const Input a = on.input(op.ATensor);
    const Input b = on.input(op.BTensor);
    output.forEachWanted(128, [&](Index i, const Dims& at) {
        setQuantized(output, i, (a[at] * aStep - aOffset) + (b[at] * bStep - bOffset), zeroPoint);
    });
}

void dynamicQuantize(const DynamicQuantizeLinear& op, const Bounding& on) {
    Limits& output = on.limitsOf(op.OutputTensor);
    const Input x = on.input(op.InputTensor);
    Estimate lowest = on.given(0);
    Estimate highest = lowest;
    x.forEach([&](const Estimate& element) {
        lowest = min(lowest, element);
        highest = max(highest, element);
    });
    const Estimate step = (highest - lowest) / 255;
    const Estimate scale = std::isfinite(step.value) && step.value > 0 ? step : step.unbounded();
    on.limitsOf(op.OutputScaleTensor).set(0, scale);

    Limits& zeroPoints = on.limitsOf(op.OutputZeroPointTensor);
    setQuantized(zeroPoints, 0, -lowest / scale, static_cast<double>(lowestOf(output.type())));
    // Where the zero point is near a tie, the elements may go with either side.
    const Error ofTie = Error::upTo(zeroPoints.alternativesAt(0).empty() ? 0 : 1);
    const Estimate zeroPoint = Estimate(zeroPoints.exactAt(0)).plus(zeroPoints.errorAt(0) + ofTie);
    output.forEachWanted(64, [&](Index i, const Dims& at) { setQuantized(output, i, x[at] / scale, zeroPoint); });
}

/// The sum of the dequantized products, and `bias` in the same units. Each operand may be dequantized first, or a
/// scale applied to the sum.
Estimate dequantizedSum(SumWith sum, const Estimate& aScale, const Estimate& bScale, const Estimate& bias) {
    const Estimate scale = aScale * bScale;
    const double rescaled = (model::isPowerOfTwo(aScale.value) ? 0 : 1) + (model::isPowerOfTwo(bScale.value) ? 0 : 1);
    const Estimate total = sum({.scale = scale.value, .addend = bias, .rescaledOperands = rescaled});
    const double products = total.value - bias.value;
    return scale.isExact() ? total : total.plus(scale.error * (scale.value == 0 ? INFINITY : products / scale.value));
}

ZeroPoints zeroPointsOf(const std::optional<Tensor>& left, const std::optional<Tensor>& right) {
    const auto valueAt = [](const std::optional<Tensor>& parameter, Index position) {
        return parameter ? parameter->get<double>(coordinatesOf(position % parameter->count(), parameter->sizes)) : 0;
    };
    return {std::bind_front(valueAt, left), std::bind_front(valueAt, right)};
}

void productToFloat(const MatrixMultiplyIntegerToFloat& op, const Bounding& on) {
    Limits& output = on.limitsOf(op.OutputTensor);
    const Input bias = on.inputOrZero(op.BiasTensor, output.sizes());
    const auto finish = [&](Index i, Index row, Index column, SumWith sum) {
        output.set(i, dequantizedSum(sum, parameterAt(op.AScaleTensor, row, on),
                                     parameterAt(op.BScaleTensor, column, on), bias[coordinatesOf(i, output.sizes())]));
    };
    multiplyWanted(on.input(op.ATensor), on.input(op.BTensor), zeroPointsOf(op.AZeroPointTensor, op.BZeroPointTensor),
                   output, on, {finish});
}

void quantizedProduct(const QuantizedLinearMatrixMultiply& op, const Bounding& on) {
    Limits& output = on.limitsOf(op.OutputTensor);
    const auto finish = [&](Index i, Index row, Index column, SumWith sum) {
        const Estimate total =
            dequantizedSum(sum, parameterAt(op.AScaleTensor, row, on), parameterAt(op.BScaleTensor, column, on), 0);
        setQuantized(output, i, stepsOf(total, parameterAt(op.OutputScaleTensor, row, on)),
                     parameterAt(op.OutputZeroPointTensor, row, on));
    };
    multiplyWanted(on.input(op.ATensor), on.input(op.BTensor), zeroPointsOf(op.AZeroPointTensor, op.BZeroPointTensor),
                   output, on, {finish});
}

void quantizedConvolution(const QuantizedLinearConvolution& op, const Bounding& on) {
    Limits& output = on.limitsOf(op.OutputTensor);
    const Estimate inputScale = parameterAt(op.InputScaleTensor, 0, on);
    const auto finish = [&](Index i, Index channel, Index, SumWith sum) {
        const Estimate filterScale = parameterAt(op.FilterScaleTensor, channel, on);
        const Estimate bias = parameterAt(op.BiasTensor, channel, on) * inputScale * filterScale;
        const Estimate total = dequantizedSum(sum, filterScale, inputScale, bias);
        setQuantized(output, i, stepsOf(total, parameterAt(op.OutputScaleTensor, 0, on)),
                     parameterAt(op.OutputZeroPointTensor, 0, on));
    };
    convolveWanted(ConvolutionShape::of(op), {}, zeroPointsOf(op.FilterZeroPointTensor, op.InputZeroPointTensor),
                   output, on, {finish});
}

} // namespace

void setQuantized(Limits& output, Index i, const Estimate& steps, const Estimate& zeroPoint) {
    if (std::isnan(steps.value) || !steps.error.isBounded() || !zeroPoint.error.isBounded()) {
        return output.set(i, Error::unbounded());
    }
    const auto clamp = [&](double x) { return narrowedTo<double>(output.type(), x); };
    const bool isTie = steps.isExact() && std::abs(steps.value - std::trunc(steps.value)) == 0.5;
    // The zero point may be added before the rounding, as long as no exact tie changes sides for it.
    const double shifted = std::abs(steps.value) + zeroPoint.reach();
    const double doubt = std::isinf(steps.value) ? 0 : steps.limit() + steps.format().unit() * shifted;
    const double low = isTie ? std::nearbyint(steps.value) : std::ceil(steps.value - doubt - 0.5);
    const double high = isTie ? low : std::floor(steps.value + doubt + 0.5);
    const Alternative legal{clamp(low + zeroPoint.value - zeroPoint.limit()),
                            clamp(high + zeroPoint.value + zeroPoint.limit())};
    output.set(i, legal.low == legal.high ? Estimate(legal.low) : Estimate(output.exactAt(i)));
    output.allow(i, legal);
}

Estimate parameterAt(const std::optional<Tensor>& parameter, Index position, const Bounding& on) {
    return parameter ? on.input(*parameter)[coordinatesOf(position % parameter->count(), parameter->sizes)].shared()
                     : on.given(0);
}

void defineQuantized(Definitions& definitions) {
    constexpr const char* ofDequantizing = "The roundings of converting to float, a subtraction and a multiplication.";
    constexpr const char* ofProducts = "The dequantized products may be added as floats. An integer output is exact, "
                                       "except that either side is legal where that sum can reach a tie.";
    definitions.add<ElementWiseQuantizeLinear>(Work::Computes, nearTies, quantizeElements);
    definitions.add<Quantize>(Work::Computes, nearTies, quantizeElements);
    definitions.add<ElementWiseDequantizeLinear>(Work::Computes, ofDequantizing, dequantizeElements);
    definitions.add<Dequantize>(Work::Computes, ofDequantizing, dequantizeElements);
    definitions.add<ElementWiseQuantizedLinearAdd>(Work::Computes, nearTies, quantizedAdd);
    definitions.add<DynamicQuantizeLinear>(
        Work::Computes,
        "The scale has a subtraction's and a division's error. The integers are "
        "exact, except that either side is legal where float arithmetic can reach a tie.",
        dynamicQuantize);
    definitions.add<MatrixMultiplyIntegerToFloat>(Work::Sums, ofProducts, productToFloat).multipliesMatrices = true;
    definitions.add<QuantizedLinearMatrixMultiply>(Work::Sums, ofProducts, quantizedProduct).multipliesMatrices = true;
    definitions.add<QuantizedLinearConvolution>(Work::Sums, ofProducts, quantizedConvolution).multipliesMatrices = true;
}

} // namespace dmlref::ops
