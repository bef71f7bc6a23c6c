// Operators that quantize, dequantize or both. A backend may do all their arithmetic in floats.
#include "oracle/bounds/quantization.h"

#include "ops/box.h"
#include "oracle/bounds/rules.h"
#include "oracle/bounds/terms.h"
#include "oracle/model/sum.h"

namespace dmlref::oracle {
namespace {

/// The integers that an output can round to.
struct Steps {
    double low;
    double high;

    Steps(const Estimate& steps, const Estimate& zeroPoint, DataType type) {
        // The zero point may be added before the rounding.
        const double shifted = std::abs(steps.value) + zeroPoint.reach();
        const double doubt = std::isinf(steps.value) ? 0 : steps.limit() + steps.format->unit() * shifted;
        const auto clamp = [type](double x) { return narrowedTo<double>(type, x); };
        low = clamp(std::ceil(steps.value - doubt - 0.5) + zeroPoint.value - zeroPoint.limit());
        high = clamp(std::floor(steps.value + doubt + 0.5) + zeroPoint.value + zeroPoint.limit());
    }
};

/// A quotient of float16 numbers may be narrowed. If it then overflows, it saturates all the same.
Estimate stepsOf(const Estimate& x, const Estimate& scale, const Arithmetic& arithmetic) {
    const Estimate steps = x / scale;
    if (scale.value == 0 || !std::isfinite(scale.value)) {
        return steps.unbounded();
    }
    return arithmetic.narrows() ? steps.plus(conversionError(steps, float16)) : steps;
}

/// The scale and the zero point of the element-wise operators and of those with blocks.
class Parameters {
public:
    Parameters(const Trial& trial, DataType quantizedType) : sizes_(trial.outputs()[0].sizes()) {
        const std::vector<Tensor> inputs = trial.inputs();
        scale_ = inputs[1];
        if (inputs.size() > 2) {
            zeroPoint_ = inputs[2];
        } else if (trial.has("QuantizationTensors") && !isSignedInteger(quantizedType)) {
            impliedZeroPoint_ = static_cast<double>(highestOf(quantizedType) + 1) / 2;
        }
    }

    double scale(const Dims& at) const { return scale_.get<double>(blockOf(at)); }
    double zeroPoint(const Dims& at) const {
        return zeroPoint_ ? zeroPoint_->get<double>(blockOf(at)) : impliedZeroPoint_;
    }

private:
    Dims blockOf(Dims at) const {
        for (Index axis = 0; axis < at.size(); ++axis) {
            at[axis] /= sizes_[axis] / scale_.size(axis);
        }
        return at;
    }

    Dims sizes_;
    Tensor scale_;
    std::optional<Tensor> zeroPoint_;
    double impliedZeroPoint_ = 0;
};

void boundQuantize(Trial& trial) {
    OutputCheck& output = trial.output();
    const Tensor input = trial.input("InputTensor");
    const Parameters parameters(trial, output.type());
    output.forEachOpen(64, [&](Index i, const Dims& at) {
        const Estimate steps = stepsOf(trial.given(input, at), parameters.scale(at), trial.arithmetic());
        boundQuantized(output, i, steps, parameters.zeroPoint(at));
    });
}

void boundDequantize(Trial& trial) {
    const Tensor input = trial.input("InputTensor");
    const Parameters parameters(trial, input.type);
    trial.output().forEachOpen(64, [&](Index i, const Dims& at) {
        const Estimate y = (trial.given(input, at) - parameters.zeroPoint(at)) * parameters.scale(at);
        trial.output().bound(i, parameters.scale(at) == 0 ? y.unbounded() : y);
    });
}

/// An element of a scale, zero point or bias that has one element, or one for each position of some axis; 0 if absent.
Estimate parameterOf(const Trial& trial, std::string_view field, Index position = 0) {
    if (!trial.has(field)) {
        return trial.given(0);
    }
    const Tensor tensor = trial.input(field);
    return trial.given(tensor, coordinatesOf(tensor.count() == 1 ? 0 : position, tensor.sizes));
}

void boundQuantizedAdd(Trial& trial) {
    trial.output().forEachOpen(256, [&](Index i, const Dims& at) {
        // Also as x * scale - zeroPoint * scale, in steps of the output.
        const auto steps = [&](const char* tensor, const char* scaleField, const char* zeroPointField) {
            const Estimate scale = parameterOf(trial, scaleField) / parameterOf(trial, "OutputScaleTensor");
            return trial.given(trial.input(tensor), at) * scale - parameterOf(trial, zeroPointField) * scale;
        };
        const Estimate sum =
            steps("ATensor", "AScaleTensor", "AZeroPointTensor") + steps("BTensor", "BScaleTensor", "BZeroPointTensor");
        boundQuantized(trial.output(), i, sum, parameterOf(trial, "OutputZeroPointTensor"));
    });
}

void boundDynamicQuantize(Trial& trial) {
    OutputCheck& output = trial.output();
    const Tensor input = trial.input("InputTensor");
    Estimate lowest = trial.given(0);
    Estimate highest = lowest;
    ops::forEachOffset(input, [&](Index offset) {
        lowest = min(lowest, input.load<double>(offset));
        highest = max(highest, input.load<double>(offset));
    });
    const Estimate scale = (highest - lowest) / 255;
    const bool isDefined = std::isfinite(scale.value) && scale.value > 0;
    trial.output("OutputScaleTensor")->bound(0, isDefined ? scale : scale.unbounded());

    const Estimate offset = isDefined ? -lowest / scale : scale.unbounded();
    const auto least = static_cast<double>(lowestOf(output.type()));
    OutputCheck& zeroPoints = *trial.output("OutputZeroPointTensor");
    boundQuantized(zeroPoints, 0, offset, least);
    // The elements must fit the zero point that the backend chose, if that is legal.
    const Steps legal(offset, least, output.type());
    const double zeroPoint = std::max(legal.low, std::min(zeroPoints.actualAt(0), legal.high));
    output.forEachOpen(64, [&](Index i, const Dims& at) {
        const Estimate steps = trial.given(input, at) / scale;
        boundQuantized(output, i, isDefined ? steps : steps.unbounded(), zeroPoint);
    });
}

void boundQuantizedProduct(Trial& trial) {
    OutputCheck& output = trial.output();
    const ProductTerms terms(trial);
    const bool isConvolution = terms.isConvolution();
    const bool isLarge = output.countOpen() * terms.count() > termsWorthStudying;
    const Arithmetic& arithmetic = trial.arithmetic();
    output.forEachOpen(16 * terms.count(), [&](Index i, const Dims& at) {
        const Index row = isConvolution ? 0 : at[at.size() - 2];
        const Index column = isConvolution ? at[1] : at.back();
        const Estimate scaleA = parameterOf(trial, isConvolution ? "InputScaleTensor" : "AScaleTensor", row);
        const Estimate scaleB = parameterOf(trial, isConvolution ? "FilterScaleTensor" : "BScaleTensor", column);
        const double zeroA = parameterOf(trial, isConvolution ? "InputZeroPointTensor" : "AZeroPointTensor", row).value;
        const double zeroB =
            parameterOf(trial, isConvolution ? "FilterZeroPointTensor" : "BZeroPointTensor", column).value;
        Sum sum(arithmetic, isLarge);
        terms.forEach(at, [&](double a, double b) {
            sum.add(((trial.given(a) - zeroA) * scaleA) * ((trial.given(b) - zeroB) * scaleB));
        });
        if (isFloat(output.type())) {
            const Estimate product = sum.total();
            const bool hasBias = trial.has("BiasTensor");
            return output.bound(i, hasBias ? narrowed(product, arithmetic) + trial.given(trial.input("BiasTensor"), at)
                                           : product);
        }
        sum.add(parameterOf(trial, "BiasTensor", column) * scaleA * scaleB);
        boundQuantized(output, i, stepsOf(sum.total(), parameterOf(trial, "OutputScaleTensor", row), arithmetic),
                       parameterOf(trial, "OutputZeroPointTensor", row));
    });
}

} // namespace

void boundQuantized(OutputCheck& output, Index i, const Estimate& steps, const Estimate& zeroPoint) {
    if (std::isnan(steps.value) || !steps.error.isBounded()) {
        return output.bound(i, Error::unbounded());
    }
    const Steps legal(steps, zeroPoint, output.type());
    output.allow(i, legal.low, legal.high);
}

constexpr const char* nearTies = "Exact, except that either side is legal where float arithmetic can reach a tie.";

const Rule quantizeRule{Work::Computes, nearTies, boundQuantize};
const Rule quantizedAddRule{Work::Computes, nearTies, boundQuantizedAdd};
const Rule dequantizeRule{Work::Computes, "The roundings of converting to float, a subtraction and a multiplication.",
                          boundDequantize};
const Rule dynamicQuantizeRule{Work::Computes,
                               "The scale has a subtraction's and a division's error. The integers are exact, except "
                               "that either side is legal where float arithmetic can reach a tie.",
                               boundDynamicQuantize};
const Rule quantizedProductRule{Work::Computes,
                                "The dequantized products may be added as floats, in any order. An integer output is "
                                "exact, except that either side is legal where that sum can reach a tie.",
                                boundQuantizedProduct};

} // namespace dmlref::oracle
