// The GATHER and SCATTER operators, and ONE_HOT.
#include "core/parallel.h"
#include "ops/indexing/elements.h"
#include "ops/indexing/indexing.h"
#include "ops/indexing/lookup.h"
#include "ops/reading.h"
#include "ops/rules.h"
#include "simd/transfer.h"

namespace dmlref::ops {
namespace {

/// The last `count` sizes of a tensor, which a field of the desc says are the ones that count.
Dims countedSizes(const Tensor& tensor, const char* field, Index count, Index least) {
    require(count >= least && count <= tensor.rank(), field, count, "it must be from {} to the rank of {}, which is {}",
            least, tensor.name, tensor.rank());
    byOurReading([&] {
        requireOfSizes(tensor.sizes.first(tensor.rank() - count).product() == 1, tensor,
                       "{} is {}, so all sizes before the last {} must be 1", field, count, count);
    });
    return tensor.sizes.from(tensor.rank() - count);
}

/// Adds or drops leading ones, as far as it can, to get to `rank` sizes.
Dims alignedRight(Dims sizes, Index rank) {
    while (sizes.size() > rank && sizes[0] == 1) {
        sizes.erase(0);
    }
    return Dims::filled(std::max<Index>(rank - sizes.size(), 0), 1).followedBy(sizes);
}

/// Inserts axes at `axis` along which every element repeats.
Tensor repeatedOver(Tensor tensor, Index axis, const Dims& sizes) {
    for (const Index size : sizes) {
        tensor = tensor.repeated(axis++, size);
    }
    return tensor;
}

/// Each index as a tuple of one.
Tensor asTuples(const Tensor& indices) {
    return indices.repeated(indices.rank(), 1);
}

void checkGather(const Gather& op) {
    const Dims& input = op.InputTensor.sizes;
    requireAxis("Axis", op.Axis, op.InputTensor);
    const Dims indices = countedSizes(op.IndicesTensor, "IndexDimensions", op.IndexDimensions, 0);
    const Dims sizes = input.first(op.Axis).followedBy(indices).followedBy(input.from(op.Axis + 1));
    requireSizes(op.OutputTensor, alignedRight(sizes, input.size()),
                 "InputTensor.Sizes with the counted sizes of IndicesTensor in place of Axis");
}

void gather(const Gather& op) {
    const Tensor& input = op.InputTensor;
    const Tensor indices = op.IndicesTensor.withRank(op.IndexDimensions);
    gatherItems({.table = repeatedOver(input, op.Axis, indices.sizes),
                 .indices = asTuples(repeatedOver(indices, 0, input.sizes.first(op.Axis))),
                 .items = op.OutputTensor.withRank(input.rank() - 1 + indices.rank())});
}

template <typename Desc>
void checkElements(const Desc& op) {
    const Tensor& input = op.InputTensor;
    requireAxis("Axis", op.Axis, input);
    requireOfSizes(op.IndicesTensor.sizes.with(op.Axis, input.size(op.Axis)) == input.sizes, op.IndicesTensor,
                   "except along Axis {} it must equal InputTensor.Sizes, which is {}", op.Axis, input.sizes);
}

/// items[c] is table[c with indices[c] along the axis].
Lookup elementLookup(const Tensor& table, const Tensor& indices, const Tensor& items, Index axis) {
    Tensor lines = table.select(axis, 0).repeated(axis, indices.size(axis));
    lines.sizes.append(table.size(axis));
    lines.strides.append(table.stride(axis));
    return {lines, asTuples(indices), items};
}

void gatherElements(const GatherElements& op) {
    gatherItems(elementLookup(op.InputTensor, op.IndicesTensor, op.OutputTensor, op.Axis));
}

void scatterOntoCopy(const Tensor& input, const Tensor& output, const Lookup& lookup) {
    simd::copy(input, output);
    if (!scatterItems(lookup)) {
        output.markAllUndefined(); // a backend may have put that update anywhere
    }
}

void scatterElements(const ScatterElements& op) {
    scatterOntoCopy(op.InputTensor, op.OutputTensor,
                    elementLookup(op.OutputTensor, op.IndicesTensor, op.UpdatesTensor, op.Axis));
}

/// The fields of GATHER_ND1, of which GATHER_ND and SCATTER_ND have all but the batches.
struct TupleFields {
    const Tensor& indices;
    Index tableRank;
    Index indicesRank;
    Index batchRank;

    void check(const Tensor& table, const Tensor& items) const {
        const Dims entries = countedSizes(table, "InputDimensionCount", tableRank, 1);
        const Dims tuples = countedSizes(indices, "IndicesDimensionCount", indicesRank, 1);
        require(batchRank < tableRank && batchRank < indicesRank, "BatchDimensionCount", batchRank,
                "it must be below InputDimensionCount, which is {}, and IndicesDimensionCount, which is {}", tableRank,
                indicesRank);
        requireOfSizes(tuples.first(batchRank) == entries.first(batchRank), indices,
                       "its batch sizes must be those of InputTensor, which are {}", entries.first(batchRank));
        requireOfSizes(tuples.back() <= tableRank - batchRank, indices,
                       "its last size, the length of a tuple, must be at most the {} dimensions that can be indexed",
                       tableRank - batchRank);
        const Dims sizes = tuples.first(indicesRank - 1).followedBy(entries.from(batchRank + tuples.back()));
        requireSizes(items, alignedRight(sizes, std::max(table.rank(), sizes.size())),
                     "the counted sizes of IndicesTensor but the last, then those of InputTensor that a tuple leaves");
    }

    Lookup lookup(const Tensor& table, const Tensor& items) const {
        const Tensor tuples = indices.withRank(indicesRank);
        const Dims perBatch = tuples.sizes.first(indicesRank - 1).from(batchRank);
        return {.table = repeatedOver(table.withRank(tableRank), batchRank, perBatch),
                .indices = tuples,
                .items = items.withRank(indicesRank - 1 + tableRank - batchRank - tuples.size(-1))};
    }
};

template <typename Desc>
TupleFields tupleFieldsOf(const Desc& op) {
    TupleFields fields{op.IndicesTensor, op.InputDimensionCount, op.IndicesDimensionCount, 0};
    if constexpr (requires { op.BatchDimensionCount; }) {
        fields.batchRank = op.BatchDimensionCount;
    }
    return fields;
}

template <typename Desc>
void checkGatherNd(const Desc& op) {
    tupleFieldsOf(op).check(op.InputTensor, op.OutputTensor);
}

template <typename Desc>
void gatherNd(const Desc& op) {
    gatherItems(tupleFieldsOf(op).lookup(op.InputTensor, op.OutputTensor));
}

void checkScatterNd(const ScatterNd& op) {
    tupleFieldsOf(op).check(op.InputTensor, op.UpdatesTensor);
}

void scatterNd(const ScatterNd& op) {
    scatterOntoCopy(op.InputTensor, op.OutputTensor, tupleFieldsOf(op).lookup(op.OutputTensor, op.UpdatesTensor));
}

void checkOneHot(const OneHot& op) {
    requireAxis("Axis", op.Axis, op.OutputTensor);
    requireSizes(op.IndicesTensor, op.OutputTensor.sizes.with(op.Axis, 1), "OutputTensor.Sizes with 1 along Axis");
    requireOfSizes(op.ValuesTensor.count() >= 2, op.ValuesTensor, "it must hold at least two elements, off and on");
}

void oneHot(const OneHot& op) {
    const Tensor& output = op.OutputTensor;
    const Tensor values = op.ValuesTensor.merged();
    const Index on = values.offset + values.stride(-1);
    simd::copy(values.at(Dims::filled(values.rank(), 0)).broadcastTo(output.sizes), output);
    parallelForEach(op.IndicesTensor.sizes, 16, [&](const Dims& line) {
        const Position hot = loadPosition(op.IndicesTensor, op.IndicesTensor.offsetOf(line), output.size(op.Axis));
        if (hot.inRange) {
            copyElement(values, on, output, output.offsetOf(line) + hot.value * output.stride(op.Axis));
        }
    });
}

} // namespace

void addGatherAndScatter(Registry& registry) {
    registry.add<Gather>(checkGather, gather);
    registry.add<GatherElements>(checkElements, gatherElements);
    registry.add<GatherNd>(checkGatherNd, gatherNd);
    registry.add<GatherNd1>(checkGatherNd, gatherNd);
    registry.add<ScatterElements>(checkElements, scatterElements);
    registry.add<ScatterNd>(checkScatterNd, scatterNd);
    registry.add<OneHot>(checkOneHot, oneHot);
}

} // namespace dmlref::ops
