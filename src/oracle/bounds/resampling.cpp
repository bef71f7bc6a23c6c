// Resampling is one linear map for each axis, whose weights are in doubt because coordinates are rounded.
#include "oracle/bounds/rules.h"
#include "oracle/bounds/taps.h"
#include "simd/transfer.h"

namespace dmlref::oracle {
namespace {

using ops::AxisSampling;
using ops::Filter;

ops::Resampling resamplingOf(const Trial& trial) {
    switch (trial.type()) {
    case OperatorType::Upsample2d:
        return ops::resamplingOf(trial.as<ops::Upsample2d>());
    case OperatorType::Resample:
        return ops::resamplingOf(trial.as<ops::Resample>());
    case OperatorType::Resample1:
        return ops::resamplingOf(trial.as<ops::Resample1>());
    case OperatorType::Resample2:
        return ops::resamplingOf(trial.as<ops::Resample2>());
    case OperatorType::Resample3:
        return ops::resamplingOf(trial.as<ops::Resample3>());
    case OperatorType::ResampleGrad:
        return ops::resamplingOf(trial.as<ops::ResampleGrad>());
    default:
        return ops::resamplingOf(trial.as<ops::ResampleGrad1>());
    }
}

/// The largest error of a coordinate. Coordinates are float32 under every profile. With a scale that is a power of
/// two they are often exact, and then a tie must go the way that the operator says.
double doubtAt(const AxisSampling& axis, Index output) {
    const Estimate position{static_cast<double>(output), {}, &float32};
    const Estimate inverse =
        float32.holds(1 / axis.scale) ? Estimate{1 / axis.scale, {}, &float32} : 1 / Estimate{axis.scale, {}, &float32};
    const Estimate rounding = axis.filter == Filter::Nearest ? 0.5 : 0;
    const Estimate stepwise = (position - axis.outputOffset) * inverse - axis.inputOffset + rounding;
    const Estimate folded = position * inverse + (rounding - axis.outputOffset * inverse - axis.inputOffset);
    const double doubt = std::max(stepwise.limit(), folded.limit());
    // A huge scale sends all outputs to one place, whether or not its inverse is flushed.
    return axis.scale * float32.smallestNormal > 1 ? float32.ulp(axis.inputOffset) : doubt;
}

/// By forward output position.
using AxisTaps = std::vector<std::vector<Tap>>;

AxisTaps tapsOf(const AxisSampling& axis, const Format& format) {
    AxisTaps taps;
    for (Index output = 0; output < axis.outputSize; ++output) {
        taps.push_back(tapsAround(axis.filter, axis.coordinate(output), doubtAt(axis, output), axis.inputSize, format,
                                  axis.scale));
    }
    return taps;
}

/// Applies the map, or for a gradient its transpose, to packed values, with `weightOf` each tap.
std::vector<double> blend(const ops::Resampling& op, std::span<const AxisTaps> taps, std::vector<double> values,
                          double (*weightOf)(const Tap&)) {
    Dims sizes = op.source.sizes;
    // Axes that shrink go first, so that no stage is larger than both ends.
    for (const bool shrinking : {true, false}) {
        for (Index axis = 0; axis < sizes.size(); ++axis) {
            const Index from = op.source.size(axis);
            const Index to = op.target.size(axis);
            if ((to < from) != shrinking) {
                continue;
            }
            const Index outer = sizes.first(axis).product();
            const Index inner = sizes.from(axis + 1).product();
            std::vector<double> next(outer * to * inner);
            parallelForEach(outer, 4 * to * inner, [&](Index line) {
                for (Index output = 0; output < std::ssize(taps[axis]); ++output) {
                    for (const Tap& tap : taps[axis][output]) {
                        const double weight = weightOf(tap);
                        const double* source = &values[(line * from + (op.isGradient ? output : tap.position)) * inner];
                        double* target = &next[(line * to + (op.isGradient ? tap.position : output)) * inner];
                        std::transform(source, source + inner, target, target,
                                       [weight](double x, double sum) { return sum + weight * x; });
                    }
                }
            });
            values = std::move(next);
            sizes[axis] = to;
        }
    }
    return values;
}

/// Nearest-neighbour resampling copies an element: any of those that the coordinates' errors can reach.
void boundNearest(OutputCheck& output, const Tensor& input, std::span<const AxisTaps> taps) {
    output.forEachOpen(64, [&](Index i, const Dims& at) {
        Tensor candidates = input;
        for (Index axis = 0; axis < at.size(); ++axis) {
            const std::vector<Tap>& reached = taps[axis][at[axis]];
            candidates = candidates.slice(axis, reached.front().position, std::ssize(reached));
        }
        for (const double candidate : simd::readAll<double>(candidates)) {
            if (Miss::of(output.actualAt(i), candidate, DataType::Float64).distance == 0) {
                std::isnan(candidate) ? output.bound(i, Error::unbounded()) : output.allow(i, candidate, candidate);
            }
        }
    });
}

void boundResampling(Trial& trial) {
    OutputCheck& output = trial.output();
    const ops::Resampling op = resamplingOf(trial);
    std::vector<AxisTaps> taps;
    for (const AxisSampling& axis : op.axes) {
        taps.push_back(tapsOf(axis, *trial.arithmetic().steps));
    }
    if (!op.isGradient && trial.is("InterpolationMode", InterpolationMode::NearestNeighbor)) {
        return boundNearest(output, op.source, taps);
    }
    std::vector<double> values(op.source.count());
    simd::read(op.source, 0, simd::Block<double>(values.data(), op.source.count()));
    const auto exactly = [](const Tap& tap) { return tap.weight; };
    const std::vector<double> unrounded =
        isFloat(output.type()) ? std::vector<double>() : blend(op, taps, values, exactly);
    std::transform(values.begin(), values.end(), values.begin(), [](double x) { return std::abs(x); });
    const std::vector<double> magnitudes = blend(op, taps, values, exactly);
    const std::vector<double> most = blend(op, taps, values, [](const Tap& tap) { return tap.most; });
    const std::vector<double> counts =
        blend(op, taps, std::vector<double>(values.size(), 1), [](const Tap&) { return 1.0; });
    // A backend may multiply a neighbour by a weight of 0, or skip it, so special values leave the result open.
    const bool hasSpecials = std::any_of(values.begin(), values.end(), [](double x) { return !std::isfinite(x); });
    output.forEachOpen(32, [&](Index i, const Dims&) {
        const Error error = errorOfBlend(static_cast<Index>(counts[i]), magnitudes[i], most[i], trial.arithmetic());
        if (!isFloat(output.type())) {
            output.allowAnyRounding(i, {unrounded[i], error, &float32});
        } else {
            output.bound(i, hasSpecials && std::isnan(output.actualAt(i)) ? Error::unbounded() : error);
        }
    });
}

} // namespace

const Rule resamplingRule{Work::Computes,
                          "Coordinates may be computed in float32. NEAREST_NEIGHBOR may take either side of a tie that "
                          "this can reach. LINEAR has the error of a weighted sum whose weights move with the "
                          "coordinates; 8-bit results may round either way.",
                          boundResampling};

} // namespace dmlref::oracle
