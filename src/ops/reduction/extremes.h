#pragma once

#include "ops/reduction/batch.h"

#include <algorithm>

namespace dmlref::ops {

/// Marks the groups of `output` where `x` holds a NaN: DirectML does not say how one compares.
template <ComputeType T>
void markUndefinedForNan(Batch<T>& x, const Tensor& output) {
    if (std::floating_point<T> && output.undefined != nullptr) {
        const PerGroup<T> nans = x.fold(0, simd::Binary::Add, [](GroupTile<T>& tile, PerGroup<T> counts) {
            tile.forEachElement([=](T value, Index group, Index) { counts[group] += std::isnan(value) ? 1 : 0; });
        });
        x.markUndefinedWhere(output, nans, [](T count) { return count != 0; });
    }
}

/// The first position (Increasing) or the last where each group holds its value of `wanted`; 0 where it does not.
/// T must hold every position exactly, which float does not.
template <ComputeType T>
PerGroup<T> positionOf(Batch<T>& x, PerGroup<T> wanted, AxisDirection direction) {
    const bool takesFirst = direction == AxisDirection::Increasing;
    const T none = takesFirst ? static_cast<T>(x.groupLength()) : 0;
    const auto search = [=](GroupTile<T>& tile, PerGroup<T> found) {
        if (const simd::Grouped<T> lines = tile.grouped(); lines.linesAreGroups && takesFirst) {
            for (Index line = 0; line < lines.lineCount; ++line) {
                const Index at = found[line] != none ? lines.lineLength : simd::find(lines, line, wanted[line]);
                found[line] = at < lines.lineLength ? static_cast<T>(tile.firstPosition() + at) : found[line];
            }
            return;
        }
        tile.carry(found, [=](T before, T value, Index group, Index position) {
            return value == wanted[group] && (!takesFirst || before == none) ? static_cast<T>(position) : before;
        });
    };
    const PerGroup<T> positions = x.fold(none, takesFirst ? simd::Binary::Minimum : simd::Binary::Maximum, search);
    std::replace(positions.begin(), positions.end(), none, T{0});
    return positions;
}

} // namespace dmlref::ops
