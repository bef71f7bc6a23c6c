// Matrix products and convolutions, and the quantized operators, most of which are one or the other.
#include "generate/lines.h"
#include "generate/recipes/recipes.h"

#include <algorithm>
#include <cmath>

namespace dmlref::generate {
namespace {

using enum OperatorType;

/// A product's tensors each lack some of its dimensions, so together those may exceed the budget by this much.
constexpr Index workPerElement = 4;

Dims transposedIf(MatrixTransform transform, Dims sizes) {
    if (transform == MatrixTransform::Transpose) {
        std::swap(sizes[sizes.size() - 2], sizes.back());
    }
    return sizes;
}

Dims perChannel(Index rank, Index channels) {
    return rank == 1 ? Dims{channels} : Dims::filled(rank, 1).with(1, channels);
}

void gemm(Draft& draft) {
    const ProductSizes sizes = drawProduct(draft);
    const auto transA = draft.choice<MatrixTransform>("TransA");
    const Index summedAxis = sizes.a.size() - (transA == MatrixTransform::Transpose ? 2 : 1);
    draft.tensor("ATensor", transposedIf(transA, sizes.a), Values().along(Lines::Kind::Sum, {summedAxis}));
    draft.tensor("BTensor", transposedIf(draft.choice<MatrixTransform>("TransB"), sizes.b), weights(1));
    draft.tensor("CTensor", sizes.output, within(-4, 4));
    draft.tensor("OutputTensor", sizes.output);
    if (draft.plan == nullptr) {
        draft.setNumber("Alpha", draft.random.pick({1.0, 1.0, -0.7, 0.01}));
        draft.setNumber("Beta", draft.random.pick({1.0, 1.0, 0.0, -1.3}));
    } else {
        const bool isScaled = draft.plan->choose({"scaled", {"0", "1"}}) == 1;
        draft.setPresent("CTensor", draft.has("CTensor") || isScaled);
        draft.setNumber("Alpha", isScaled ? -0.5 : 1);
        draft.setNumber("Beta", isScaled ? 2 : 1);
    }
    draft.specials = {.infinities = true, .nan = true};

    OperatorDesc& activation = draft["FusedActivation"].activations[0];
    if (activation.type() == ActivationSoftmax1) {
        activation["AxisCount"].integers = {1};
        activation["Axes"].integers = {sizes.output.size() - 1};
    } else if (activation.type() == ActivationSoftmax && sizes.output.size() > 2) {
        draft.setPresent("FusedActivation", false);
    }
}

void convolution(Draft& draft) {
    const ConvolutionSizes sizes = drawConvolution(draft);
    const Windows& windows = sizes.windows;
    const bool isBackward = draft.choice<ConvolutionDirection>("Direction") == ConvolutionDirection::Backward;
    Dims output = isBackward ? sizes.image : sizes.features;
    // Clients also ask for the whole image, where the last window ends before it does.
    const bool takesUsualSize = isBackward && (draft.plan != nullptr || !draft.random.oneIn(3));
    // Whether a bias and an activation reach the appended zeros is an open point.
    const bool appendsZeros =
        draft.plan == nullptr && !draft.has("BiasTensor") && !draft.has("FusedActivation") && draft.random.oneIn(3);
    Dims outputPadding;
    for (Index axis = 0; axis < windows.image.size(); ++axis) {
        const Index usualSize = (windows.counts[axis] - 1) * windows.strides[axis] + windows.extent(axis) -
                                windows.startPadding[axis] - windows.endPadding[axis];
        outputPadding.append(appendsZeros ? draft.random.below(3) : 0);
        output[axis + 2] = (takesUsualSize && usualSize > 0 ? usualSize : output[axis + 2]) + outputPadding[axis];
    }
    draft.setList("OutputPadding", outputPadding);
    // A long sum runs over channels or along a window. Only the filter has both.
    const Index summedAxis = sizes.filter.back() > 16 ? sizes.filter.size() - 1 : isBackward ? 0 : 1;
    draft.tensor("InputTensor", isBackward ? sizes.features : sizes.image, Values().along(Lines::Kind::Sum, {}));
    draft.tensor("FilterTensor", sizes.filter, weights(1).along(Lines::Kind::Sum, {summedAxis}));
    draft.tensor("BiasTensor", perChannel(output.size(), output[1]), within(-4, 4));
    draft.tensor("OutputTensor", output);
}

/// The scale and zero point of an operand such as "A", as far as the operator has them. `sizesAt` gives their sizes.
template <typename SizesAt>
void quantization(Draft& draft, const std::string& operand, double scale, const SizesAt& sizesAt) {
    if (const std::string name = operand + "ScaleTensor"; draft.has(name)) {
        draft.tensor(name, sizesAt(draft.rankOf(name)), within(scale * 0.75, scale * 1.5));
    }
    if (const std::string name = operand + "ZeroPointTensor"; draft.has(name)) {
        const double middle = isSignedInteger(draft.typeOf(name)) ? 0 : 128;
        draft.tensor(name, sizesAt(draft.rankOf(name)), within(middle - 12, middle + 12));
    }
}

Dims oneElement(Index) {
    return {1};
}

constexpr double operandScale = 0.02;

/// The output scale at which few sums of `count` products of 8-bit operands saturate.
double sumScale(Draft& draft, const std::string& left, const std::string& right, Index count) {
    const auto isCentred = [&](const std::string& operand) {
        return draft.has(operand + "ZeroPointTensor") || isSignedInteger(draft.typeOf(operand + "Tensor"));
    };
    const auto terms = static_cast<double>(count);
    // One of a plan's sparse terms must be worth a step of the output.
    const double perTerm = draft.plan == nullptr ? 200 : 70;
    return operandScale * operandScale * perTerm * (isCentred(left) || isCentred(right) ? std::sqrt(terms) : terms);
}

void integerProduct(Draft& draft) {
    const ProductSizes sizes = drawProduct(draft);
    const Index rows = sizes.output[sizes.output.size() - 2];
    const auto perRow = [&](Index rank) {
        return draft.random.oneIn(2) ? Dims{1} : rank == 1 ? Dims{rows} : Dims{rows, 1};
    };
    const auto perColumn = [&](Index) { return Dims{draft.random.oneIn(2) ? 1 : sizes.output.back()}; };
    // The accumulator's width is an open point, so sums stay within INT32.
    const Values operands = {.integerBits =
                                 std::max<Index>(8, summands(DataType::Int32, sizes.a.back()).integerBits / 2 - 1)};

    draft.tensor("BTensor", sizes.b, operands);
    draft.tensor("OutputTensor", sizes.output);
    quantization(draft, "A", operandScale, perRow);
    quantization(draft, "B", operandScale, perColumn);
    quantization(draft, "Output", sumScale(draft, "A", "B", countingTerms(draft, sizes.a.back())), perRow);
    draft.tensor("ATensor", sizes.a, quantizedTerms(draft, "A", operands, {sizes.a.size() - 1}));
}

void integerConvolution(Draft& draft) {
    const ConvolutionSizes sizes = drawConvolution(draft);
    const Index channels = sizes.features[1];
    const auto perFilter = [&](Index rank) {
        const bool isDescribed = rank == 1 || rank == sizes.image.size();
        return isDescribed && draft.random.oneIn(2) ? perChannel(rank, channels) : Dims{1};
    };
    draft.tensor("InputTensor", sizes.image);

    draft.tensor("OutputTensor", sizes.features);
    if (draft.has("BiasTensor")) {
        draft.tensor("BiasTensor", perChannel(sizes.image.size(), channels), within(-5000, 5000));
    }
    quantization(draft, "Input", operandScale, oneElement);
    quantization(draft, "Filter", operandScale, perFilter);
    const Index terms = countingTerms(draft, sizes.filter[1]) * sizes.filter.from(2).product();
    quantization(draft, "Output", sumScale(draft, "Input", "Filter", terms), oneElement);
    draft.tensor("FilterTensor", sizes.filter, quantizedTerms(draft, "Filter", {}, {1}));
}

/// Powers of two put whole inputs exactly on ties.
Values scales(Draft& draft, double typical) {
    return draft.random.oneIn(4) ? within(2, 2) : within(typical / 2, typical * 2);
}

void linearQuantization(Draft& draft) {
    const DataType type = draft.typeOf("InputTensor");
    const bool quantizes = draft.is(ElementWiseQuantizeLinear);
    draft.anySizes("InputTensor", quantizes ? Values{.integerBits = 4} : summands(type, bitsOf(type) == 32 ? 4 : 1));
    if (quantizes) {
        draft.setType("ScaleTensor", isFloat(type) ? type : DataType::Float32);
    }
    draft.values("ScaleTensor", scales(draft, 0.05));
    draft.values("ZeroPointTensor", within(-100, 150));
}

void blockQuantization(Draft& draft, const char* realName, const char* quantizedName) {
    Dims parameters = draft.anySizes("InputTensor");
    for (Index& size : parameters) {
        const Index block = draft.random.pick<Index>({1, 2, 3, 4, 16, 32, size, size});
        size = size % block == 0 ? size / block : 1;
    }
    const bool hasFourBits = bitsOf(draft.typeOf(quantizedName)) == 4;
    draft.tensorTyped("QuantizationTensors", realName, parameters, scales(draft, hasFourBits ? 0.5 : 0.05));
    if (draft.choice<QuantizationType>("QuantizationType") == QuantizationType::ScaleZeroPoint) {
        draft.tensorTyped("QuantizationTensors", quantizedName, parameters, within(-100, 150));
    }
}

/// Rows, depth and columns, after `batchRank` sizes of batches. Kernels of their own serve one row, or one column.
Dims plannedProduct(Draft& draft, Index batchRank) {
    Plan& plan = *draft.plan;
    const std::string form =
        draft.is(Gemm) ? plan.form({"matrix", "one-row", "one-column"}) : plan.form({"matrix", "one-row"});
    const Dims batches = form == "matrix" ? plan.last(batchRank, {outer("batch"), outer("matrices")})
                                          : plan.last(batchRank, {outer("matrices", 1, 200)});
    return batches.followedBy({form == "one-row" ? 1 : plan.size(tiled("m", 2)), plan.size(joined("k")),
                               form == "one-column" ? 1 : plan.size(tiled("n", 2))});
}

ConvolutionSizes convolutionSizes(Draft& draft, Index batch, Index groups, const Dims& channels,
                                  const Windows& windows) {
    draft.set("GroupCount", groups);
    return {windows, Dims{batch, groups * channels[0]}.followedBy(windows.image),
            Dims{groups * channels[1], channels[0]}.followedBy(windows.sizes),
            Dims{batch, groups * channels[1]}.followedBy(windows.counts)};
}

ConvolutionSizes plannedConvolution(Draft& draft) {
    Plan& plan = *draft.plan;
    const std::string form = draft.is(Convolution)
                                 ? plan.form({"dense", "pointwise", "depthwise", "transposed", "wide"})
                                 : plan.form({"dense", "depthwise"});
    draft.setRanks(form == "dense" ? plan.number("rank", {4, 3, 5}) : 4);
    const Index rank = draft.rankOf("InputTensor") - 2;
    if (form == "wide") {
        return convolutionSizes(draft, 1, 1, {2, 2}, Windows::wide(draft, rank));
    }
    const Index batch = plan.size(outer("batch", 1, form == "dense" || form == "depthwise" ? INT64_MAX : 200));
    if (form == "depthwise") {
        const Index groups = plan.size(tiled("channels", 2));
        const Dims channels = {1, plan.number("multiplier", {1, 2})};
        return convolutionSizes(draft, batch, groups, channels, Windows::sliding(draft, rank));
    }
    // Each channel of a filter has a whole window, so only the smallest window goes past the last edge.
    const Index most = form == "pointwise" ? INT64_MAX : 16400;
    if (form == "transposed") {
        draft.set("Direction", static_cast<Index>(ConvolutionDirection::Backward));
        const Dims channels = {plan.size(tiled("channels", 1, most)), plan.size(joined("filters", 2, most))};
        return convolutionSizes(draft, batch, 1, channels, Windows::sliding(draft, rank, {3, 2, 4}, {2, 1}));
    }
    const Dims channels = {plan.size(joined("channels", 2, most)), plan.size(tiled("filters", 1, most))};
    const Index groups = plan.number("groups", {1, 3});
    return convolutionSizes(draft, batch, groups, channels,
                            form == "pointwise" ? Windows::sliding(draft, rank, {1}) : Windows::sliding(draft, rank));
}

} // namespace

Values quantizedTerms(Draft& draft, const std::string& operand, Values values, const Dims& axes) {
    if (draft.plan == nullptr || !draft.hasField("OutputScaleTensor")) {
        return values.along(Lines::Kind::Sum, axes);
    }
    const bool isSigned = isSignedInteger(draft.typeOf(operand + "Tensor"));
    const bool hasZeroPoint = draft.has(operand + "ZeroPointTensor");
    values.low = isSigned || hasZeroPoint ? -1 : 0;
    values = values.along(Lines::Kind::SparseSum, axes);
    if (hasZeroPoint) {
        values.lines.zero = isSigned ? 5 : 125;
        draft.values(operand + "ZeroPointTensor", within(values.lines.zero, values.lines.zero));
    }
    return values;
}

Index countingTerms(const Draft& draft, Index count) {
    return draft.plan == nullptr ? count : std::min(count, sparseTerms);
}

ProductSizes drawProduct(Draft& draft) {
    const Index batchRank = draft.rankOf("ATensor") - 2;
    Dims all = draft.plan != nullptr ? plannedProduct(draft, batchRank) : draft.sizes(batchRank, 4);
    if (draft.plan == nullptr) {
        all = all.followedBy(draft.sizes(3, draft.budget * workPerElement / all.product()));
    }
    const Dims batches = all.first(batchRank);
    const Dims sizes = all.from(batchRank);
    const Index rows = sizes[0];
    const Index depth = sizes[1];
    const Index columns = sizes[2];
    return {batches.followedBy({rows, depth}), batches.followedBy({depth, columns}),
            batches.followedBy({rows, columns})};
}

ConvolutionSizes drawConvolution(Draft& draft) {
    if (draft.plan != nullptr) {
        return plannedConvolution(draft);
    }
    const Index batch = draft.random.pick({1, 1, 2, 3});
    const bool isDepthwise = draft.random.oneIn(5);
    const Index groups = isDepthwise ? draft.random.between(2, 9) : draft.random.pick({1, 1, 1, 2, 3});
    const Index work = draft.budget * workPerElement / (batch * groups);
    const Dims channels = isDepthwise ? Dims{1, draft.random.between(1, 2)}
                                      : draft.sizes(2, static_cast<Index>(std::sqrt(static_cast<double>(work))));
    const Index pixels = work / channels.product() / (isDepthwise ? workPerElement : 1);
    const Dims image = draft.sizes(draft.rankOf("InputTensor") - 2, pixels);
    return convolutionSizes(draft, batch, groups, channels, Windows::drawn(draft, image));
}

void linearRecipe(Draft& draft) {
    if (draft.is(Gemm)) {
        gemm(draft);
    } else {
        convolution(draft);
    }
}

void quantizedRecipe(Draft& draft) {
    switch (draft.schema().type) {
    case ElementWiseQuantizeLinear:
    case ElementWiseDequantizeLinear:
        return linearQuantization(draft);
    case Quantize:
        return blockQuantization(draft, "InputTensor", "OutputTensor");
    case Dequantize:
        return blockQuantization(draft, "OutputTensor", "InputTensor");
    case DynamicQuantizeLinear: {
        const Values values = {.low = draft.random.oneIn(3) ? 1.0 : -4.0, .avoidsZero = true};
        draft.anySizes("InputTensor", values.along(Lines::Kind::Maximum, Dims::iota(draft.rankOf("InputTensor"))));
        draft.tensor("OutputScaleTensor", {1});
        return draft.tensor("OutputZeroPointTensor", {1});
    }
    case ElementWiseQuantizedLinearAdd:
        draft.anySizes("ATensor");
        quantization(draft, "A", operandScale, oneElement);
        quantization(draft, "B", operandScale, oneElement);
        return quantization(draft, "Output", 2 * operandScale, oneElement);
    case ConvolutionInteger:
    case QuantizedLinearConvolution:
        return integerConvolution(draft);
    default:
        return integerProduct(draft);
    }
}

} // namespace dmlref::generate
