// What the pooling operators, their gradients and FOLD compute, and what a GPU may return for them.
#include "ops/definition.h"

#include "ops/movement/folding.h"
#include "ops/pooling/winners.h"
#include "ops/quantized/definition.h"

namespace dmlref::ops {
namespace {

/// Sets each wanted output to `formula(the input elements under its window, its coordinates)`.
template <typename Desc>
void defineWindows(const Desc& op, const Bounding& on, FunctionRef<Estimate(const Input&, const Dims&)> formula) {
    const Input input = on.input(op.InputTensor);
    const Windows windows = poolingOf(op).windows();
    on.limitsOf(op.OutputTensor).define(32 * windows.mostTapsInside(), [&](const Dims& window) {
        return formula(input.viewed(windows.elementsUnder(window, input.tensor)), window);
    });
}

model::Sum sumOf(const Input& taps, const Bounding& on, FunctionRef<Estimate(const Estimate&)> term) {
    model::Sum sum = on.sum(taps.tensor.sizes);
    taps.forEach([&](const Estimate& x) { sum.add(term(x)); });
    return sum;
}

template <typename Desc>
double divisorOf(const Desc& op, Index tapsInside) {
    double taps = 1;
    for (const Index size : op.WindowSize) {
        taps *= static_cast<double>(size);
    }
    return op.IncludePadding ? taps : static_cast<double>(std::max<Index>(tapsInside, 1));
}

template <typename Desc>
void averagePooling(const Desc& op, const Bounding& on) {
    defineWindows(op, on, [&](const Input& taps, const Dims&) {
        return sumOf(taps, on, [](const Estimate& x) { return x; }).dividedBy(divisorOf(op, taps.tensor.count()));
    });
}

template <typename Desc>
void lpPooling(const Desc& op, const Bounding& on) {
    const auto p = static_cast<double>(op.P);
    defineWindows(op, on, [&](const Input& taps, const Dims&) {
        const Estimate total = sumOf(taps, on, [&](const Estimate& x) { return pow(abs(x), p); }).total();
        const Estimate root = approximate([p](double v) { return v < 0 ? 0 : std::pow(v, 1 / p); }, total, 0);
        // The power's own error is taken at the largest sum, as it has no bound at 0.
        const Estimate own = pow(Estimate{total.reach(), {}, total.arithmetic}, on.given(1) / p);
        return taps.tensor.count() == 0 ? root.unbounded() : root.plus(own.error);
    });
}

template <typename Desc>
void maxPooling(const Desc& op, const Bounding& on) {
    if constexpr (requires { op.OutputIndicesTensor; }) {
        if (op.OutputIndicesTensor) {
            return;
        }
    }
    if (isFloat(op.InputTensor.type)) {
        defineWindows(op, on, [&](const Input& taps, const Dims&) {
            Estimate greatest = on.given(-INFINITY);
            taps.forEach([&](const Estimate& x) { greatest = max(greatest, x); });
            return greatest;
        });
    }
}

void quantizedAverage(const QuantizedLinearAveragePooling& op, const Bounding& on) {
    Limits& output = on.limitsOf(op.OutputTensor);
    const Input input = on.input(op.InputTensor);
    const Windows windows = poolingOf(op).windows();
    output.forEachWanted(32 * windows.mostTapsInside(), [&](Index i, const Dims& window) {
        const auto parameter = [&](const std::optional<Tensor>& tensor) { return parameterAt(tensor, window[1], on); };
        const Estimate zeroPoint = parameter(op.InputZeroPointTensor);
        const Estimate scale = parameter(op.InputScaleTensor);
        const Input taps = input.viewed(windows.elementsUnder(window, input.tensor));
        const Estimate average = sumOf(taps, on, [&](const Estimate& x) {
                                     return (x - zeroPoint) * scale;
                                 }).dividedBy(divisorOf(op, taps.tensor.count()));
        setQuantized(output, i, average / parameter(op.OutputScaleTensor), parameter(op.OutputZeroPointTensor));
    });
}

/// The transpose of reading windows: an element of the image is a sum over the windows that hold it. `term(window,
/// tap)` is what one of them gives it.
Estimate sumOverHolders(const Windows& windows, const Dims& element, const Bounding& on,
                        FunctionRef<Estimate(const Dims& window, const Dims& tap)> term) {
    // Along each axis, the windows that start at or before the element and end at or after it.
    Box candidates{element, element};
    for (Index axis = 0; axis < element.size(); ++axis) {
        const simd::WindowAxis& along = windows[axis];
        const Index first =
            simd::stepsToReach(along.position(0, along.taps - 1), along.stride, element[axis], along.count);
        candidates.start[axis] = first;
        candidates.sizes[axis] = simd::stepsToReach(along.start, along.stride, element[axis] + 1, along.count) - first;
    }
    model::Sum sum = on.sum();
    Dims step = Dims::filled(element.size(), 0);
    for (Index left = candidates.count(); left > 0; --left, advance(step, candidates.sizes)) {
        Dims window = step;
        Dims tap = step;
        bool holds = true;
        for (Index axis = 0; axis < element.size(); ++axis) {
            window[axis] += candidates.start[axis];
            const Index distance = element[axis] - windows[axis].position(window[axis], 0);
            tap[axis] = distance / windows[axis].dilation;
            holds = holds && distance % windows[axis].dilation == 0;
        }
        if (holds) {
            sum.add(term(window, tap));
        }
    }
    return sum.total();
}

void averagePoolingGradient(const AveragePoolingGrad& op, const Bounding& on) {
    const Input dy = on.input(op.InputGradientTensor);
    const Windows windows = poolingOf(op).windows();
    on.limitsOf(op.OutputGradientTensor).define(256, [&](const Dims& element) {
        double undivided = 0;
        const Estimate sum = sumOverHolders(windows, element, on, [&](const Dims& window, const Dims&) {
            const Estimate gradient = dy[window];
            undivided += std::abs(gradient.value);
            // Each window's share may be narrowed before it is added.
            return narrowed(scaledDown(gradient, divisorOf(op, windows.tapsInside(window).count())));
        });
        // A kernel that goes axis by axis sums along one before it divides along the next.
        const bool overflows = std::isfinite(undivided) && undivided > float32.largest;
        return overflows ? sum.unbounded() : sum;
    });
}

void maxPoolingGradient(const MaxPoolingGrad& op, const Bounding& on) {
    const Input dy = on.input(op.InputGradientTensor);
    const Windows windows = poolingOf(op).windows();
    const Dims windowStrides = packedStrides(dy.tensor.sizes);
    const Dims imageStrides = packedStrides(op.InputTensor.sizes);
    std::vector<Index> winners(dy.tensor.count());
    findWinners({op.InputTensor, op.InputGradientTensor, poolingOf(op).fields},
                Tensor::over(winners.data(), DataType::Int64, dy.tensor.sizes), noWinner);
    on.limitsOf(op.OutputGradientTensor).define(256, [&](const Dims& element) {
        return sumOverHolders(windows, element, on, [&](const Dims& window, const Dims&) {
            return winners[dot(window, windowStrides)] == dot(element, imageStrides) ? dy[window] : on.given(0);
        });
    });
}

void fold(const Fold& op, const Bounding& on) {
    if (isFloat(op.OutputTensor.type)) {
        const Folding folding = foldingOf(op);
        const Input columns = on.input(folding.columnsByTap());
        const Windows windows(op.OutputTensor.sizes, folding.blockCounts(), folding.fields);
        on.limitsOf(op.OutputTensor).define(256, [&](const Dims& element) {
            return sumOverHolders(windows, element, on,
                                  [&](const Dims& block, const Dims& tap) { return columns[tap.followedBy(block)]; });
        });
    }
}

} // namespace

void definePooling(Definitions& definitions) {
    constexpr const char* ofAverage = "A sum, and a division.";
    constexpr const char* ofNorm = "A sum, with each power computed as exp(P * log|x|).";
    constexpr const char* ofMaximum = "Exact, except that FLOAT32 subnormals may count as 0.";
    constexpr const char* ofOverlaps = "Exact for integers. For floats, a sum over the windows that overlap.";
    definitions.add<AveragePooling>(Work::Sums, ofAverage, averagePooling);
    definitions.add<AveragePooling1>(Work::Sums, ofAverage, averagePooling);
    definitions.add<LpPooling>(Work::Sums, ofNorm, lpPooling);
    definitions.add<LpPooling1>(Work::Sums, ofNorm, lpPooling);
    definitions.add<MaxPooling>(Work::Selects, ofMaximum, maxPooling);
    definitions.add<MaxPooling1>(Work::Selects, ofMaximum, maxPooling);
    definitions.add<MaxPooling2>(Work::Selects, ofMaximum, maxPooling);
    definitions.add<QuantizedLinearAveragePooling>(Work::Computes, nearTies, quantizedAverage);
    definitions.add<AveragePoolingGrad>(Work::Sums, ofOverlaps, averagePoolingGradient);
    definitions.add<MaxPoolingGrad>(Work::Sums, ofOverlaps, maxPoolingGradient);
    definitions.add<Fold>(Work::Sums, ofOverlaps, fold);
}

} // namespace dmlref::ops
