// LP_POOLING and LP_POOLING1. Both use double in fast mode too, as the square of a float may not be one.
#include "core/parallel.h"
#include "ops/pooling/pooling.h"
#include "ops/reading.h"

#include <cmath>

namespace dmlref::ops {
namespace {

using simd::Block;

/// The taps are divided by the largest, as a high power would leave even the range of a double.
double scaledNorm(const Tensor& taps, double p) {
    double largest = 0;
    forEachOffset(taps, [&](Index at) { largest = std::fmax(largest, std::abs(taps.load<double>(at))); });
    const double scale = std::isnormal(largest) ? largest : 1;
    double sum = 0;
    forEachOffset(taps, [&](Index at) { sum += std::pow(std::abs(taps.load<double>(at)) / scale, p); });
    return scale * std::pow(sum, 1 / p);
}

void norm(const Pooling& pooling, Index p) {
    if (p == 1) {
        const auto magnitude = [](Block<double> x) { simd::apply(simd::Unary::Abs, x); };
        pooling.reduce<double>(simd::Reduction::Sum, magnitude, unchanged);
    } else if (p == 2) {
        const auto square = [](Block<double> x) { x *= x; };
        const auto root = [](const Box&, Block<double> sums) { simd::apply(simd::Unary::Sqrt, sums); };
        pooling.reduce<double>(simd::Reduction::Sum, square, root);
    } else {
        const Windows windows = pooling.windows();
        parallelForEach(pooling.pooled.sizes, 32 * windows.mostTapsInside(), [&](const Dims& window) {
            pooling.pooled.set(window,
                               scaledNorm(windows.elementsUnder(window, pooling.image), static_cast<double>(p)));
        });
    }
}

template <typename Desc>
void checkLpPooling(const Desc& op) {
    checkPooling(op);
    byOurReading([&] { require(op.P >= 1, "P", op.P, "it must be at least 1"); });
}

template <typename Desc>
void lpPooling(const Desc& op) {
    norm(poolingOf(op).inMemoryOrder(), op.P);
}

} // namespace

void addLpPooling(Registry& registry) {
    registry.add<LpPooling>(checkLpPooling, lpPooling);
    registry.add<LpPooling1>(checkLpPooling, lpPooling);
}

} // namespace dmlref::ops
