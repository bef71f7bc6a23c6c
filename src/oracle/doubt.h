// Whether a result that did not fail was checked at all.
#pragma once

#include "oracle/comparison.h"

namespace dmlref::oracle {

/// How an output that is within its limits lies to its true values. An element is far from its own when it misses it by
/// a quarter of that value and of the tensor's large ones.
struct Distance {
    explicit Distance(const Comparison& comparison);

    /// Whether any element is far, or all together are a tenth off.
    bool isFar = false;
    /// Whether more elements are far, by more than a negligible amount, than are close to a value that 0 is not.
    bool isMostlyFar = false;
};

bool isFarAt(const Comparison& comparison, Index i);

} // namespace dmlref::oracle
