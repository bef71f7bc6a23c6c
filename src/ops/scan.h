// Reading a view of any size on the calling thread.
#pragma once

#include "simd/transfer.h"

#include <algorithm>
#include <cmath>

namespace dmlref::ops {

/// Calls `body(first, values)` for consecutive blocks of the elements, in row-major order.
template <ComputeType T, typename Body>
void forEachBlock(const Tensor& view, const Body& body) {
    T storage[simd::blockLength];
    const Index count = view.count();
    for (Index first = 0; first < count; first += simd::blockLength) {
        const simd::Block<T> values(storage, std::min(simd::blockLength, count - first));
        simd::read(view, first, values);
        body(first, values);
    }
}

inline bool containsNan(const Tensor& view) {
    bool found = false;
    if (isFloat(view.type)) {
        forEachBlock<float>(view, [&](Index, simd::Block<float> values) {
            simd::apply(simd::Unary::Abs, values); // so that infinities cannot cancel
            found = found || std::isnan(simd::sum(values));
        });
    }
    return found;
}

} // namespace dmlref::ops
