// Operators that work on groups of elements along some axes: reductions, scans and normalizations.
#include "generate/recipes/recipes.h"

#include <algorithm>

namespace dmlref::generate {
namespace {

using enum OperatorType;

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
    if (!contains(types.input, draft.typeOf("InputTensor"))) {
        draft.setType("InputTensor", draft.random.pick(typesIn(types.input)));
    }
    draft.setType("OutputTensor", types.same ? draft.typeOf("InputTensor") : draft.random.pick(typesIn(types.output)));
}

Values reducedValues(Draft& draft, ReduceFunction function, Index count) {
    const DataType type = draft.typeOf("InputTensor");
    switch (function) {
    case ReduceFunction::Sum:
    case ReduceFunction::Average:
    case ReduceFunction::L1:
        draft.specials = {.infinities = true, .nan = true};
        return summands(type, count);
    case ReduceFunction::SumSquare:
    case ReduceFunction::L2:
        return {.integerBits = summands(type, count).integerBits / 2};
    case ReduceFunction::Multiply:
        return productTerms(type, count);
    case ReduceFunction::LogSum:
        return subject(0.01, 4);
    case ReduceFunction::LogSumExp:
        return {};
    default:
        draft.specials = allSpecialsButNan;
        return {};
    }
}

void reduce(Draft& draft) {
    const auto function = draft.is(Reduce) ? draft.choice<ReduceFunction>("Function") : ReduceFunction::Argmax;
    if (draft.is(Reduce)) {
        drawTypesOfFunction(draft, function);
    }
    const Dims input = draft.sizes(draft.rankOf("InputTensor"));
    const Dims output = withOnesAt(input, draft.anyAxes(input.size()));
    draft.tensor("InputTensor", input, reducedValues(draft, function, input.product() / output.product()));
    draft.tensor("OutputTensor", output);
}

void scan(Draft& draft) {
    const Dims sizes = draft.sizes(draft.rankOf("InputTensor"));
    const auto function = draft.is(CumulativeProduct) ? ReduceFunction::Multiply : ReduceFunction::Sum;
    const Index axis = draft.anyAxis(sizes.size());
    draft.tensor("InputTensor", sizes, reducedValues(draft, function, sizes[axis]));
}

void softmax(Draft& draft) {
    const Index rank = draft.rankOf("InputTensor");
    const bool hasAxes = draft.hasField("Axes");
    draft.tensor("InputTensor", draft.sizes(hasAxes ? rank : std::min<Index>(rank, 2)), subject(-8, 8));
    if (hasAxes) {
        draft.anyAxes(rank);
    }
    draft.specials = {.infinities = true}; // -inf is how callers mask an element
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
    const Dims sizes = draft.anySizes("InputTensor");
    if (draft.hasField("LocalSize")) {
        return localResponse(draft);
    }
    if (draft.is(LpNormalization)) {
        draft.anyAxis(sizes.size());
        draft.setNumber("Epsilon", 1e-12); // where it is added is an open point
        return draft.set("P", draft.random.between(1, 2));
    }
    if (draft.hasField("Axes")) {
        draft.anyAxes(sizes.size());
    }
    // The training and gradient forms give all their small tensors one shape.
    const bool shareSizes = draft.hasField("OutputMeanTensor") || draft.hasField("InputGradientTensor");
    const Dims shared = withSomeOnes(draft, sizes);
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
            draft.values(name, weights(2));
        }
    }
}

} // namespace dmlref::generate
