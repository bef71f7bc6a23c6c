// What LOCAL_RESPONSE_NORMALIZATION and its gradient compute, and what a GPU may return for them.
#include "ops/definition.h"
#include "ops/normalization/geometry.h"

namespace dmlref::ops {
namespace {

Estimate sumOver(const LocalWindow& window, const Dims& centre, const Dims& sizes, const Bounding& on,
                 FunctionRef<Estimate(const Dims&)> term) {
    Dims first = centre;
    Dims extent = Dims::filled(centre.size(), 1);
    for (const Index axis : window.axes) {
        first[axis] = std::max<Index>(centre[axis] - window.before, 0);
        extent[axis] = std::min(centre[axis] + window.after + 1, sizes[axis]) - first[axis];
    }
    model::Sum sum = on.sum(extent);
    Dims step = Dims::filled(centre.size(), 0);
    do {
        Dims at = first;
        for (const Index axis : window.axes) {
            at[axis] += step[axis];
        }
        sum.add(term(at));
    } while (advance(step, extent));
    return sum.total();
}

template <typename Desc>
Estimate alphaPerElement(const Desc& op, const Bounding& on) {
    return on.given(op.Alpha) / static_cast<double>(op.LocalSize);
}

/// Bias + Alpha / LocalSize * (the sum of squares over the window)
template <typename Desc>
Estimate baseAt(const Desc& op, const Dims& centre, const Bounding& on) {
    const Input x = on.input(op.InputTensor);
    const auto square = [&](const Dims& at) { return x[at] * x[at]; };
    return op.Bias + alphaPerElement(op, on) * sumOver(LocalWindow::of(op), centre, x.tensor.sizes, on, square);
}

void localResponse(const LocalResponseNormalization& op, const Bounding& on) {
    const Input x = on.input(op.InputTensor);
    on.limitsOf(op.OutputTensor).define(256, [&](const Dims& at) {
        return x[at] / pow(narrowed(baseAt(op, at, on)), op.Beta);
    });
}

void localResponseGradient(const LocalResponseNormalizationGrad& op, const Bounding& on) {
    const Input x = on.input(op.InputTensor);
    const Input dy = on.input(op.InputGradientTensor);
    on.limitsOf(op.OutputGradientTensor).define(1024, [&](const Dims& centre) {
        const Estimate indirect =
            sumOver(LocalWindow::of(op).mirrored(), centre, x.tensor.sizes, on, [&](const Dims& at) {
                const Estimate base = baseAt(op, at, on);
                return dy[at] / pow(base, op.Beta) * x[at] / base;
            });
        return dy[centre] / pow(baseAt(op, centre, on), op.Beta) -
               alphaPerElement(op, on) * (2.0 * op.Beta) * x[centre] * indirect;
    });
}

} // namespace

void defineLocalResponse(Definitions& definitions) {
    constexpr const char* accuracy = "The formula step by step, with powers as exp(Beta * log(d)).";
    definitions.add<LocalResponseNormalization>(Work::Sums, accuracy, localResponse);
    definitions.add<LocalResponseNormalizationGrad>(Work::Sums, accuracy, localResponseGradient);
}

} // namespace dmlref::ops
