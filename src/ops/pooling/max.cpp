// The three versions of MAX_POOLING, its gradient, and MAX_UNPOOLING.
#include "core/parallel.h"
#include "ops/exact_type.h"
#include "ops/indexing/elements.h"
#include "ops/pooling/pooling.h"
#include "ops/pooling/winners.h"
#include "ops/scan.h"
#include "simd/order.h"

#include <atomic>
#include <limits>

namespace dmlref::ops {
namespace {

/// DirectML does not say whether NaN wins.
void forEachWindowWithNan(const Windows& windows, const Tensor& input, FunctionRef<void(const Dims&)> body) {
    if (containsNan(input)) {
        // One task for each plane, because `body` may touch elements that windows share.
        parallelForEach(input.sizes.first(2), input.sizes.from(2).product(), [&](const Dims& plane) {
            const Dims counts = windows.counts().from(2);
            Dims at = Dims::filled(counts.size(), 0);
            do {
                if (const Dims window = plane.followedBy(at); containsNan(windows.elementsUnder(window, input))) {
                    body(window);
                }
            } while (advance(at, counts));
        });
    }
}

void findMaxima(const Pooling& pooling) {
    withExactType([&]<typename T>(T) { pooling.reduce<T>(simd::Reduction::Maximum, unchanged, unchanged); },
                  pooling.image);
}

void maxPool(const Pooling& pooling, const std::optional<Tensor>& indices) {
    const Tensor& output = pooling.pooled;
    const Windows windows = pooling.windows();
    findMaxima(pooling.inMemoryOrder());
    if (indices) {
        findWinners(pooling, *indices, 0);
    }
    pooling.forEachEmptyWindow([&](Index axis, Index window) {
        simd::fill(output.select(axis, window), Scalar::of(output.type, -std::numeric_limits<double>::infinity()));
        output.select(axis, window).markAllUndefined();
        if (indices) {
            indices->select(axis, window).markAllUndefined();
        }
    });
    if (output.undefined != nullptr) {
        forEachWindowWithNan(windows, pooling.image, [&](const Dims& window) {
            output.markUndefined(output.offsetOf(window));
            if (indices) {
                indices->markUndefined(indices->offsetOf(window));
            }
        });
    }
}

void maxPooling(const MaxPooling& op) {
    maxPool(poolingOf(op), std::nullopt);
}

template <typename Desc>
void maxPoolingWithIndices(const Desc& op) {
    maxPool(poolingOf(op), op.OutputIndicesTensor);
}

template <typename Real>
void maxPoolingGrad(const MaxPoolingGrad& op) {
    const Pooling pooling = Pooling{op.InputTensor, op.InputGradientTensor, poolingOf(op).fields}.inMemoryOrder();
    const Dims order = pooling.axisOrder();
    const Tensor input = op.InputTensor.permuted(order);
    const Tensor gradient = op.InputGradientTensor.permuted(order);
    const Windows windows = pooling.windows().permuted(order);
    // A large window overlaps many parts of the output, and should not be searched for each. Where the windows are too
    // many to remember, searching again costs little beside the rest.
    const bool remembers = gradient.count() <= 1 << 22;
    const ScratchMemory memory(remembers ? gradient.count() * sizeof(std::uint32_t) : 0);
    const Tensor allWinners = Tensor::over(memory.data(), DataType::Uint32, gradient.sizes);
    if (remembers) {
        Tensor inDescOrder = allWinners;
        inDescOrder.sizes = op.InputGradientTensor.sizes;
        for (Index axis = 0; axis < order.size(); ++axis) {
            inDescOrder.strides[order[axis]] = allWinners.strides[axis];
        }
        findWinners(pooling, inDescOrder, noWinner);
    }
    const Dims imageStrides = packedStrides(input.sizes);
    const auto addGradients = [&](const Box& part, simd::Block<Real> sums) {
        const Box overlapping = windows.over(part).overlapping();
        const Index partStart = dot(part.start, imageStrides); // a part is one run of positions
        const simd::Scratch<Index> room(std::min(overlapping.count(), simd::blockLength));
        forEachBlock<Real>(overlapping.of(gradient), [&](Index first, simd::Block<Real> terms) {
            const simd::Block<Index> winners = room.first(terms.size());
            if (remembers) {
                simd::read(overlapping.of(allWinners), first, winners);
            } else {
                listWinners(windows.only(overlapping), input, first, winners);
            }
            for (Index i = 0; i < terms.size(); ++i) {
                if (const Index at = winners[i] - partStart; at >= 0 && at < sums.size()) {
                    sums[at] += terms[i];
                }
            }
        });
    };
    sumIntoParts<Real>(op.OutputGradientTensor.permuted(order), addGradients, pooling.channelsLast);
    if (op.OutputGradientTensor.undefined != nullptr) {
        forEachWindowWithNan(pooling.windows(), op.InputTensor, [&](const Dims& window) {
            pooling.windows().elementsUnder(window, op.OutputGradientTensor).markAllUndefined();
        });
    }
}

/// From row-major positions of a view to their offsets, or to -1. Returns whether all were in range.
bool turnIntoOffsets(const Tensor& view, simd::Block<Index> positions) {
    const Index count = view.count();
    const Index width = view.sizes.back();
    bool allInRange = true;
    Index rowStart = 0;
    Index rowOffset = view.offset;
    for (Index& position : positions) {
        const bool inRange = position >= 0 && position < count;
        // Neighbours mostly lie in one row, which spares the divisions.
        if (inRange && (position < rowStart || position >= rowStart + width)) {
            rowStart = position / width * width;
            rowOffset = offsetAt(view, rowStart);
        }
        allInRange &= inRange;
        position = inRange ? rowOffset + (position - rowStart) * view.strides.back() : -1;
    }
    return allInRange;
}

void maxUnpooling(const MaxUnpooling& op) {
    const Tensor input = op.InputTensor.merged();
    const Tensor indices = op.IndicesTensor.merged();
    const Tensor output = op.OutputTensor.merged();
    std::atomic<bool> allInRange = true;
    // The body runs on one thread, as any two indices may be equal and the later must win.
    const auto forEachBlockOfPairs = [&](FunctionRef<void(simd::Block<Index> from, simd::Block<Index> to)> body) {
        constexpr Index piece = 4 * simd::blockLength;
        const simd::Scratch<Index> from(std::min(input.count(), 8 * piece));
        const simd::Scratch<Index> to(from.size());
        for (Index first = 0; first < input.count(); first += from.size()) {
            const Index count = std::min(from.size(), input.count() - first);
            parallelForEach(ceilDivide(count, piece), 4 * piece, [&](Index index) {
                const Index length = std::min(piece, count - index * piece);
                simd::listOffsets(input, first + index * piece, from.part(index * piece, length));
                simd::read(indices, first + index * piece, to.part(index * piece, length));
                if (!turnIntoOffsets(output, to.part(index * piece, length))) {
                    allInRange = false;
                }
            });
            body(from.first(count), to.first(count));
        }
    };
    simd::fill(output, {output.type, 0});
    forEachBlockOfPairs([&](simd::Block<Index> from, simd::Block<Index> to) { copyElements(input, from, output, to); });
    if (!allInRange) {
        output.markAllUndefined();
    } else if (output.undefined != nullptr) {
        forEachBlockOfPairs([&](simd::Block<Index> from, simd::Block<Index> to) {
            for (Index i = 0; i < to.size(); ++i) {
                if (!holdsCopy(input, from[i], output, to[i])) {
                    output.markUndefined(to[i]);
                }
            }
        });
    }
}

} // namespace

void addMaxPooling(Registry& registry) {
    registry.add<MaxPooling>(checkPooling, maxPooling);
    registry.add<MaxPooling1>(checkPooling, maxPoolingWithIndices);
    registry.add<MaxPooling2>(checkPooling, maxPoolingWithIndices);
    registry.add<MaxPoolingGrad>(checkPooling, maxPoolingGrad<double>, maxPoolingGrad<float>);
    registry.add<MaxUnpooling>(tableRulesOnly, maxUnpooling);
}

} // namespace dmlref::ops
