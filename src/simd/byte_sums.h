// Products of 8-bit integers are summed in float for as long as that is exact, and those sums in double.
#pragma once

#include "simd/lanes.h"
#include "simd/matrix.h"

namespace dmlref::simd {

/// Float holds every whole number up to 2^24, and a byte less its zero point is at most 255 either way.
inline constexpr Index mostExactByteProducts = (1 << 24) / (255 * 255);

constexpr bool isByte(DataType type) {
    return type == DataType::Int8 || type == DataType::Uint8;
}

/// totals = partial, or totals += partial. The rows of both are padded.
inline void addWidened(Matrix<float> partial, Matrix<double> totals, Sums sums) {
    vectorized([&] {
        const Index count = roundUp(partial.columns, columnPadding);
        for (Index row = 0; row < partial.rows; ++row) {
            const float* from = partial.row(row).data();
            double* to = totals.row(row).data();
            if (sums == Sums::Start) {
                forEachLaneHere(count, [=](Index i) { to[i] = from[i]; });
            } else {
                forEachLaneHere(count, [=](Index i) { to[i] += from[i]; });
            }
        }
    });
}

} // namespace dmlref::simd
