// What the source files of this folder share.
#pragma once

#include "ops/activation/activate.h"
#include "ops/reduction/batch.h"
#include "ops/registry.h"

namespace dmlref::ops {

void addBatchNormalizationOperators(Registry& registry);
void addLocalResponseOperators(Registry& registry);

/// The mean of the squares, which is the variance once the mean has been subtracted.
template <std::floating_point Real>
PerGroup<Real> meanSquare(Batch<Real>& x) {
    const PerGroup<Real> total = sumOfSquares(x);
    total /= static_cast<Real>(x.groupLength());
    return total;
}

/// Replaces each variance by 1 / sqrt(variance + epsilon).
template <std::floating_point Real>
PerGroup<Real> inverseDeviation(PerGroup<Real> variance, float epsilon) {
    variance += Real{epsilon};
    return reciprocal(squareRoot(variance));
}

template <std::floating_point Real>
void activate(const OperatorDesc* activation, DataType outputType, Batch<Real>& x) {
    if (activation != nullptr) {
        x.transform([=](const GroupTile<Real>& tile) { activate(activation, outputType, tile.values()); });
    }
}

inline std::optional<Tensor> arrangedIfPresent(const Groups& groups, const std::optional<Tensor>& tensor) {
    return tensor ? std::optional(groups.arranged(*tensor)) : std::nullopt;
}

} // namespace dmlref::ops
