// Sliding windows, and the pooling operators.
#include "generate/recipes/recipes.h"

#include <algorithm>

namespace dmlref::generate {
namespace {

using enum OperatorType;

/// Adds the window that ceil mode would, wherever it starts inside the image.
Dims roundedUpCounts(const Windows& windows) {
    Dims counts = windows.counts;
    for (Index axis = 0; axis < counts.size(); ++axis) {
        const Index nextStart = counts[axis] * windows.strides[axis] - windows.startPadding[axis];
        const Index lastEnd = nextStart - windows.strides[axis] + windows.extent(axis);
        if (nextStart < windows.image[axis] && lastEnd < windows.image[axis] + windows.endPadding[axis]) {
            ++counts[axis];
        }
    }
    return counts;
}

Windows setFields(Draft& draft, const Windows& windows) {
    draft.setList("Strides", windows.strides);
    draft.setList("StartPadding", windows.startPadding);
    draft.setList("EndPadding", windows.endPadding);
    if (draft.hasField("Dilations")) {
        draft.setList("Dilations", windows.dilations);
    }
    return windows;
}

struct PoolingSizes {
    /// Batch and channels.
    Dims planes;
    Windows windows;
};

PoolingSizes drawnPooling(Draft& draft, const char* imageName) {
    const Dims planes = draft.sizes(2, 6);
    return {planes, Windows::drawn(draft, draft.sizes(draft.rankOf(imageName) - 2, draft.budget / planes.product()))};
}

PoolingSizes plannedPooling(Draft& draft, const char* imageName) {
    Plan& plan = *draft.plan;
    const std::string form = plan.form({"sliding", "global", "wide"});
    if (form == "sliding") {
        draft.setRanks(plan.number("rank", {4, 5}));
        const Dims planes = plan.last(2, {outer("batch"), outer("channels")});
        return {planes, Windows::sliding(draft, draft.rankOf(imageName) - 2)};
    }
    const Index rank = draft.rankOf(imageName) - 2;
    if (form == "wide") {
        return {{1, 2}, Windows::wide(draft, rank)};
    }
    const Dims planes = plan.last(2, {outer("batch", 1, 200), tiled("channels", 2)});
    return {planes, Windows::global(draft, plan.last(rank, {outer("height", 1, 4200), joined("width")}))};
}

void unpooling(Draft& draft) {
    const Dims input = draft.shape(4, draft.budget / 4);
    const Dims output = {input[0], input[1], input[2] * 2, input[3] * 2 - draft.random.below(2)};
    const std::vector<Index> targets = draft.random.permutation(output.product());
    draft.tensor("InputTensor", input);
    draft.tensor("IndicesTensor", input, listed({targets.begin(), targets.begin() + input.product()}));
    draft.tensor("OutputTensor", output);
    draft.specials = allSpecials;
    draft.outputSizeIsDetermined = false;
}

/// A long line along `axes` has `count` terms.
void poolingQuantization(Draft& draft, const Dims& image, const Dims& axes, Index count) {
    const auto parameter = [&](const char* name, const Values& values) {
        const bool isPerChannel = draft.rankOf(name) == 4 && image.size() == 4 && draft.random.oneIn(2);
        draft.tensor(name, isPerChannel ? Dims{1, image[1], 1, 1} : Dims{1}, values);
    };
    parameter("InputScaleTensor", within(0.02, 0.04));
    const double share =
        axes.empty() ? 1 : static_cast<double>(countingTerms(draft, count)) / static_cast<double>(count);
    parameter("OutputScaleTensor", within(0.02 * share, 0.04 * share));
    parameter("InputZeroPointTensor", within(-40, 140));
    parameter("OutputZeroPointTensor", within(-40, 140));
    if (!axes.empty()) {
        draft.values("InputTensor", quantizedTerms(draft, "Input", {}, axes));
    }
}

} // namespace

Windows Windows::drawn(Draft& draft, const Dims& imageSizes) {
    Random& random = draft.random;
    if (random.oneIn(10)) {
        return global(draft, imageSizes);
    }
    Windows windows = {imageSizes};
    auto& [image, sizes, strides, dilations, startPadding, endPadding, counts] = windows;
    const bool isDilated = draft.hasField("Dilations") && random.oneIn(2);
    const bool isPadded = !random.oneIn(3);
    for (Index axis = 0; axis < image.size(); ++axis) {
        dilations.append(isDilated ? random.between(1, 3) : 1);
        const Index fitting = ceilDivide(image[axis], dilations[axis]);
        const Index most = sizes.product() > 16 ? 1 : 5;
        sizes.append(std::min({fitting, most, random.pick<Index>({1, 2, 2, 3, 3, 3, 4, 5})}));
        strides.append(random.pick({1, 1, 2, 2, 3}));
        const Index mostPadding = isPadded ? std::min<Index>(windows.extent(axis) - 1, 3) : 0;
        startPadding.append(random.between(0, mostPadding));
        endPadding.append(random.oneIn(2) ? startPadding[axis] : random.between(0, mostPadding));
        counts.append((image[axis] + startPadding[axis] + endPadding[axis] - windows.extent(axis)) / strides[axis] + 1);
    }
    return setFields(draft, windows);
}

Windows Windows::sliding(Draft& draft, Index rank, const std::vector<Index>& windowSizes,
                         const std::vector<Index>& steps) {
    Plan& plan = *draft.plan;
    const Index size = plan.number("window", windowSizes);
    const Index stride = plan.number("stride", steps);
    const Index dilation = draft.hasField("Dilations") && size > 1 ? plan.number("dilation", {1, 2}) : 1;
    const Index padding = plan.number("padding", {(size - 1) / 2 * dilation, 0});
    const auto each = [&](Index value) { return Dims::filled(rank, value); };
    Windows windows = {{}, each(size), each(stride), each(dilation), each(padding), each(padding)};
    windows.counts = plan.last(rank, {outer("depth"), tiled("height"), tiled("width")});
    for (Index axis = 0; axis < rank; ++axis) {
        // As in networks, a padded image is a multiple of the stride.
        const Index spare = padding > 0 ? stride - 1 : 0;
        windows.image.append((windows.counts[axis] - 1) * stride + windows.extent(axis) - 2 * padding + spare);
    }
    return setFields(draft, windows);
}

Windows Windows::wide(Draft& draft, Index rank) {
    const Index size = draft.plan->size(joined("window", 2, 4200));
    Windows windows = global(draft, Dims::filled(rank, 1).with(rank - 1, size));
    windows.counts.back() = draft.plan->size(outer("width", 2, 200));
    windows.image.back() += windows.counts.back() - 1;
    return windows;
}

Windows Windows::global(Draft& draft, const Dims& imageSizes) {
    const Dims ones = Dims::filled(imageSizes.size(), 1);
    const Dims zeros = Dims::filled(imageSizes.size(), 0);
    return setFields(draft, {imageSizes, imageSizes, ones, ones, zeros, zeros, ones});
}

void poolingRecipe(Draft& draft) {
    if (draft.is(MaxUnpooling)) {
        return unpooling(draft);
    }
    const bool isGradient = draft.hasField("InputGradientTensor");
    const char* imageName = isGradient ? "OutputGradientTensor" : "InputTensor";
    const auto [planes, windows] =
        draft.plan == nullptr ? drawnPooling(draft, imageName) : plannedPooling(draft, imageName);
    const Dims image = planes.followedBy(windows.image);
    // The divisor of a window that overhangs the padding is an open point.
    const bool roundsUp =
        !isGradient && !draft.flag("IncludePadding") && draft.plan == nullptr && draft.random.oneIn(3);
    draft.setList("WindowSize", windows.sizes);
    const Index power = draft.plan == nullptr ? draft.random.pick({1, 2, 2, 3}) : 2;
    const bool isAverage = draft.hasField("IncludePadding");
    const bool isOneWindow = windows.sizes == windows.image && windows.counts.product() == 1 && !isGradient;
    const Dims axes =
        isOneWindow || (draft.plan != nullptr && windows.sizes.back() > 16) ? Dims::iota(image.size()).from(2) : Dims();
    // The page's formula for LP pooling has no absolute value.
    const Values pixels = draft.hasField("P") ? subject(power == 2 ? -4 : 0, 4).along(Lines::Kind::Squares, axes)
                          : isAverage         ? Values().along(Lines::Kind::Sum, axes)
                          : axes.empty()      ? Values()
                                              : Values().along(Lines::Kind::Maximum, axes);
    draft.tensor(imageName, image, isGradient ? std::nullopt : std::optional(pixels));
    draft.tensor(isGradient ? "InputGradientTensor" : "OutputTensor",
                 planes.followedBy(roundsUp ? roundedUpCounts(windows) : windows.counts));
    if (draft.hasField("P")) {
        draft.set("P", power);
    } else if (draft.is(QuantizedLinearAveragePooling)) {
        poolingQuantization(draft, image, axes, windows.sizes.product());
    } else if (!isAverage && !isGradient) {
        draft.specials = allSpecialsButNan;
    }
}

} // namespace dmlref::generate
