// Resampling is one linear map for each axis, whose weights are in doubt because a GPU rounds coordinates.
#include "ops/definition.h"

#include "ops/box.h"
#include "ops/resampling/doubtful_taps.h"

namespace dmlref::ops {
namespace {

/// The largest error of a coordinate. Coordinates are float32 under every profile. With a scale that is a power of
/// two they are often exact, and then a tie must go the way that the operator says.
double doubtAt(const AxisSampling& axis, Index output) {
    const auto given = [](double value) { return Estimate{value, {}, &model::plainFloat32()}; };
    const Estimate position = given(static_cast<double>(output));
    const Estimate inverse = float32.holds(1 / axis.scale) ? given(1 / axis.scale) : 1 / given(axis.scale);
    const Estimate rounding = axis.filter == Filter::Nearest ? 0.5 : 0;
    const Estimate stepwise = (position - axis.outputOffset) * inverse - axis.inputOffset + rounding;
    const Estimate folded = position * inverse + (rounding - axis.outputOffset * inverse - axis.inputOffset);
    const double doubt = std::max(stepwise.limit(), folded.limit());
    // A huge scale sends all outputs to one place, whether or not its inverse is flushed.
    return axis.scale * float32.smallestNormal > 1 ? float32.ulp(axis.inputOffset) : doubt;
}

/// By forward output position.
using AxisTaps = std::vector<std::vector<Tap>>;

AxisTaps tapsOf(const AxisSampling& axis, const model::Arithmetic& arithmetic) {
    AxisTaps taps;
    for (Index output = 0; output < axis.outputSize; ++output) {
        taps.push_back(tapsAround(axis.filter, axis.coordinate(output), doubtAt(axis, output), axis.inputSize,
                                  arithmetic, axis.scale));
    }
    return taps;
}

/// For a gradient: by forward input position, the forward outputs that read it.
AxisTaps transposed(const AxisTaps& taps, Index inputSize) {
    AxisTaps readers(inputSize);
    for (Index output = 0; output < std::ssize(taps); ++output) {
        for (const Tap& tap : taps[output]) {
            readers[tap.position].push_back({output, tap.weight, tap.most});
        }
    }
    return readers;
}

/// Calls `visit(offset, weight, most)` for each source element that the target element `at` may read.
void forEachTap(std::span<const AxisTaps> taps, const Dims& at, const Tensor& source,
                FunctionRef<void(Index, double, double)> visit) {
    Dims counts = at;
    for (Index axis = 0; axis < at.size(); ++axis) {
        counts[axis] = std::ssize(taps[axis][at[axis]]);
    }
    Dims which = Dims::filled(at.size(), 0);
    for (Index left = counts.product(); left > 0; --left, advance(which, counts)) {
        Tap product{source.offset, 1, 1};
        for (Index axis = 0; axis < at.size(); ++axis) {
            const Tap& tap = taps[axis][at[axis]][which[axis]];
            product = {product.position + tap.position * source.strides[axis], product.weight * tap.weight,
                       product.most * tap.most};
        }
        visit(product.position, product.weight, product.most);
    }
}

/// Nearest-neighbour resampling copies an element: any of those that the coordinates' errors can reach.
void copyNearest(std::span<const AxisTaps> taps, const Input& source, Limits& output) {
    output.forEachWanted(64, [&](Index i, const Dims& at) {
        Error error;
        forEachTap(taps, at, source.tensor, [&](Index offset, double weight, double) {
            const double candidate = source.tensor.load<double>(offset);
            const Error inherited = source.errorAt(offset);
            if (weight > 0) {
                error = eitherOf(error, inherited);
            } else if (std::isnan(candidate)) {
                error = Error::unbounded();
            } else {
                output.allow(i, {candidate - inherited.limit(), candidate + inherited.limit()});
            }
        });
        output.set(i, error);
    });
}

void blend(std::span<const AxisTaps> taps, bool isGradient, const Input& source, Limits& output, const Bounding& on) {
    output.forEachWanted(128, [&](Index i, const Dims& at) {
        Estimate sum = on.given(0);
        double magnitude = 0;
        double mostMagnitude = 0;
        double unweighted = 0;
        Index count = 0;
        forEachTap(taps, at, source.tensor, [&](Index offset, double weight, double most) {
            const double x = source.tensor.load<double>(offset);
            sum.value += weight * x;
            sum.error += source.errorAt(offset) * most;
            magnitude += weight * std::abs(x);
            mostMagnitude += most * std::abs(x);
            unweighted += std::abs(x);
            ++count;
        });
        // A backend may multiply a neighbour by a weight of 0, or skip it, so special values leave the result open.
        sum.error = sum.error.ofAnySign() + errorOfBlend(count, magnitude, mostMagnitude, on.arithmetic());
        // A gradient's weights along one axis can add up to more than 1 before those along the next scale the sum down.
        if (isGradient && unweighted > float32.largest) {
            sum.error = Error::unbounded();
        }
        if (isFloat(output.type())) {
            output.set(i, sum);
        } else {
            output.allowAnyRounding(i, sum);
        }
    });
}

/// The same goes for neighbours that no weight reaches, as a backend may read the next element along any axis.
void allowNanNearSpecials(const Resampling& op, std::span<const AxisTaps> taps, Limits& output) {
    bool hasSpecials = false;
    forEachOffset(op.source.merged(), [&](Index at) { hasSpecials |= !std::isfinite(op.source.load<double>(at)); });
    if (!hasSpecials) {
        return;
    }
    output.forEachWanted(128, [&](Index i, const Dims& at) {
        Tensor around = op.source;
        for (Index axis = 0; axis < at.size(); ++axis) {
            const std::vector<Tap>& reached = taps[axis][at[axis]];
            if (!op.isGradient) {
                const Index first = std::max<Index>(reached.front().position - 1, 0);
                around = around.slice(axis, first, std::min(reached.back().position + 2, around.size(axis)) - first);
            }
        }
        bool isNear = op.isGradient;
        if (!isNear) {
            forEachOffset(around, [&](Index offset) { isNear |= !std::isfinite(around.load<double>(offset)); });
        }
        if (isNear) {
            output.allow(i, {NAN, NAN});
        }
    });
}

template <typename Desc>
void resample(const Desc& desc, const Bounding& on) {
    const Resampling op = resamplingOf(desc);
    Limits& output = on.limitsOf(op.target);
    std::vector<AxisTaps> taps;
    for (const AxisSampling& axis : op.axes) {
        const AxisTaps forward = tapsOf(axis, on.arithmetic());
        taps.push_back(op.isGradient ? transposed(forward, axis.inputSize) : forward);
    }
    if (!op.isGradient && desc.InterpolationMode == InterpolationMode::NearestNeighbor) {
        return copyNearest(taps, on.input(op.source), output);
    }
    blend(taps, op.isGradient, on.input(op.source), output, on);
    if (isFloat(output.type())) {
        allowNanNearSpecials(op, taps, output);
    }
}

template <typename... Descs>
void defineAll(Definitions& definitions) {
    constexpr const char* accuracy =
        "Coordinates may be computed in float32. NEAREST_NEIGHBOR may take either side of a tie that this can reach. "
        "LINEAR has the error of a weighted sum whose weights move with the coordinates; 8-bit results may round "
        "either way.";
    (definitions.add<Descs>(Work::Computes, accuracy, resample<Descs>), ...);
}

} // namespace

void defineResampling(Definitions& definitions) {
    defineAll<Upsample2d, Resample, Resample1, Resample2, Resample3, ResampleGrad, ResampleGrad1>(definitions);
}

} // namespace dmlref::ops
