#include "oracle/bounds/taps.h"

#include "oracle/model/sum.h"

namespace dmlref::oracle {

std::vector<Tap> tapsAround(ops::Filter filter, double coordinate, double doubt, Index size, const Format& format,
                            double scale) {
    const ops::Taps exact(filter, coordinate, size, scale);
    const bool isLost = !std::isfinite(doubt);
    const Index first = isLost ? 0 : ops::Taps(filter, coordinate - doubt, size, scale).first();
    const Index last = isLost ? size - 1 : ops::Taps(filter, coordinate + doubt, size, scale).last();
    // A blend's weight is rounded, and moves with the coordinate: as fast as it, or for a wide triangle at most twice
    // its scale, which an edge element reaches. The nearest element's weight jumps.
    const bool blends = filter == ops::Filter::Linear || filter == ops::Filter::Antialiased;
    const double slope = filter == ops::Filter::Antialiased ? 2 * scale : 1;
    const double change = first == last       ? 0
                          : blends && !isLost ? std::min(slope * (doubt + 2 * format.epsilon), 1.0)
                                              : 1;
    std::vector<Tap> taps;
    for (Index position = first; position <= last; ++position) {
        const double weight = position >= exact.first() && position <= exact.last() ? exact.weight(position) : 0;
        taps.push_back({position, weight, weight + change});
    }
    return taps;
}

Error errorOfBlend(Index count, double magnitude, double mostMagnitude, const Arithmetic& arithmetic) {
    // Three roundings for each of four axes' weights, and a division.
    constexpr Index stepsOfWeights = 17;
    return Error::upTo(std::abs(mostMagnitude - magnitude)) +
           worstCaseOfSum(count + stepsOfWeights, mostMagnitude, *arithmetic.steps);
}

} // namespace dmlref::oracle
