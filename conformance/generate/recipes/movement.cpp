// Operators that copy or fill.
#include "generate/recipes/recipes.h"

#include <algorithm>

namespace dmlref::generate {
namespace {

using enum OperatorType;

/// A plan gives the sizes of the part. It leaves out an element at the start of its longest axis, and steps along that.
void plannedSlice(Draft& draft, const char* wholeName, const char* partName) {
    const Dims part = draft.shape(draft.rankOf(wholeName), draft.budget);
    const Index axis = std::max_element(part.begin(), part.end()) - part.begin();
    const Index step =
        draft.plan->number("step", draft.is(Slice) ? std::vector<Index>{1, 2} : std::vector<Index>{1, 2, -1});
    const Dims spans = part.with(axis, (part[axis] - 1) * std::abs(step) + 1);
    const std::string prefix = draft.is(Slice) ? "" : "InputWindow";
    draft.setList(prefix + "Offsets", Dims::filled(part.size(), 0).with(axis, 1));
    draft.setList(prefix + "Sizes", draft.is(Slice) ? part : spans);
    draft.setList(prefix + "Strides", Dims::filled(part.size(), 1).with(axis, step));
    draft.tensor(wholeName, spans.with(axis, spans[axis] + 2));
    draft.tensor(partName, part);
}

void slice(Draft& draft) {
    if (draft.plan != nullptr) {
        return plannedSlice(draft, "InputTensor", "OutputTensor");
    }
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
    if (draft.plan != nullptr) {
        return plannedSlice(draft, wholeName, partName);
    }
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
    const auto [whole, axes] = draft.alongAxes(draft.rankOf(wholeName), 1);
    const Index axis = axes[0];
    const Index wanted =
        draft.plan == nullptr ? draft.random.pick<Index>({1, 2, 3, 4, 9}) : draft.plan->number("pieces", {2, 33});
    draft.tensor(wholeName, whole);
    Index rest = whole[axis];
    for (Index count = std::min(rest, wanted); count > 0; --count) {
        const Index length = count == 1 ? rest : draft.random.between(1, rest / count);
        draft.tensor(piecesName, whole.with(axis, length));
        rest -= length;
    }
}

void padding(Draft& draft) {
    const DataType type = draft.typeOf("InputTensor");
    const auto mode = draft.choice<PaddingMode>("PaddingMode");
    const Dims input = draft.shape(draft.rankOf("InputTensor"), draft.budget / 2);
    Dims start = Dims::filled(input.size(), 0);
    Dims end = start;
    Dims output = input;
    for (const Index axis : draft.random.permutation(input.size())) {
        const bool isUndescribed = mode == PaddingMode::Reflection && input[axis] == 1;
        const bool hasRoom = draft.plan == nullptr ? output.product() <= draft.budget : input[axis] > 1;
        if (!isUndescribed && hasRoom) {
            const Index most = std::min<Index>(mode == PaddingMode::Wrap ? input[axis] : 2 * input[axis], 5);
            start[axis] = draft.plan == nullptr ? draft.random.between(0, most) : 1;
            end[axis] = draft.plan == nullptr ? draft.random.between(0, most) : std::min<Index>(2, input[axis] / 3);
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
    const Index block = draft.plan == nullptr ? draft.random.pick({1, 2, 2, 3, 4}) : 2;
    const Dims sizes = draft.shape(4, draft.budget / (block * block));
    draft.set("BlockSize", block);
    draft.tensor(spatialName, {sizes[0], sizes[1], sizes[2] * block, sizes[3] * block});
    draft.tensor(deepName, sizes.with(1, sizes[1] * block * block));
}

void tile(Draft& draft) {
    const Index rank = draft.rankOf("InputTensor");
    const Dims repeats =
        draft.plan == nullptr ? draft.sizes(rank, 8) : Dims::filled(rank, 1).with(draft.random.below(rank), 2);
    Dims sizes = draft.shape(rank, draft.budget / 4);
    draft.setList("Repeats", repeats);
    draft.tensor("InputTensor", sizes);
    for (Index axis = 0; axis < rank; ++axis) {
        sizes[axis] *= repeats[axis];
    }
    draft.tensor("OutputTensor", sizes);
}

void reverseSubsequences(Draft& draft) {
    const auto [sizes, axes] = draft.alongAxes(draft.rankOf("InputTensor"), 1);
    const auto length = static_cast<double>(sizes[axes[0]]);
    draft.tensor("InputTensor", sizes);
    draft.tensor("SequenceLengthsTensor", sizes.with(axes[0], 1),
                 within(draft.plan == nullptr ? 0 : length - 1, length + 1));
}

void columns(Draft& draft, const char* imageName, const char* columnsName) {
    const Index rank = draft.rankOf(imageName);
    const bool isPlanned = draft.plan != nullptr;
    const Dims drawn = isPlanned ? draft.plan->last(2, {outer("batch", 1, 16400), outer("channels", 1, 16400)})
                                 : draft.sizes(rank, draft.budget / 2);
    const Windows windows =
        isPlanned ? Windows::sliding(draft, rank - 2, {2, 3}) : Windows::drawn(draft, drawn.from(2));
    const Dims image = drawn.first(2).followedBy(windows.image);
    std::optional<Values> values;
    if (draft.is(Fold)) {
        values = summands(draft.typeOf(columnsName), windows.sizes.product()).along(Lines::Kind::Sum, {});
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
    const Dims sizes = draft.shape(draft.rankOf("OutputTensor"), std::min(draft.budget, room / 4));
    const auto step = static_cast<double>(std::clamp<Index>(room / sizes.product(), 0, 1000));
    draft.tensor("OutputTensor", sizes);
    draft.setScalar("ValueStart", drawScalar(type, summands(type, 2), draft.random));
    const Values floatSteps = draft.plan == nullptr ? within(-1, 1) : within(0.25, 0.25);
    draft.setScalar("ValueDelta", drawScalar(type, isFloat(type) ? floatSteps : within(-step, step), draft.random));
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
    const auto diagonal = [&] {
        const Index rows = sizes[sizes.size() - 2];
        // A plan's diagonal ends in the last element, which lies past every tile edge.
        return draft.plan == nullptr ? draft.random.between(-rows, sizes.back()) : sizes.back() - rows;
    };
    if (draft.is(DiagonalMatrix)) {
        draft.set("Offset", diagonal());
        return draft.setNumber("Value", draft.plan == nullptr ? exactNumber(draft, type) : 3);
    }
    draft.setScalar("Value", drawScalar(type, {.avoidsZero = true}, draft.random));
    if (draft.is(DiagonalMatrix1)) {
        draft.set("DiagonalFillBegin", draft.random.oneIn(4) ? INT32_MIN : diagonal());
        draft.set("DiagonalFillEnd", draft.plan != nullptr || draft.random.oneIn(4) ? INT32_MAX : diagonal());
    }
}

} // namespace dmlref::generate
