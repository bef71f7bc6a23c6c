// Sums over sliding windows, and their transposes.
#include "ops/box.h"
#include "oracle/bounds/quantization.h"
#include "oracle/bounds/rules.h"
#include "oracle/model/functions.h"
#include "oracle/model/sum.h"
#include "simd/window.h"

#include <numeric>

namespace dmlref::oracle {
namespace {

/// The input elements under the window of one output element.
std::vector<double> windowAt(const Trial& trial, Tensor image, const Dims& at) {
    image = image.slice(0, at[0], 1).slice(1, at[1], 1);
    for (Index axis = 2; axis < image.rank(); ++axis) {
        const auto field = [&](std::string_view name) {
            return trial.has(name) ? trial.desc()[name].integers[axis - 2] : 1;
        };
        const simd::WindowAxis windows{
            image.size(axis), 0, field("WindowSize"), field("Strides"), field("Dilations"), -field("StartPadding")};
        const simd::Range taps = windows.tapsInside(at[axis]);
        if (taps.size() <= 0) {
            return {};
        }
        image = image.slice(axis, windows.position(at[axis], taps.begin), taps.size(), windows.dilation);
    }
    std::vector<double> values;
    ops::forEachOffset(image, [&](Index offset) { values.push_back(image.load<double>(offset)); });
    return values;
}

double divisorOf(const Trial& trial, std::size_t tapsInside) {
    double taps = 1;
    for (const Index size : trial.integers("WindowSize")) {
        taps *= static_cast<double>(size);
    }
    return trial.flag("IncludePadding") ? taps : static_cast<double>(tapsInside);
}

void boundAveragePooling(Trial& trial) {
    const Tensor input = trial.input("InputTensor");
    trial.output().forEachOpen(256, [&](Index i, const Dims& at) {
        const std::vector<double> taps = windowAt(trial, input, at);
        trial.output().bound(i, Sum(trial.arithmetic()).totalOf(taps) / divisorOf(trial, taps.size()));
    });
}

void boundLpPooling(Trial& trial) {
    const Tensor input = trial.input("InputTensor");
    const auto p = static_cast<double>(trial.integer("P"));
    trial.output().forEachOpen(1024, [&](Index i, const Dims& at) {
        const std::vector<double> taps = windowAt(trial, input, at);
        Sum powers(trial.arithmetic());
        for (const double x : taps) {
            powers.add(pow(abs(trial.given(x)), p));
        }
        const Estimate total = powers.total();
        const Estimate root = approximate([p](double v) { return v < 0 ? 0 : std::pow(v, 1 / p); }, total, 0);
        // The power's own error is taken at the largest sum, as it has no bound at 0.
        const Estimate own = pow(Estimate{total.reach(), {}, total.format}, trial.given(1) / p);
        trial.output().bound(i, taps.empty() ? root.unbounded() : root.plus(own.error));
    });
}

void boundQuantizedPooling(Trial& trial) {
    OutputCheck& output = trial.output();
    const Tensor input = trial.input("InputTensor");
    output.forEachOpen(256, [&](Index i, const Dims& at) {
        const auto parameter = [&](std::string_view field) {
            const std::optional<Tensor> tensor = trial.has(field) ? std::optional(trial.input(field)) : std::nullopt;
            return trial.given(!tensor ? 0
                                       : tensor->load<double>(tensor->count() == 1 ? 0 : at[1] * tensor->stride(1)));
        };
        const Estimate zeroPoint = parameter("InputZeroPointTensor");
        const Estimate scale = parameter("InputScaleTensor");
        const std::vector<double> taps = windowAt(trial, input, at);
        Sum sum(trial.arithmetic(), true);
        for (const double x : taps) {
            sum.add((x - zeroPoint) * scale);
        }
        const Estimate average = sum.total() / divisorOf(trial, taps.size());
        boundQuantized(output, i, average / parameter("OutputScaleTensor"), parameter("OutputZeroPointTensor"));
    });
}

/// Each output element is a sum over the windows that overlap there.
void boundOverlaps(Trial& trial) {
    OutputCheck& output = trial.output();
    if (!isFloat(output.type())) {
        return;
    }
    const bool isFold = trial.type() == OperatorType::Fold;
    const std::string_view terms = isFold ? "InputTensor" : "InputGradientTensor";
    const Dims windowSizes = trial.integers(isFold ? "WindowSizes" : "WindowSize");
    double overlaps = 1;
    for (Index axis = 0; axis < windowSizes.size(); ++axis) {
        const Index dilation = trial.has("Dilations") ? trial.integers("Dilations")[axis] : 1;
        const Index stride = trial.integers("Strides")[axis];
        overlaps *= static_cast<double>(ceilDivide(windowSizes[axis], stride / std::gcd(stride, dilation)));
    }
    const auto count = static_cast<Index>(std::min(overlaps, static_cast<double>(trial.input(terms).count())));
    const Arithmetic& arithmetic = trial.arithmetic();
    const simd::Scratch<double> magnitudes = trial.resultOnMagnitudes(trial.desc(), {terms});
    // A division counts for five roundings, and a conversion to float16 for two.
    const bool divides = trial.type() == OperatorType::AveragePoolingGrad;
    const Index steps = count + (divides ? 5 : 0) + (arithmetic.operands == &float16 ? 2 : 0);
    output.forEachOpen(16, [&](Index i, const Dims&) {
        if (std::isfinite(output.exactAt(i))) {
            // Each window's share may be narrowed before it is added.
            const double narrowing = divides && arithmetic.narrows() && magnitudes[i] > 0
                                         ? float16.epsilon * magnitudes[i] + static_cast<double>(count) * float16.ulp(0)
                                         : 0;
            output.bound(i, worstCaseOfSum(steps, magnitudes[i], *arithmetic.steps) + Error::upTo(narrowing));
        }
    });
}

} // namespace

const Rule averagePoolingRule{
    Work::Computes, "A sum in any order, whose error scales with the magnitudes of its terms, and a division.",
    boundAveragePooling};
const Rule lpPoolingRule{Work::Computes, "A sum in any order, with each power computed as exp(P * log|x|).",
                         boundLpPooling};
const Rule quantizedPoolingRule{Work::Computes,
                                "Exact, except that either side is legal where float32 arithmetic can reach a tie.",
                                boundQuantizedPooling};
const Rule overlapRule{
    Work::Computes,
    "Exact for integers. For floats, the worst case of a sum over the windows that overlap, in any order.",
    boundOverlaps};

} // namespace dmlref::oracle
