// Operators that take or give indices. Every index is in range, and no element is scattered to twice.
#include "generate/recipes/recipes.h"

#include <algorithm>

namespace dmlref::generate {
namespace {

using enum OperatorType;

Values indicesBelow(Index size) {
    return within(static_cast<double>(-size), static_cast<double>(size - 1));
}

/// The position itself or, if the indices are signed, perhaps the same counted from the end.
double spelled(Draft& draft, Index position, Index size) {
    const bool fromEnd = isSignedInteger(draft.typeOf("IndicesTensor")) && draft.random.oneIn(3);
    return static_cast<double>(fromEnd ? position - size : position);
}

void gather(Draft& draft) {
    const Index rank = draft.rankOf("InputTensor");
    const Index indexRank = draft.random.between(0, rank);
    const Index inputRank = draft.random.between(1, std::min(rank, rank - indexRank + 1));
    const Index axis = draft.random.below(inputRank);
    const Dims output = draft.sizes(inputRank - 1 + indexRank);
    const Index size = draft.random.between(1, 5);
    const Dims after = output.from(axis + indexRank);
    draft.set("Axis", rank - inputRank + axis);
    draft.set("IndexDimensions", indexRank);
    draft.tensor("InputTensor", output.first(axis).followedBy({size}).followedBy(after));
    draft.tensor("IndicesTensor", output.from(axis).first(indexRank), indicesBelow(size));
    draft.tensor("OutputTensor", output);
}

void gatherElements(Draft& draft) {
    const Dims input = draft.anySizes("InputTensor");
    const Index axis = draft.anyAxis(input.size());
    draft.tensor("IndicesTensor", input.with(axis, draft.random.between(1, input[axis] + 1)),
                 indicesBelow(input[axis]));
}

void scatterElements(Draft& draft) {
    const Dims input = draft.anySizes("InputTensor");
    const Index axis = draft.anyAxis(input.size());
    const Dims sizes = input.with(axis, draft.random.between(1, input[axis]));
    const Dims strides = packedStrides(sizes);
    const Dims lines = sizes.with(axis, 1);
    std::vector<double> indices(sizes.product());
    for (Index line = 0; line < lines.product(); ++line) {
        const Index start = dot(coordinatesOf(line, lines), strides);
        const std::vector<Index> targets = draft.random.permutation(input[axis]);
        for (Index position = 0; position < sizes[axis]; ++position) {
            indices[start + position * strides[axis]] = spelled(draft, targets[position], input[axis]);
        }
    }
    draft.tensor("IndicesTensor", sizes, listed(std::move(indices)));
}

/// GATHER_ND, GATHER_ND1 and SCATTER_ND.
void tuples(Draft& draft) {
    Random& random = draft.random;
    const Index rank = draft.rankOf("InputTensor");
    const Index inputRank = random.between(1, rank);
    const Index indicesRank = random.between(1, rank);
    const Index batchRank = draft.is(GatherNd1) ? random.below(std::min(inputRank, indicesRank)) : 0;
    const Index length =
        random.between(std::max<Index>(1, indicesRank - 1 + inputRank - batchRank - rank), inputRank - batchRank);
    const Dims input = draft.sizes(inputRank);
    const Dims indexed = input.from(batchRank).first(length);
    Dims rows = draft.sizes(indicesRank - 1 - batchRank, indexed.product());
    while (rows.product() > indexed.product()) {
        --*std::max_element(rows.begin(), rows.end());
    }
    rows = input.first(batchRank).followedBy(rows);

    const std::vector<Index> distinct = random.permutation(indexed.product());
    std::vector<double> indices;
    for (Index row = 0; row < rows.product(); ++row) {
        const Dims tuple = coordinatesOf(draft.is(ScatterNd) ? distinct[row] : random.pick(distinct), indexed);
        for (Index axis = 0; axis < length; ++axis) {
            indices.push_back(spelled(draft, tuple[axis], indexed[axis]));
        }
    }
    draft.set("InputDimensionCount", inputRank);
    draft.set("IndicesDimensionCount", indicesRank);
    if (draft.is(GatherNd1)) {
        draft.set("BatchDimensionCount", batchRank);
    }
    draft.tensor("InputTensor", input);
    draft.tensor("IndicesTensor", rows.followedBy({length}), listed(std::move(indices)));
    draft.tensor(draft.is(ScatterNd) ? "UpdatesTensor" : "OutputTensor",
                 rows.followedBy(input.from(batchRank + length)));
}

void oneHot(Draft& draft) {
    const Dims output = draft.anySizes("OutputTensor");
    const Index axis = draft.anyAxis(output.size());
    draft.tensor("IndicesTensor", output.with(axis, 1), indicesBelow(output[axis]));
    draft.tensor("ValuesTensor", {draft.random.between(2, 3)});
    draft.outputSizeIsDetermined = axis != 0;
}

void topK(Draft& draft) {
    const Dims input = draft.anySizes("InputTensor");
    const Index axis = draft.anyAxis(input.size());
    const Index k = draft.random.between(1, draft.random.oneIn(2) ? input[axis] : std::min<Index>(input[axis], 4));
    draft.set("K", k);
    draft.tensor("OutputValueTensor", input.with(axis, k));
    draft.specials = allSpecialsButNan;
}

void nonzeroCoordinates(Draft& draft) {
    const Dims input = draft.sizes(draft.rankOf("InputTensor"));
    std::vector<double> elements(input.product());
    for (double& element : elements) {
        element = draft.random.pick({0.0, -0.0, 1.0, 2.0, 100.0});
    }
    const Index leadingOnes =
        std::find_if(input.begin(), input.end() - 1, [](Index size) { return size > 1; }) - input.begin();
    draft.tensor("InputTensor", input, draft.random.oneIn(3) ? within(-1, 1) : listed(std::move(elements)));
    draft.tensor("OutputCountTensor", {1});
    draft.tensor("OutputCoordinatesTensor", {input.product(), input.size() - draft.random.between(0, leadingOnes)});
}

} // namespace

void indexingRecipe(Draft& draft) {
    draft.specials = allSpecials;
    switch (draft.schema().type) {
    case Gather:
        return gather(draft);
    case GatherElements:
        return gatherElements(draft);
    case ScatterElements:
        return scatterElements(draft);
    case OneHot:
        return oneHot(draft);
    case TopK:
    case TopK1:
        return topK(draft);
    case NonzeroCoordinates:
        return nonzeroCoordinates(draft);
    default:
        return tuples(draft);
    }
}

} // namespace dmlref::generate
