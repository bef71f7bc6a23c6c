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

/// The last position, the first, and one at a tile's edge, before others at random.
Values reachingIndices(Draft& draft, Index size, Index count) {
    const auto edge = static_cast<Index>(std::bit_floor(static_cast<std::uint64_t>(size - 1)));
    const Dims leading = {size - 1, 0, edge};
    std::vector<double> indices;
    for (Index position = 0; position < count; ++position) {
        indices.push_back(
            spelled(draft, position < leading.size() ? leading[position] : draft.random.below(size), size));
    }
    std::reverse(indices.begin(), indices.end());
    return listed(std::move(indices));
}

Values indicesInto(Draft& draft, Index size, Index count) {
    return draft.plan == nullptr ? indicesBelow(size) : reachingIndices(draft, size, count);
}

/// Rows of a table, as in an embedding, or its columns.
void plannedGather(Draft& draft) {
    Plan& plan = *draft.plan;
    const Index rank = draft.rankOf("InputTensor");
    const bool takesRows = plan.form({"rows", "columns"}) == "rows" && rank > 1;
    const Index entries = plan.size(tiled("entries", 3));
    const Index count = plan.size(tiled("indices", 3));
    const Index width = rank > 1 ? plan.size(tiled("width")) : 1;
    const auto table = [&](Index length) {
        return takesRows ? Dims{length, width} : rank > 1 ? Dims{width, length} : Dims{length};
    };
    draft.set("Axis", rank - (takesRows ? 2 : 1));
    draft.set("IndexDimensions", 1);
    draft.tensor("InputTensor", table(entries));
    draft.tensor("IndicesTensor", {count}, reachingIndices(draft, entries, count));
    draft.tensor("OutputTensor", table(count));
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
    const auto [input, axes] = draft.alongAxes(draft.rankOf("InputTensor"), 1);
    const Index size = input[axes[0]];
    const Dims sizes = input.with(axes[0], draft.plan == nullptr ? draft.random.between(1, size + 1) : size + 1);
    draft.tensor("InputTensor", input);
    draft.tensor("IndicesTensor", sizes, indicesInto(draft, size, sizes.product()));
}

void scatterElements(Draft& draft) {
    const auto [input, axes] = draft.alongAxes(draft.rankOf("InputTensor"), 1);
    const Index axis = axes[0];
    const bool replacesAll = draft.plan != nullptr && draft.plan->choose({"updates", {"all", "some"}}) == 0;
    const Index most = draft.plan != nullptr ? input[axis] - 1 : input[axis];
    const Dims sizes = input.with(axis, replacesAll ? input[axis] : draft.random.between(1, most));
    draft.tensor("InputTensor", input);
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

struct TupleSizes {
    Dims input;
    /// Those of the indices but for the last.
    Dims rows;
    Index batchRank;
    /// The coordinates in a tuple.
    Index length;
};

TupleSizes drawnTuples(Draft& draft) {
    Random& random = draft.random;
    const Index rank = draft.rankOf("InputTensor");
    const Index inputRank = random.between(1, rank);
    const Index indicesRank = random.between(1, rank);
    const Index batchRank = draft.is(GatherNd1) ? random.below(std::min(inputRank, indicesRank)) : 0;
    const Index length =
        random.between(std::max<Index>(1, indicesRank - 1 + inputRank - batchRank - rank), inputRank - batchRank);
    const Dims input = draft.sizes(inputRank);
    const Index most = input.from(batchRank).first(length).product();
    Dims rows = draft.sizes(indicesRank - 1 - batchRank, most);
    while (rows.product() > most) {
        --*std::max_element(rows.begin(), rows.end());
    }
    return {input, input.first(batchRank).followedBy(rows), batchRank, length};
}

TupleSizes plannedTuples(Draft& draft) {
    Plan& plan = *draft.plan;
    const Index entries = plan.size(tiled("entries", 3));
    const Index count = plan.size(tiled("indices", 3));
    const Dims input = {draft.is(ScatterNd) ? std::max(entries, count + 1) : entries, plan.size(tiled("width"))};
    return {input, {count}, 0, plan.number("coordinates", {1, 2})};
}

/// GATHER_ND, GATHER_ND1 and SCATTER_ND.
void tuples(Draft& draft) {
    Random& random = draft.random;
    const bool isPlanned = draft.plan != nullptr && draft.rankOf("InputTensor") > 1;
    const auto [input, rows, batchRank, length] = isPlanned ? plannedTuples(draft) : drawnTuples(draft);
    const Dims indexed = input.from(batchRank).first(length);
    std::vector<Index> distinct = random.permutation(indexed.product());
    if (isPlanned) { // the last entry is always among them
        std::iter_swap(distinct.begin(), std::max_element(distinct.begin(), distinct.end()));
    }
    std::vector<double> indices;
    for (Index row = 0; row < rows.product(); ++row) {
        const Dims tuple =
            coordinatesOf(draft.is(ScatterNd) || row == 0 ? distinct[row] : random.pick(distinct), indexed);
        for (Index axis = 0; axis < length; ++axis) {
            indices.push_back(spelled(draft, tuple[axis], indexed[axis]));
        }
    }
    draft.set("InputDimensionCount", input.size());
    draft.set("IndicesDimensionCount", rows.size() + 1);
    if (draft.is(GatherNd1)) {
        draft.set("BatchDimensionCount", batchRank);
    }
    draft.tensor("InputTensor", input);
    draft.tensor("IndicesTensor", rows.followedBy({length}), listed(std::move(indices)));
    draft.tensor(draft.is(ScatterNd) ? "UpdatesTensor" : "OutputTensor",
                 rows.followedBy(input.from(batchRank + length)));
}

void oneHot(Draft& draft) {
    const auto [output, axes] = draft.alongAxes(draft.rankOf("OutputTensor"), 1);
    const Index axis = axes[0];
    draft.tensor("OutputTensor", output);
    draft.tensor("IndicesTensor", output.with(axis, 1),
                 indicesInto(draft, output[axis], output.product() / output[axis]));
    draft.tensor("ValuesTensor", {draft.random.between(2, 3)});
    draft.outputSizeIsDetermined = axis != 0;
}

void topK(Draft& draft) {
    const auto [input, axes] = draft.alongAxes(draft.rankOf("InputTensor"));
    const Index axis = axes[0];
    const Index most = draft.random.oneIn(2) ? input[axis] : std::min<Index>(input[axis], 4);
    // The usual K takes in every heavy element.
    const Index k = draft.plan == nullptr ? draft.random.between(1, most)
                                          : std::min(input[axis], draft.plan->number("k", {31, 1, 5, 4099}));
    const bool takesLeast =
        draft.is(TopK1) && draft.choice<AxisDirection>("AxisDirection") == AxisDirection::Increasing;
    draft.tensor("InputTensor", input, Values().along(takesLeast ? Lines::Kind::Minimum : Lines::Kind::Maximum, axes));
    draft.set("K", k);
    draft.tensor("OutputValueTensor", input.with(axis, k));
    draft.specials = allSpecialsButNan;
}

void nonzeroCoordinates(Draft& draft) {
    const Dims input = draft.shape(draft.rankOf("InputTensor"), draft.budget);
    std::vector<double> elements(input.product());
    for (double& element : elements) {
        element = draft.random.pick({0.0, -0.0, 1.0, 2.0, 100.0});
    }
    elements.back() = 3;
    const Index leadingOnes =
        std::find_if(input.begin(), input.end() - 1, [](Index size) { return size > 1; }) - input.begin();
    draft.tensor("InputTensor", input,
                 draft.plan == nullptr && draft.random.oneIn(3) ? within(-1, 1) : listed(std::move(elements)));
    draft.tensor("OutputCountTensor", {1});
    draft.tensor("OutputCoordinatesTensor", {input.product(), input.size() - draft.random.between(0, leadingOnes)});
}

} // namespace

void indexingRecipe(Draft& draft) {
    draft.specials = allSpecials;
    switch (draft.schema().type) {
    case Gather:
        return draft.plan == nullptr ? gather(draft) : plannedGather(draft);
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
