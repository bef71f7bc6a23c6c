// Interpolation weights when the coordinate is in doubt.
#pragma once

#include "ops/bounding.h"
#include "ops/resampling/sampling.h"

#include <vector>

namespace dmlref::ops {

/// An element that a backend may read for a coordinate.
struct Tap {
    Index position;
    double weight;
    /// The weight, plus the most that a backend's may differ from it.
    double most;
};

/// `doubt` is the largest error of the coordinate; `scale` is as for Taps.
std::vector<Tap> tapsAround(Filter filter, double coordinate, double doubt, Index size,
                            const model::Arithmetic& arithmetic, double scale = 1);

/// The error of a weighted sum of `count` terms. Its terms' magnitudes add up to `magnitude`, and to `mostMagnitude`
/// with each weight at its most.
Error errorOfBlend(Index count, double magnitude, double mostMagnitude, const model::Arithmetic& arithmetic);

} // namespace dmlref::ops
