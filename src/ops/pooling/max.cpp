// The three versions of MAX_POOLING, its gradient, and MAX_UNPOOLING.
#include "core/parallel.h"
#include "ops/indexing/elements.h"
#include "ops/pooling/pooling.h"
#include "ops/scan.h"

#include <limits>

namespace dmlref::ops {
namespace {

/// Of an empty window. No element has this position, as a tensor has at most this many.
constexpr Index noWinner = UINT32_MAX;

/// The row-major position in the whole input of a window's first greatest tap. NaN loses to any number.
template <ComputeType T>
Index winnerOf(const Windows& windows, const Dims& window, const Tensor& input) {
    const Tensor taps = windows.elementsUnder(window, input);
    Index tap = 0;
    Index winner = -1;
    T greatest = 0;
    forEachOffset(taps, [&](Index at) {
        const T value = taps.load<T>(at);
        if (winner < 0 || value > greatest || (std::isnan(greatest) && !std::isnan(value))) {
            greatest = value;
            winner = tap;
        }
        ++tap;
    });
    if (winner < 0) {
        return noWinner;
    }
    const Tensor positions = windows.elementsUnder(window, Tensor::over(nullptr, input.type, input.sizes));
    return positions.offsetOf(coordinatesOf(winner, positions.sizes));
}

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
    const DataType type = pooling.image.type;
    // Choosing a value rounds nothing, so the narrowest type that holds every input will do.
    if (isFloat(type) || bitsOf(type) <= 16) {
        pooling.reduce<float>(simd::Reduction::Maximum, unchanged, unchanged);
    } else if (type == DataType::Uint64) {
        pooling.reduce<std::uint64_t>(simd::Reduction::Maximum, unchanged, unchanged);
    } else {
        pooling.reduce<std::int64_t>(simd::Reduction::Maximum, unchanged, unchanged);
    }
}

void findWinners(const Windows& windows, const Tensor& input, const Tensor& indices) {
    withComputeType<float>(input.type, [&]<typename T>(T) {
        parallelForEach(indices.sizes, 64 + 4 * windows.mostTapsInside(), [&](const Dims& window) {
            const Index winner = winnerOf<T>(windows, window, input);
            indices.set(window, winner == noWinner ? 0 : winner);
        });
    });
}

void maxPool(const Pooling& pooling, const std::optional<Tensor>& indices) {
    const Tensor& output = pooling.pooled;
    const Windows windows = pooling.windows();
    findMaxima(pooling);
    if (indices) {
        findWinners(windows, pooling.image, *indices);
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

void maxPoolingGrad(const MaxPoolingGrad& op) {
    const Tensor& input = op.InputTensor;
    const Tensor& gradient = op.InputGradientTensor;
    const Windows windows = poolingOf(op).windows();
    // A large window overlaps many parts of the output, and should not be searched for each. Where the windows are too
    // many to remember, searching again costs little beside the rest.
    std::vector<std::uint32_t> winners(gradient.count() <= 1 << 22 ? gradient.count() : 0);
    const Dims windowStrides = packedStrides(gradient.sizes);
    if (!winners.empty()) {
        parallelForEach(gradient.sizes, 64 + 4 * windows.mostTapsInside(), [&](const Dims& window) {
            winners[dot(window, windowStrides)] = static_cast<std::uint32_t>(winnerOf<float>(windows, window, input));
        });
    }
    const Dims imageStrides = packedStrides(input.sizes);
    const auto addWindow = [&](const Dims& window, const Box& part, const Windows&, simd::Block<double> sums) {
        const Index winner =
            winners.empty() ? winnerOf<float>(windows, window, input) : winners[dot(window, windowStrides)];
        const Index at = winner - dot(part.start, imageStrides); // a part is one run of positions
        if (at >= 0 && at < sums.size()) {
            sums[at] += gradient.get<double>(window);
        }
    };
    sumIntoImage<double>(op.OutputGradientTensor, windows, addWindow);
    if (op.OutputGradientTensor.undefined != nullptr) {
        forEachWindowWithNan(windows, input, [&](const Dims& window) {
            windows.elementsUnder(window, op.OutputGradientTensor).markAllUndefined();
        });
    }
}

void maxUnpooling(const MaxUnpooling& op) {
    const Tensor& input = op.InputTensor;
    const Tensor output = op.OutputTensor.merged();
    bool allInRange = true;
    // On one thread, as any two indices may be equal and the later must win.
    const auto forEachElement = [&](FunctionRef<void(Index from, Index to)> body) {
        Dims at = Dims::filled(input.rank(), 0);
        do {
            const Position position = loadPosition(op.IndicesTensor, op.IndicesTensor.offsetOf(at), output.count());
            if (position.inRange) {
                body(input.offsetOf(at), output.offsetOf(coordinatesOf(position.value, output.sizes)));
            }
            allInRange &= position.inRange;
        } while (advance(at, input.sizes));
    };
    simd::fill(output, {output.type, 0});
    forEachElement([&](Index from, Index to) { copyElement(input, from, output, to); });
    if (!allInRange) {
        output.markAllUndefined();
    } else if (output.undefined != nullptr) {
        forEachElement([&](Index from, Index to) {
            if (!holdsCopy(input, from, output, to)) {
                output.markUndefined(to);
            }
        });
    }
}

} // namespace

void addMaxPooling(Registry& registry) {
    registry.add<MaxPooling>(checkPooling, maxPooling);
    registry.add<MaxPooling1>(checkPooling, maxPoolingWithIndices);
    registry.add<MaxPooling2>(checkPooling, maxPoolingWithIndices);
    registry.add<MaxPoolingGrad>(checkPooling, maxPoolingGrad);
    registry.add<MaxUnpooling>(tableRulesOnly, maxUnpooling);
}

} // namespace dmlref::ops
