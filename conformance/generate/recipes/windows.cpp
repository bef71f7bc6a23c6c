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

void unpooling(Draft& draft) {
    const Dims input = draft.sizes(4, draft.budget / 4);
    const Dims output = {input[0], input[1], input[2] * 2, input[3] * 2 - draft.random.below(2)};
    const std::vector<Index> targets = draft.random.permutation(output.product());
    draft.tensor("InputTensor", input);
    draft.tensor("IndicesTensor", input, listed({targets.begin(), targets.begin() + input.product()}));
    draft.tensor("OutputTensor", output);
    draft.specials = allSpecials;
    draft.outputSizeIsDetermined = false;
}

void poolingQuantization(Draft& draft, const Dims& image) {
    const auto parameter = [&](const char* name, const Values& values) {
        const bool isPerChannel = draft.rankOf(name) == 4 && image.size() == 4 && draft.random.oneIn(2);
        draft.tensor(name, isPerChannel ? Dims{1, image[1], 1, 1} : Dims{1}, values);
    };
    parameter("InputScaleTensor", within(0.02, 0.04));
    parameter("OutputScaleTensor", within(0.02, 0.04));
    parameter("InputZeroPointTensor", within(-40, 140));
    parameter("OutputZeroPointTensor", within(-40, 140));
}

} // namespace

Windows::Windows(Draft& draft, const Dims& imageSizes) : image(imageSizes) {
    Random& random = draft.random;
    const bool isDilated = draft.hasField("Dilations") && random.oneIn(2);
    const bool isPadded = !random.oneIn(3);
    const bool isGlobal = random.oneIn(10);
    for (Index axis = 0; axis < image.size(); ++axis) {
        dilations.append(isDilated && !isGlobal ? random.between(1, 3) : 1);
        const Index fitting = ceilDivide(image[axis], dilations[axis]);
        const Index most = sizes.product() > 16 ? 1 : 5;
        sizes.append(isGlobal ? image[axis] : std::min({fitting, most, random.pick<Index>({1, 2, 2, 3, 3, 3, 4, 5})}));
        strides.append(random.pick({1, 1, 2, 2, 3}));
        const Index mostPadding = isPadded && !isGlobal ? std::min<Index>(extent(axis) - 1, 3) : 0;
        startPadding.append(random.between(0, mostPadding));
        endPadding.append(random.oneIn(2) ? startPadding[axis] : random.between(0, mostPadding));
        counts.append((image[axis] + startPadding[axis] + endPadding[axis] - extent(axis)) / strides[axis] + 1);
    }
    draft.setList("Strides", strides);
    draft.setList("StartPadding", startPadding);
    draft.setList("EndPadding", endPadding);
    if (draft.hasField("Dilations")) {
        draft.setList("Dilations", dilations);
    }
}

void poolingRecipe(Draft& draft) {
    if (draft.is(MaxUnpooling)) {
        return unpooling(draft);
    }
    const bool isGradient = draft.hasField("InputGradientTensor");
    const char* imageName = isGradient ? "OutputGradientTensor" : "InputTensor";
    const Dims planes = draft.sizes(2, 6);
    const Windows windows(draft, draft.sizes(draft.rankOf(imageName) - 2, draft.budget / planes.product()));
    const Dims image = planes.followedBy(windows.image);
    // The divisor of a window that overhangs the padding is an open point.
    const bool roundsUp = !isGradient && !draft.flag("IncludePadding") && draft.random.oneIn(3);
    draft.setList("WindowSize", windows.sizes);
    draft.tensor(imageName, image);
    draft.tensor(isGradient ? "InputGradientTensor" : "OutputTensor",
                 planes.followedBy(roundsUp ? roundedUpCounts(windows) : windows.counts));
    if (draft.hasField("P")) {
        const Index power = draft.random.pick({1, 2, 2, 3});
        draft.set("P", power);
        draft.values("InputTensor", subject(power == 2 ? -4 : 0, 4)); // the page's formula has no absolute value
    } else if (draft.is(QuantizedLinearAveragePooling)) {
        poolingQuantization(draft, image);
    } else if (!draft.hasField("IncludePadding") && !isGradient) {
        draft.specials = allSpecialsButNan;
    }
}

} // namespace dmlref::generate
