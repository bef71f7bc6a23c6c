// Single elements at offsets that depend on data.
#pragma once

#include "core/tensor.h"

#include <algorithm>

namespace dmlref::ops {

/// An element of an index tensor, as a position along an axis.
struct Position {
    /// Always in range: clamped where the index is not.
    Index value;
    bool inRange;
};

/// A negative index of a signed type counts from the end.
inline Position loadPosition(const Tensor& indices, Index offset, Index size) {
    Index index = indices.load<std::int64_t>(offset);
    if (index < 0) {
        index = isSignedInteger(indices.type) ? index + size : size; // else it is 2^63 or more
    }
    return {std::clamp<Index>(index, 0, size - 1), index >= 0 && index < size};
}

/// Between tensors of one declared type. Equal storage types keep every bit.
void copyElement(const Tensor& source, Index from, const Tensor& target, Index to);

/// copyElement for each pair of offsets in turn, except where the second is negative.
void copyElements(const Tensor& source, std::span<const Index> from, const Tensor& target, std::span<const Index> to);

/// Whether `target` holds what copyElement would put there.
bool holdsCopy(const Tensor& source, Index from, const Tensor& target, Index to);

} // namespace dmlref::ops
