// TOP_K, TOP_K1 and NONZERO_COORDINATES.
#include "core/parallel.h"
#include "ops/indexing/elements.h"
#include "ops/indexing/indexing.h"
#include "ops/rules.h"
#include "ops/scan.h"

#include <cmath>
#include <numeric>

namespace dmlref::ops {
namespace {

using simd::Block;

/// An element of a line. TOP_K lists them in rising order.
struct Candidate {
    std::uint64_t key;
    Index position;

    bool operator<(const Candidate& other) const {
        return key < other.key || (key == other.key && position < other.position);
    }
};

constexpr std::uint64_t signBit = std::uint64_t{1} << 63;

/// Keys rise with the value. NaN is the largest, and the zeros are equal.
std::uint64_t keyOf(double value) {
    const auto bits = std::bit_cast<std::uint64_t>(value + 0.0);
    return std::isnan(value) ? UINT64_MAX : value < 0 ? ~bits : bits | signBit;
}
std::uint64_t keyOf(std::int64_t value) {
    return static_cast<std::uint64_t>(value) ^ signBit;
}
std::uint64_t keyOf(std::uint64_t value) {
    return value;
}

void keepFirst(std::vector<Candidate>& candidates, Index count) {
    std::nth_element(candidates.begin(), candidates.begin() + count - 1, candidates.end());
    candidates.resize(count);
}

/// The first `count` candidates of a line that come after `previous`, in order.
std::vector<Candidate> nextCandidates(const Tensor& line, AxisDirection direction, Candidate previous, Index count) {
    const std::uint64_t flip = direction == AxisDirection::Decreasing ? UINT64_MAX : 0;
    const Index capacity = 2 * count + 16;
    std::vector<Candidate> candidates;
    candidates.reserve(capacity);
    Candidate cut{UINT64_MAX, INT64_MAX};
    withComputeType<double>(line.type, [&]<typename T>(T) {
        forEachBlock<T>(line, [&](Index first, Block<T> values) {
            for (Index i = 0; i < values.size(); ++i) {
                const Candidate candidate{keyOf(values[i]) ^ flip, first + i};
                if (candidate < cut && previous < candidate) {
                    candidates.push_back(candidate);
                }
                if (std::ssize(candidates) == capacity) {
                    keepFirst(candidates, count);
                    cut = candidates.back();
                }
            }
        });
    });
    keepFirst(candidates, count);
    std::sort(candidates.begin(), candidates.end());
    return candidates;
}

template <typename Desc>
void checkTopK(const Desc& op) {
    requireAxis("Axis", op.Axis, op.InputTensor);
    require(op.K >= 1 && op.K <= op.InputTensor.size(op.Axis), "K", op.K,
            "it must be from 1 to the size of InputTensor along Axis, which is {}", op.InputTensor.size(op.Axis));
    requireSizes(op.OutputValueTensor, op.InputTensor.sizes.with(op.Axis, op.K), "InputTensor.Sizes with K along Axis");
}

void topK1(const TopK1& op) {
    const Tensor input = op.InputTensor.transposed(op.Axis, -1);
    const Tensor outputValues = op.OutputValueTensor.transposed(op.Axis, -1);
    const Tensor outputIndices = op.OutputIndexTensor.transposed(op.Axis, -1);
    // A very large K takes several passes, so that the candidates need less memory than the outputs.
    const Index perPass = std::max<Index>(op.K / 32, 1 << 16);
    parallelForEach(input.sizes.first(input.rank() - 1), input.size(-1) * 8, [&](const Dims& at) {
        const Tensor line = input.at(at);
        const Tensor values = outputValues.at(at);
        const Tensor indices = outputIndices.at(at);
        Candidate previous{0, -1};
        for (Index k = 0; k < op.K;) {
            for (const Candidate& next :
                 nextCandidates(line, op.AxisDirection, previous, std::min(perPass, op.K - k))) {
                copyElement(line, line.offsetOf({next.position}), values, values.offsetOf({k}));
                indices.set({k++}, next.position);
                previous = next;
            }
        }
        if ((values.undefined != nullptr || indices.undefined != nullptr) && containsNan(line)) {
            values.markAllUndefined();
            indices.markAllUndefined();
        }
    });
}

void topK(const TopK& op) {
    topK1({op.InputTensor, op.OutputValueTensor, op.OutputIndexTensor, op.Axis, op.K, AxisDirection::Decreasing});
}

void checkNonzeroCoordinates(const NonzeroCoordinates& op) {
    const Tensor& input = op.InputTensor;
    const Tensor& coordinates = op.OutputCoordinatesTensor;
    requireOfSizes(op.OutputCountTensor.count() == 1, op.OutputCountTensor, "every size must be 1");
    requireOfSizes(coordinates.size(-2) == input.count() && coordinates.count() == input.count() * coordinates.size(-1),
                   coordinates, "it must be [1, ..., M, N], where M is the element count of InputTensor, which is {}",
                   input.count());
    const Index columns = coordinates.size(-1);
    requireOfSizes(columns <= input.rank() && input.sizes.first(input.rank() - columns).product() == 1, coordinates,
                   "its last size must be the rank of InputTensor, less some of the leading ones of its Sizes {}",
                   input.sizes);
}

void nonzeroCoordinates(const NonzeroCoordinates& op) {
    const Tensor rows = op.OutputCoordinatesTensor.withRank(2);
    const Tensor input = op.InputTensor.withRank(rows.size(1));
    const Index blocks = ceilDivide(input.count(), simd::blockLength);
    // As a float, every value of the supported types is zero only if it was zero.
    const auto forEachNonzero = [&](Index block, const auto& body) {
        const Index first = block * simd::blockLength;
        float storage[simd::blockLength];
        const Block values(storage, std::min(simd::blockLength, input.count() - first));
        simd::read(input, first, values);
        Dims at = coordinatesOf(first, input.sizes);
        for (Index i = 0; i < values.size(); ++i, advance(at, input.sizes)) {
            if (values[i] != 0) {
                body(at);
            }
        }
    };
    std::vector<Index> firstRow(blocks + 1);
    parallelForEach(blocks, simd::blockLength, [&](Index block) {
        Index count = 0;
        forEachNonzero(block, [&](const Dims&) { ++count; });
        firstRow[block + 1] = count;
    });
    std::partial_sum(firstRow.begin(), firstRow.end(), firstRow.begin());
    parallelForEach(blocks, simd::blockLength * input.rank(), [&](Index block) {
        const simd::Scratch<Index> found(std::min(simd::blockLength, input.count()) * input.rank());
        Index* next = found.data();
        forEachNonzero(block, [&](const Dims& at) { next = std::copy(at.begin(), at.end(), next); });
        if (const Index count = firstRow[block + 1] - firstRow[block]; count > 0) {
            simd::write(rows, firstRow[block] * input.rank(), found.first(count * input.rank()));
        }
    });
    const Index count = firstRow.back();
    op.OutputCountTensor.store(op.OutputCountTensor.offset, count);
    if (count < rows.size(0)) {
        const Tensor unused = rows.slice(0, count, rows.size(0) - count);
        simd::fill(unused, {unused.type, 0});
        unused.markAllUndefined();
    }
}

} // namespace

void addSearching(Registry& registry) {
    registry.add<TopK>(checkTopK, topK);
    registry.add<TopK1>(checkTopK, topK1);
    registry.add<NonzeroCoordinates>(checkNonzeroCoordinates, nonzeroCoordinates);
}

} // namespace dmlref::ops
