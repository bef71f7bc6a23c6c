// TOP_K, TOP_K1 and NONZERO_COORDINATES.
#include "core/parallel.h"
#include "ops/indexing/elements.h"
#include "ops/indexing/indexing.h"
#include "ops/rules.h"
#include "ops/scan.h"
#include "simd/lanes.h"
#include "simd/order.h"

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
    const std::uint64_t flipped = (0 - (bits >> 63)) | signBit; // all bits of a negative value, without a branch
    return std::isnan(value) ? UINT64_MAX : bits ^ flipped;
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

constexpr Index mostInserted = 16;

/// Fills `positions`, of which there are at most mostInserted, with those of a line's first candidates.
template <ComputeType T>
void insertEach(Block<T> line, AxisDirection direction, Block<Index> positions) {
    const std::uint64_t flip = direction == AxisDirection::Decreasing ? UINT64_MAX : 0;
    std::uint64_t keys[mostInserted];
    const Index last = positions.size() - 1;
    for (Index i = 0; i < line.size(); ++i) {
        const std::uint64_t key = keyOf(line[i]) ^ flip;
        if (i > last && key >= keys[last]) {
            continue;
        }
        Index place = std::min(i, last);
        for (; place > 0 && key < keys[place - 1]; --place) {
            keys[place] = keys[place - 1];
            positions[place] = positions[place - 1];
        }
        keys[place] = key;
        positions[place] = i;
    }
}

template <typename Desc>
void checkTopK(const Desc& op) {
    requireAxis("Axis", op.Axis, op.InputTensor);
    require(op.K >= 1 && op.K <= op.InputTensor.size(op.Axis), "K", op.K,
            "it must be from 1 to the size of InputTensor along Axis, which is {}", op.InputTensor.size(op.Axis));
    requireSizes(op.OutputValueTensor, op.InputTensor.sizes.with(op.Axis, op.K), "InputTensor.Sizes with K along Axis");
}

/// TOP_K with the axis last.
struct Selection {
    Tensor input;
    Tensor values;
    Tensor indices;
    AxisDirection direction;

    Dims lines() const { return input.sizes.first(input.rank() - 1); }

    void selectFromLongLines() const {
        const Index count = values.size(-1);
        // A very large K takes several passes, so that the candidates need less memory than the outputs.
        const Index perPass = std::max<Index>(count / 32, 1 << 16);
        parallelForEach(lines(), input.size(-1) * 8, [&](const Dims& at) {
            const Tensor line = input.at(at);
            const Index firstValue = values.offsetOf(at);
            const Index firstIndex = indices.offsetOf(at);
            Candidate previous{0, -1};
            for (Index k = 0; k < count;) {
                for (const Candidate& next : nextCandidates(line, direction, previous, std::min(perPass, count - k))) {
                    copyElement(line, line.offset + next.position * line.stride(0), values,
                                firstValue + k * values.stride(-1));
                    indices.store(firstIndex + k++ * indices.stride(-1), next.position);
                    previous = next;
                }
            }
        });
    }

    /// A block of lines at a time, by insertion.
    template <ComputeType T>
    void selectFewFromShortLines() const {
        const Index length = input.size(-1);
        const Index count = values.size(-1);
        const Tensor starts = input.select(-1, 0).merged();
        const Tensor targets = values.merged();
        parallelFor(starts.count(), length * 8, [&](Index begin, Index end) {
            const Index linesAtOnce = simd::blockLength / length;
            T elements[simd::blockLength];
            Index storage[4][simd::blockLength];
            for (Index first = begin; first < end; first += linesAtOnce) {
                const Index lines = std::min(linesAtOnce, end - first);
                const Block<Index> positions(storage[0], lines * count);
                const Block<Index> from(storage[1], lines * count);
                const Block<Index> to(storage[2], lines * count);
                const Block<Index> lineStarts(storage[3], lines);
                simd::read(input, first * length, Block<T>(elements, lines * length));
                simd::listOffsets(starts, first, lineStarts);
                simd::listOffsets(targets, first * count, to);
                for (Index line = 0; line < lines; ++line) {
                    insertEach(Block<T>(elements + line * length, length), direction,
                               positions.part(line * count, count));
                    for (Index k = line * count; k < (line + 1) * count; ++k) {
                        from[k] = lineStarts[line] + positions[k] * input.stride(-1);
                    }
                }
                copyElements(input, from, values, to);
                simd::write(indices, first * count, positions);
            }
        });
    }
};

void topK1(const TopK1& op) {
    const Selection selection{op.InputTensor.transposed(op.Axis, -1), op.OutputValueTensor.transposed(op.Axis, -1),
                              op.OutputIndexTensor.transposed(op.Axis, -1), op.AxisDirection};
    if (op.K <= mostInserted && selection.input.size(-1) <= simd::blockLength) {
        withComputeType<double>(op.InputTensor.type, [&]<typename T>(T) { selection.selectFewFromShortLines<T>(); });
    } else {
        selection.selectFromLongLines();
    }
    if ((selection.values.undefined != nullptr || selection.indices.undefined != nullptr) &&
        containsNan(op.InputTensor)) {
        parallelForEach(selection.lines(), selection.input.size(-1), [&](const Dims& at) {
            if (containsNan(selection.input.at(at))) {
                selection.values.at(at).markAllUndefined();
                selection.indices.at(at).markAllUndefined();
            }
        });
    }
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
    const auto withValues = [&](Index block, const auto& body) {
        const Index first = block * simd::blockLength;
        float storage[simd::blockLength];
        const Block values(storage, std::min(simd::blockLength, input.count() - first));
        simd::read(input, first, values);
        body(first, values);
    };
    std::vector<Index> firstRow(blocks + 1);
    parallelForEach(blocks, simd::blockLength, [&](Index block) {
        withValues(block, [&](Index, Block<float> values) {
            simd::transform([](float x) { return x != 0; }, values);
            firstRow[block + 1] = static_cast<Index>(simd::sum(values));
        });
    });
    std::partial_sum(firstRow.begin(), firstRow.end(), firstRow.begin());
    const Index rank = input.rank();
    parallelForEach(blocks, simd::blockLength * rank, [&](Index block) {
        const simd::Scratch<Index> found((std::min(simd::blockLength, input.count()) + 1) * rank);
        withValues(block, [&](Index first, Block<float> values) {
            // Every element is noted, and a zero then overwritten, which spares the processor a guess.
            Index* next = found.data();
            Dims at = coordinatesOf(first, input.sizes);
            for (Index i = 0; i < values.size(); ++i, advance(at, input.sizes)) {
                for (Index axis = 0; axis < rank; ++axis) {
                    next[axis] = at[axis];
                }
                next += rank * Index{values[i] != 0};
            }
        });
        if (const Index count = firstRow[block + 1] - firstRow[block]; count > 0) {
            simd::write(rows, firstRow[block] * rank, found.first(count * rank));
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
