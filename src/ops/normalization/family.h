// What the source files of this folder share.
#pragma once

#include "ops/activation/activate.h"
#include "ops/normalization/geometry.h"
#include "ops/reduction/batch.h"
#include "ops/registry.h"

namespace dmlref::ops {

void addBatchNormalizationOperators(Registry& registry);
void addLocalResponseOperators(Registry& registry);

/// mean((x - centre)^2)
template <std::floating_point Real>
PerGroup<Real> varianceAbout(Batch<Real>& x, simd::Operand<Real> centre) {
    const PerGroup<Real> total = sumOfSquares(x, centre);
    total /= static_cast<Real>(x.groupLength());
    return total;
}

/// 1 / sqrt(variance + epsilon). Overwrites `variance`.
template <std::floating_point Real>
PerGroup<Real> inverseDeviation(Batch<Real>& x, PerGroup<Real> variance, float epsilon) {
    variance += Real{epsilon};
    return reciprocal(x, squareRoot(variance));
}

template <std::floating_point Real>
void activate(const OperatorDesc* activation, DataType outputType, Batch<Real>& x) {
    if (activation != nullptr) {
        x.transform([=](GroupTile<Real>& tile) { activate(activation, outputType, tile.values()); });
    }
}

inline std::optional<Arranged> arrangedIfPresent(const Groups& groups, const std::optional<Tensor>& tensor) {
    return tensor ? std::optional(groups.arranged(*tensor)) : std::nullopt;
}

} // namespace dmlref::ops
