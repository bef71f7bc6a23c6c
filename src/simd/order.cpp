#include "simd/order.h"

#include "simd/lanes.h"

#include <algorithm>
#include <cstdlib>

namespace dmlref::simd {

Dims memoryOrder(const Tensor& tensor) {
    const auto distance = [&](Index axis) {
        return tensor.size(axis) == 1 ? INT64_MAX : std::abs(tensor.stride(axis));
    };
    Dims order;
    for (Index axis = 0; axis < tensor.rank(); ++axis) {
        Index place = order.size();
        while (place > 0 && distance(order[place - 1]) < distance(axis)) {
            --place;
        }
        order.insert(place, axis);
    }
    return order;
}

bool isUniform(const Tensor& tensor) {
    const Tensor flat = tensor.merged();
    return flat.count() == 1 || (flat.rank() == 1 && flat.stride(0) == 0);
}

void listOffsets(const Tensor& view, Index first, Block<Index> offsets) {
    Dims at = coordinatesOf(first, view.sizes);
    const Index step = view.strides.back();
    // Vectors of 64 bits are quick to add and slow to multiply.
    constexpr Index width = 8;
    Index steps[width];
    for (Index i = 0; i < width; ++i) {
        steps[i] = i * step;
    }
    vectorized([&] {
        for (Index done = 0; done < offsets.size(); advance(at, view.sizes)) {
            const Index count = std::min(view.sizes.back() - at.back(), offsets.size() - done);
            const Index start = view.offsetOf(at);
            for (Index i = 0; i < count; i += width) {
                forEachLaneHere<width>(std::min(width, count - i),
                                       [&steps, part = &offsets[done + i], from = start + i * step](Index lane) {
                                           part[lane] = from + steps[lane];
                                       });
            }
            done += count;
            at.back() += count - 1;
        }
    });
}

} // namespace dmlref::simd
