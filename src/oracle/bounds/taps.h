// Interpolation weights when the coordinate is in doubt.
#pragma once

#include "ops/resampling/sampling.h"
#include "oracle/model/estimate.h"

#include <vector>

namespace dmlref::oracle {

/// An element that a backend may read for a coordinate.
struct Tap {
    Index position;
    double weight;
    /// The weight, plus the most that a backend's may differ from it.
    double most;
};

/// `doubt` is the largest error of the coordinate; `scale` is as for ops::Taps.
std::vector<Tap> tapsAround(ops::Filter filter, double coordinate, double doubt, Index size, const Format& format,
                            double scale = 1);

/// The error of a weighted sum of `count` terms. Its terms' magnitudes add up to `magnitude`, and to `mostMagnitude`
/// with each weight at its most.
Error errorOfBlend(Index count, double magnitude, double mostMagnitude, const Arithmetic& arithmetic);

} // namespace dmlref::oracle
