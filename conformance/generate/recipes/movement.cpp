// Operators that copy or fill.
#include "generate/recipes/recipes.h"

#include <algorithm>

namespace dmlref::generate {
namespace {

using enum OperatorType;

void slice(Draft& draft) {
    const Dims input = draft.anySizes("InputTensor");
    Dims offsets;
    Dims counts;
    Dims strides;
    for (const Index size : input) {
        offsets.append(draft.random.oneIn(2) ? 0 : draft.random.below(ceilDivide(size, 2)));
        strides.append(draft.random.pick({1, 1, 1, 2, 3}));
        const Index most = ceilDivide(size - offsets.back(), strides.back());
        counts.append(draft.random.between(ceilDivide(most * 2, 3), most));
    }
    draft.setList("Offsets", offsets);
    draft.setList("Sizes", counts);
    draft.setList("Strides", strides);
    draft.tensor("OutputTensor", counts);
}

void windowSlice(Draft& draft, const char* wholeName, const char* partName) {
    const Dims whole = draft.anySizes(wholeName);
    Dims offsets;
    Dims spans;
    Dims strides;
    Dims part;
    for (const Index size : whole) {
        spans.append(draft.random.between(ceilDivide(size * 2, 3), size));
        offsets.append(draft.random.between(0, size - spans.back()));
        strides.append(draft.random.pick({1, 1, 1, -1, -1, 2, -2, 3}));
        const Index most = ceilDivide(spans.back(), std::abs(strides.back()));
        part.append(draft.is(Slice1) && draft.random.oneIn(8) ? draft.random.between(1, most) : most);
    }
    draft.setList("InputWindowOffsets", offsets);
    draft.setList("InputWindowSizes", spans);
    draft.setList("InputWindowStrides", strides);
    draft.tensor(partName, part);
    draft.outputSizeIsDetermined = false;
}

void pieces(Draft& draft, const char* wholeName, const char* piecesName) {
    const Dims whole = draft.anySizes(wholeName);
    const Index axis = draft.anyAxis(whole.size());
    Index rest = whole[axis];
    for (Index count = std::min(rest, draft.random.pick<Index>({1, 2, 3, 4, 9})); count > 0; --count) {
        const Index length = count == 1 ? rest : draft.random.between(1, rest / count);
        draft.tensor(piecesName, whole.with(axis, length));
        rest -= length;
    }
}

void padding(Draft& draft) {
    const DataType type = draft.typeOf("InputTensor");
    const auto mode = draft.choice<PaddingMode>("PaddingMode");
    const Dims input = draft.sizes(draft.rankOf("InputTensor"), draft.budget / 2);
    Dims start = Dims::filled(input.size(), 0);
    Dims end = start;
    Dims output = input;
    for (const Index axis : draft.random.permutation(input.size())) {
        const bool isUndescribed = mode == PaddingMode::Reflection && input[axis] == 1;
        if (!isUndescribed && output.product() <= draft.budget) {
            const Index most = std::min<Index>(mode == PaddingMode::Wrap ? input[axis] : 2 * input[axis], 5);
            start[axis] = draft.random.between(0, most);
            end[axis] = draft.random.between(0, most);
            output[axis] += start[axis] + end[axis];
        }
    }
    draft.tensor("InputTensor", input);
    draft.tensor("OutputTensor", output);
    draft.setList("StartPadding", start);
    draft.setList("EndPadding", end);
    if (draft.is(Padding1)) {
        draft.setScalar("PaddingValue", drawScalar(type, {}, draft.random));
    } else {
        draft.setNumber("PaddingValue", exactNumber(draft, type));
    }
}

void blocks(Draft& draft, const char* spatialName, const char* deepName) {
    const Index block = draft.random.pick({1, 2, 2, 3, 4});
    const Dims sizes = draft.sizes(4, draft.budget / (block * block));
    draft.set("BlockSize", block);
    draft.tensor(spatialName, {sizes[0], sizes[1], sizes[2] * block, sizes[3] * block});
    draft.tensor(deepName, sizes.with(1, sizes[1] * block * block));
}

void tile(Draft& draft) {
    const Index rank = draft.rankOf("InputTensor");
    const Dims repeats = draft.sizes(rank, 8);
    Dims sizes = draft.sizes(rank, draft.budget / 4);
    draft.setList("Repeats", repeats);
    draft.tensor("InputTensor", sizes);
    for (Index axis = 0; axis < rank; ++axis) {
        sizes[axis] *= repeats[axis];
    }
    draft.tensor("OutputTensor", sizes);
}

void reverseSubsequences(Draft& draft) {
    const Dims sizes = draft.anySizes("InputTensor");
    const Index axis = draft.anyAxis(sizes.size());
    draft.tensor("SequenceLengthsTensor", sizes.with(axis, 1), within(0, static_cast<double>(sizes[axis] + 1)));
}

void columns(Draft& draft, const char* imageName, const char* columnsName) {
    const Dims image = draft.sizes(draft.rankOf(imageName), draft.budget / 2);
    const Windows windows(draft, image.from(2));
    std::optional<Values> values;
    if (draft.is(Fold)) {
        values = summands(draft.typeOf(columnsName), windows.sizes.product());
        draft.specials = {};
    }
    draft.setList("WindowSizes", windows.sizes);
    draft.tensor(imageName, image);
    draft.tensor(columnsName, {image[0], image[1] * windows.sizes.product(), windows.counts.product()}, values);
}

/// A sequence that stays within its type.
void sequence(Draft& draft, DataType type) {
    const Index bits = isFloat(type) ? 16 : std::min<Index>(magnitudeBits(type), 32);
    const Index room = Index{1} << (bits - 1);
    const Dims sizes = draft.sizes(draft.rankOf("OutputTensor"), std::min(draft.budget, room / 4));
    const auto step = static_cast<double>(std::clamp<Index>(room / sizes.product(), 0, 1000));
    draft.tensor("OutputTensor", sizes);
    draft.setScalar("ValueStart", drawScalar(type, summands(type, 2), draft.random));
    draft.setScalar("ValueDelta", drawScalar(type, isFloat(type) ? within(-1, 1) : within(-step, step), draft.random));
}

void randomBits(Draft& draft) {
    // A counter that is about to carry, or any.
    const double highest = UINT32_MAX;
    draft.tensor("InputStateTensor", {6}, draft.random.oneIn(3) ? within(highest - 1, highest) : within(0, highest));
}

} // namespace

void movementRecipe(Draft& draft) {
    draft.specials = allSpecials;
    switch (draft.schema().type) {
    case Slice:
        return slice(draft);
    case Slice1:
        return windowSlice(draft, "InputTensor", "OutputTensor");
    case SliceGrad:
        return windowSlice(draft, "OutputGradientTensor", "InputGradientTensor");
    case Split:
        return pieces(draft, "InputTensor", "OutputTensors");
    case Join:
        return pieces(draft, "OutputTensor", "InputTensors");
    case Padding:
    case Padding1:
        return padding(draft);
    case SpaceToDepth:
    case SpaceToDepth1:
        return blocks(draft, "InputTensor", "OutputTensor");
    case DepthToSpace:
    case DepthToSpace1:
        return blocks(draft, "OutputTensor", "InputTensor");
    case Tile:
        return tile(draft);
    case ReverseSubsequences:
        return reverseSubsequences(draft);
    case Fold:
        return columns(draft, "OutputTensor", "InputTensor");
    default:
        return columns(draft, "InputTensor", "OutputTensor");
    }
}

void fillRecipe(Draft& draft) {
    const DataType type = draft.typeOf("OutputTensor");
    draft.specials = allSpecials;
    draft.outputSizeIsDetermined = draft.has("InputTensor");
    if (draft.is(FillValueSequence)) {
        return sequence(draft, type);
    }
    const Dims sizes = draft.anySizes("OutputTensor");
    if (draft.is(RandomGenerator)) {
        return randomBits(draft);
    }
    const auto diagonal = [&] { return draft.random.between(-sizes[sizes.size() - 2], sizes.back()); };
    if (draft.is(DiagonalMatrix)) {
        draft.set("Offset", diagonal());
        return draft.setNumber("Value", exactNumber(draft, type));
    }
    draft.setScalar("Value", drawScalar(type, {}, draft.random));
    if (draft.is(DiagonalMatrix1)) {
        draft.set("DiagonalFillBegin", draft.random.oneIn(4) ? INT32_MIN : diagonal());
        draft.set("DiagonalFillEnd", draft.random.oneIn(4) ? INT32_MAX : diagonal());
    }
}

} // namespace dmlref::generate
