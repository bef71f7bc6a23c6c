// Both versions of AVERAGE_POOLING, its gradient and its quantized form.
#include "model/estimate.h"
#include "ops/pooling/pooling.h"
#include "ops/quantized/quantization.h"
#include "ops/reduction/batch.h"
#include "ops/rules.h"
#include "ops/separable.h"
#include "simd/transfer.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>

namespace dmlref::ops {
namespace {

using simd::Block;
using simd::Scratch;

/// For each of a box of windows, the number of its taps: all, or those inside the image. An axis counts at least
/// `least`.
template <typename Real>
Scratch<Real> tapCounts(const Windows& windows, const Box& box, bool includePadding, Index least = 0) {
    Scratch<Real> counts(box.count());
    counts[0] = 1;
    Index inner = 1;
    for (Index axis = windows.rank() - 1; axis >= 0; inner *= box.sizes[axis--]) {
        const simd::WindowAxis& along = windows[axis];
        if (along.isIdentity() && inner == 1) {
            simd::assign(counts.first(box.sizes[axis]), counts[0]);
            continue;
        }
        for (Index i = box.sizes[axis] - 1; i >= 0; --i) {
            const auto taps = static_cast<Real>(
                includePadding ? along.taps : std::max(along.tapsInside(box.start[axis] + i).size(), least));
            if (inner == 1) {
                counts[i] = counts[0] * taps;
            } else {
                simd::combine(simd::Binary::Multiply, counts.part(i * inner, inner), counts.first(inner), taps);
            }
        }
    }
    return counts;
}

/// The divisor of an empty window is not 0, which makes its average 0.
template <typename Real>
Scratch<Real> divisors(const Windows& windows, const Box& box, bool includePadding) {
    return tapCounts<Real>(windows, box, includePadding, 1);
}

/// Whether all their taps lie inside the image.
bool areWhole(const Windows& windows, const Box& box) {
    for (Index axis = 0; axis < windows.rank(); ++axis) {
        const simd::WindowAxis& along = windows[axis];
        if (along.position(box.start[axis], 0) < 0 ||
            along.position(box.start[axis] + box.sizes[axis] - 1, along.taps - 1) >= along.imageSize) {
            return false;
        }
    }
    return true;
}

/// Whether a window runs past the end padding, as the last may in ceil mode.
bool overhangs(const Pooling& pooling, const Windows& windows, Index axis, Index window) {
    const simd::WindowAxis& along = windows[axis];
    return along.position(window, along.taps - 1) >= along.imageSize + pooling.fields.endPadding[axis - 2];
}

void markUndefinedDivisors(const Pooling& pooling, bool includePadding) {
    if (pooling.pooled.undefined == nullptr) {
        return;
    }
    const auto mark = [&](Index axis, Index window) { pooling.pooled.select(axis, window).markAllUndefined(); };
    if (!includePadding) {
        return pooling.forEachEmptyWindow(mark);
    }
    const Windows windows = pooling.windows();
    for (Index axis = 2; axis < windows.rank(); ++axis) {
        for (Index window = windows[axis].count - 1; window >= 0 && overhangs(pooling, windows, axis, window);
             --window) {
            mark(axis, window);
        }
    }
}

template <typename Real>
void averagePlanes(const Pooling& pooling) {
    const Groups planes(pooling.image, Dims::iota(pooling.image.rank()).from(2), Passes::One);
    const Arranged source = planes.arranged(pooling.image);
    Batch<Real>::forEach(planes, [&](Batch<Real>& x) {
        x.load(source);
        x.storePerGroup(pooling.pooled, mean(x));
    });
}

template <typename Real>
void average(const Pooling& pooling, bool includePadding) {
    if (pooling.isGlobal()) {
        return averagePlanes<Real>(pooling);
    }
    const Windows windows = pooling.windows().permuted(pooling.axisOrder());
    pooling.reduce<Real>(simd::Reduction::Sum, unchanged, [&](const Box& box, Block<Real> sums) {
        if (!includePadding && !areWhole(windows, box)) {
            return sums /= divisors<Real>(windows, box, false);
        }
        const Real taps = divisors<Real>(windows, {box.start, Dims::filled(windows.rank(), 1)}, true)[0];
        model::isPowerOfTwo(taps) ? sums *= 1 / taps : sums /= taps;
    });
    markUndefinedDivisors(pooling, includePadding);
}

template <typename Real, typename Desc>
void averagePooling(const Desc& op) {
    average<Real>(poolingOf(op).inMemoryOrder(), op.IncludePadding);
}

/// Each element takes a share from the windows that cover it.
class Shares : public AxisMaps {
public:
    Shares(const Windows& windows, bool includePadding) : windows_(windows), includePadding_(includePadding) {}

    bool isIdentity(Index axis) const override { return windows_[axis].isIdentity(); }

    simd::Range sourcesOf(Index axis, Index element) const override {
        const simd::WindowAxis& along = windows_[axis];
        return {simd::stepsToReach(along.position(0, along.taps - 1), along.stride, element, along.count),
                simd::stepsToReach(along.start, along.stride, element + 1, along.count)};
    }

    double weight(Index axis, Index, Index window) const override {
        const simd::WindowAxis& along = windows_[axis];
        return 1 / static_cast<double>(includePadding_ ? along.taps : along.tapsInside(window).size());
    }

private:
    const Windows& windows_;
    bool includePadding_;
};

template <typename Real>
void averagePoolingGrad(const AveragePoolingGrad& op) {
    const Pooling pooling = poolingOf(op);
    const Tensor& output = op.OutputGradientTensor;
    const Windows windows = pooling.windows();
    mapAxes<Real>(Shares(windows, op.IncludePadding), op.InputGradientTensor, output);
    for (Index axis = 2; output.undefined != nullptr && op.IncludePadding && axis < windows.rank(); ++axis) {
        for (Index window = windows[axis].count - 1; window >= 0 && overhangs(pooling, windows, axis, window);
             --window) {
            const Dims others = windows.counts().with(axis, 1);
            Dims at = Dims::filled(others.size(), 0);
            do {
                windows.elementsUnder(at.with(axis, window), output).markAllUndefined();
            } while (advance(at, others));
        }
    }
}

void requirePerTensorOrChannel(const std::optional<Tensor>& parameter, Index channels) {
    if (parameter) {
        requireOfSizes(parameter->count() == 1 ||
                           (parameter->rank() >= 2 && parameter->size(1) == channels && parameter->count() == channels),
                       *parameter, "it must hold one element, or be [1, C, 1, 1] for the {} channels", channels);
    }
}

void checkQuantizedAverage(const QuantizedLinearAveragePooling& op) {
    checkPooling(op);
    requirePerTensorOrChannel(op.InputScaleTensor, op.InputTensor.size(1));
    requirePerTensorOrChannel(op.InputZeroPointTensor, op.InputTensor.size(1));
    requirePerTensorOrChannel(op.OutputScaleTensor, op.InputTensor.size(1));
    requirePerTensorOrChannel(op.OutputZeroPointTensor, op.InputTensor.size(1));
}

/// A scale or zero point; an absent one is 0.
double ofChannel(const std::optional<Tensor>& parameter, Index channel) {
    if (!parameter) {
        return 0;
    }
    return parameter->load<double>(parameter->offset + (parameter->count() == 1 ? 0 : channel * parameter->stride(1)));
}

/// A scale or zero point for each of a box of windows.
Scratch<double> spreadOver(const Box& box, const Pooling& pooling, const std::optional<Tensor>& parameter) {
    Tensor everywhere = orZero(parameter);
    const Index step = everywhere.count() == 1 ? 0 : everywhere.stride(1);
    everywhere.sizes = pooling.pooled.sizes;
    everywhere.strides = Dims::filled(everywhere.rank(), 0).with(1, step);
    return simd::readAll<double>(box.of(everywhere.permuted(pooling.axisOrder())));
}

/// T must hold the sums exactly.
template <typename T>
void quantizedAverageIn(const QuantizedLinearAveragePooling& op, const Pooling& pooling) {
    // The one division comes last, so that an exact half stays exact. Writing saturates.
    constexpr auto formula = [](double sum, double inside, double taps, double inputScale, double inputZero,
                                double outputScale, double outputZero) {
        return quantized((sum - inside * inputZero) * inputScale, taps * outputScale, outputZero);
    };
    const Windows windows = pooling.windows().permuted(pooling.axisOrder());
    const auto finishWith = [&](const auto&... parameters) {
        const bool arePerTensor = (... && (orZero(parameters).count() == 1));
        pooling.reduce<T>(simd::Reduction::Sum, unchanged, [&](const Box& box, Block<T> sums) {
            const auto alike = [=, ... values = valueOf(parameters)](auto... own) {
                return formula(own..., values...);
            };
            if (arePerTensor && areWhole(windows, box)) {
                const auto all = static_cast<double>(windows.mostTapsInside());
                return simd::transform([=](T sum) { return alike(sum, all, all); }, sums);
            }
            const Scratch<T> inside = tapCounts<T>(windows, box, false);
            const Scratch<T> taps = divisors<T>(windows, box, op.IncludePadding);
            if (arePerTensor) {
                simd::transform(alike, sums, Block<T>(inside), Block<T>(taps));
            } else {
                simd::transform(formula, sums, Block<T>(inside), Block<T>(taps),
                                Block<double>(spreadOver(box, pooling, parameters))...);
            }
        });
    };
    finishWith(op.InputScaleTensor, op.InputZeroPointTensor, op.OutputScaleTensor, op.OutputZeroPointTensor);
}

void quantizedAverage(const QuantizedLinearAveragePooling& op) {
    const Pooling pooling = poolingOf(op);
    const Tensor& output = op.OutputTensor;
    const double taps = std::accumulate(op.WindowSize.begin(), op.WindowSize.end(), 1.0, std::multiplies());
    (255 * taps < 0x1p24 ? quantizedAverageIn<float> : quantizedAverageIn<double>)(op, pooling.inMemoryOrder());
    markUndefinedDivisors(pooling, op.IncludePadding);
    for (Index channel = 0; output.undefined != nullptr && channel < output.size(1); ++channel) {
        const double ratio = ofChannel(op.InputScaleTensor, channel) / ofChannel(op.OutputScaleTensor, channel);
        if (ratio == 0 || !std::isfinite(ratio)) {
            output.select(1, channel).markAllUndefined();
        }
    }
}

} // namespace

void addAveragePooling(Registry& registry) {
    registry.add<AveragePooling>(checkPooling, averagePooling<double>, averagePooling<float>);
    registry.add<AveragePooling1>(checkPooling, averagePooling<double>, averagePooling<float>);
    registry.add<AveragePoolingGrad>(checkPooling, averagePoolingGrad<double>, averagePoolingGrad<float>);
    registry.add<QuantizedLinearAveragePooling>(checkQuantizedAverage, quantizedAverage);
}

} // namespace dmlref::ops
