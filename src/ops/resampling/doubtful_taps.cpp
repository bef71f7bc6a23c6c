#include "ops/resampling/doubtful_taps.h"

namespace dmlref::ops {

std::vector<Tap> tapsAround(Filter filter, double coordinate, double doubt, Index size,
                            const model::Arithmetic& arithmetic, double scale) {
    const Taps exact(filter, coordinate, size, scale);
    const bool isLost = !std::isfinite(doubt);
    const Index first = isLost ? 0 : Taps(filter, coordinate - doubt, size, scale).first();
    const Index last = isLost ? size - 1 : Taps(filter, coordinate + doubt, size, scale).last();
    // A blend's weight is rounded, and moves with the coordinate: as fast as it, or for a wide triangle at most twice
    // its scale, which an edge element reaches. The nearest element's weight jumps.
    const bool blends = filter == Filter::Linear || filter == Filter::Antialiased;
    const double slope = filter == Filter::Antialiased ? 2 * scale : 1;
    // Direct3D's texture units keep 8 fraction bits of a coordinate.
    const double ofWeight =
        2 * arithmetic.steps.epsilon + (arithmetic.allows(Allowance::FixedPointWeights) ? 0x1p-8 : 0);
    const double change = first == last ? 0 : blends && !isLost ? std::min(slope * (doubt + ofWeight), 1.0) : 1;
    std::vector<Tap> taps;
    for (Index position = first; position <= last; ++position) {
        const double weight = position >= exact.first() && position <= exact.last() ? exact.weight(position) : 0;
        taps.push_back({position, weight, weight + change});
    }
    return taps;
}

Error errorOfBlend(Index count, double magnitude, double mostMagnitude, const model::Arithmetic& arithmetic) {
    // Three roundings for each of four axes' weights, a division, and the product with the weight.
    constexpr Index stepsOfWeights = 19;
    return Error::upTo(std::abs(mostMagnitude - magnitude)) +
           model::worstCaseOfSum(count + stepsOfWeights, mostMagnitude, arithmetic);
}

} // namespace dmlref::ops
