// Operators that work on groups of elements along some axes: reductions, scans and normalizations.
#include "generate/recipes/recipes.h"

#include <algorithm>

namespace dmlref::generate {
namespace {

using enum OperatorType;
using Kind = Lines::Kind;

Dims withOnesAt(Dims sizes, const Dims& axes) {
    for (const Index axis : axes) {
        sizes[axis] = 1;
    }
    return sizes;
}

/// Sizes that broadcast to `sizes`.
Dims withSomeOnes(Draft& draft, Dims sizes) {
    for (Index& size : sizes) {
        size = draft.random.oneIn(2) ? 1 : size;
    }
    return sizes;
}

/// A product of many floats stays in range, in any order, only if they are near 1.
Values productTerms(DataType type, Index count) {
    const double spread = std::min(0.5, 4 / static_cast<double>(count));
    return isFloat(type) && count > 2 ? within(1 - spread, 1 + spread) : factors(type, count);
}

/// The types of REDUCE depend on its function.
void drawTypesOfFunction(Draft& draft, ReduceFunction function) {
    const FunctionTypes& types = draft.schema().byFunction[static_cast<std::size_t>(function)];
    if (!contains(withExtensions(types.input), draft.typeOf("InputTensor"))) {
        draft.setType("InputTensor", draft.random.pick(typesIn(types.input)));
    }
    if (types.same) {
        draft.setType("OutputTensor", draft.typeOf("InputTensor"));
    } else {
        const TypeSet inScope = draft.scope.typesAmong(types.output);
        const TypeSet outputs = inScope != 0 ? inScope : types.output;
        draft.setType("OutputTensor",
                      draft.plan != nullptr ? commonestType(outputs) : draft.random.pick(typesIn(outputs)));
    }
}

Values reducedValues(Draft& draft, ReduceFunction function, Index count, const Dims& axes) {
    const DataType type = draft.typeOf("InputTensor");
    switch (function) {
    case ReduceFunction::Sum:
    case ReduceFunction::Average:
    case ReduceFunction::L1:
        draft.specials = {.infinities = true, .nan = true};
        return summands(type, count).along(function == ReduceFunction::L1 ? Kind::Magnitudes : Kind::Sum, axes);
    case ReduceFunction::SumSquare:
    case ReduceFunction::L2:
        return Values{.integerBits = summands(type, count).integerBits / 2}.along(Kind::Squares, axes);
    case ReduceFunction::Multiply:
        return productTerms(type, count).along(Kind::Product, axes);
    case ReduceFunction::LogSum:
        return subject(0.01, 4).along(Kind::Magnitudes, axes);
    case ReduceFunction::LogSumExp:
        return Values().along(Kind::Logits, axes);
    default:
        draft.specials = allSpecialsButNan;
        const bool takesLeast = function == ReduceFunction::Min || function == ReduceFunction::Argmin;
        return Values().along(takesLeast ? Kind::Minimum : Kind::Maximum, axes);
    }
}

/// Where one element decides a line, it takes several lines to try its places.
Index leastLinesOf(ReduceFunction function) {
    using enum ReduceFunction;
    return function == Argmax || function == Argmin || function == Max || function == Min ? 4 : 2;
}

void reduce(Draft& draft) {
    const auto function = draft.is(Reduce)   ? draft.choice<ReduceFunction>("Function")
                          : draft.is(Argmin) ? ReduceFunction::Argmin
                                             : ReduceFunction::Argmax;
    if (draft.is(Reduce)) {
        drawTypesOfFunction(draft, function);
    }
    const auto [input, axes] = draft.alongAxes(draft.rankOf("InputTensor"), leastLinesOf(function));
    const Dims output = withOnesAt(input, axes);
    draft.tensor("InputTensor", input, reducedValues(draft, function, input.product() / output.product(), axes));
    draft.tensor("OutputTensor", output);
}

void scan(Draft& draft) {
    const auto [sizes, axes] = draft.alongAxes(draft.rankOf("InputTensor"));
    const auto function = draft.is(CumulativeProduct) ? ReduceFunction::Multiply : ReduceFunction::Sum;
    const Values values = reducedValues(draft, function, sizes[axes[0]], axes);
    draft.tensor("InputTensor", sizes, draft.is(CumulativeProduct) ? values : values.along(Kind::RunningSum, axes));
}

void softmax(Draft& draft) {
    const bool isHard = draft.is(ActivationHardmax) || draft.is(ActivationHardmax1);
    const auto [sizes, axes] = draft.alongAxes(draft.rankOf("InputTensor"), isHard ? 4 : 3);
    draft.tensor("InputTensor", sizes, subject(-8, 8).along(isHard ? Kind::Maximum : Kind::Logits, axes));
    draft.specials = {.infinities = true, .onlyNegativeInfinity = !isHard};
}

/// The sizes of a normalization's input, and the axes over which it takes statistics.
Draft::Along normalizedSizes(Draft& draft) {
    const Index rank = draft.rankOf("InputTensor");
    if (draft.hasField("Axes") || draft.hasField("Axis")) {
        return draft.alongAxes(rank, 2, 3);
    }
    if (draft.plan == nullptr) {
        return {draft.sizes(rank), {}};
    }
    if (draft.hasField("LocalSize") || draft.is(BatchNormalization)) {
        return {draft.plan->last(rank, {outer("batch"), tiled("channels"), outer("height"), tiled("width")}), {}};
    }
    Dims axes = Dims::iota(rank);
    if (rank > 1 && !draft.flag("CrossChannel")) {
        axes.erase(1);
    }
    if (draft.is(MeanVarianceNormalization)) {
        axes.erase(0);
    }
    return {draft.plan->last(rank, {outer("batch"), tiled("channels"), outer("height"), joined("width", 3)}), axes};
}

/// As in networks: a layer normalization has a parameter for each element of a line, and all others for each channel.
Dims plannedParameterSizes(const Draft& draft, const Draft::Along& along) {
    const Index rank = along.sizes.size();
    Dims sizes = Dims::filled(rank, 1);
    for (const Index axis : draft.hasField("Axes") ? along.axes : rank > 1 ? Dims{1} : Dims()) {
        sizes[axis] = along.sizes[axis];
    }
    return sizes;
}

void localResponse(Draft& draft) {
    if (draft.has("InputGradientTensor")) {
        draft.values("InputGradientTensor", weights(2));
    }
    draft.set("LocalSize", draft.random.between(1, 7));
    draft.setNumber("Alpha", draft.random.pick({0.0001, 0.1, 1.0}));
    draft.setNumber("Beta", draft.random.pick({0.5, 0.75, 1.25}));
    draft.setNumber("Bias", draft.random.pick({0.5, 1.0, 2.0}));
}

} // namespace

void reductionRecipe(Draft& draft) {
    if (draft.is(Reduce) || draft.is(Argmin) || draft.is(Argmax)) {
        reduce(draft);
    } else if (draft.is(CumulativeSummation) || draft.is(CumulativeProduct)) {
        scan(draft);
    } else {
        softmax(draft);
    }
}

void normalizationRecipe(Draft& draft) {
    const Draft::Along along = normalizedSizes(draft);
    const Dims& sizes = along.sizes;
    const bool takesMean = !draft.is(LpNormalization) && !(draft.hasField("UseMean") && !draft.flag("UseMean"));
    // Without either statistic there is no sum, and the gradients are given theirs.
    const bool sums = !along.axes.empty() && !draft.hasField("InputGradientTensor") &&
                      (takesMean || !draft.hasField("UseVariance") || draft.flag("UseVariance"));
    draft.tensor("InputTensor", sizes,
                 sums ? Values().along(takesMean ? Kind::Moments : Kind::Squares, along.axes) : Values());
    if (draft.hasField("LocalSize")) {
        return localResponse(draft);
    }
    if (draft.is(LpNormalization)) {
        draft.setNumber("Epsilon", 1e-12); // where it is added is an open point
        return draft.set("P", draft.plan == nullptr ? draft.random.between(1, 2) : draft.plan->number("p", {2, 1}));
    }
    // The training and gradient forms give all their small tensors one shape.
    const bool shareSizes =
        draft.plan != nullptr || draft.hasField("OutputMeanTensor") || draft.hasField("InputGradientTensor");
    const Dims shared = draft.plan != nullptr ? plannedParameterSizes(draft, along) : withSomeOnes(draft, sizes);
    const auto parameter = [&](const char* name, const Values& values) {
        if (draft.has(name)) {
            draft.tensor(name, shareSizes ? shared : withSomeOnes(draft, sizes), values);
        }
    };
    parameter("MeanTensor", within(-1, 1));
    parameter("VarianceTensor", within(0.1, 6));
    parameter("ScaleTensor", within(-2, 2));
    parameter("BiasTensor", within(-2, 2));
    for (const char* name : {"InputGradientTensor", "FusedAddTensor"}) {
        if (draft.has(name)) {
            draft.values(name, weights(2).along(Kind::RunningSum, along.axes));
        }
    }
}

} // namespace dmlref::generate
