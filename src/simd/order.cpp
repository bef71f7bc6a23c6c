#include "simd/order.h"

#include "simd/lanes.h"

#include <algorithm>
#include <cstdlib>

namespace dmlref::simd {
namespace {

/// A row of fewer elements costs more to start than to list.
constexpr Index shortRow = 32;

/// `offsets` start with those of the row at `at`. Lists the whole rows after it along the last axis but one, twice as
/// many with each step. Moves `at` to the last of them, and returns the number of their elements.
Index repeatRow(const Tensor& view, Dims& at, Block<Index> offsets) {
    const Index axis = view.rank() - 2;
    const Index width = view.sizes.back();
    const Index rows = std::min(view.sizes[axis] - at[axis], offsets.size() / width);
    for (Index done = 1; done < rows; done *= 2) {
        forEachLaneHere<8>(std::min(done, rows - done) * width,
                           [=, to = &offsets[done * width], shift = done * view.strides[axis]](Index i) {
                               to[i] = offsets[i] + shift;
                           });
    }
    at[axis] += rows - 1;
    return (rows - 1) * width;
}

} // namespace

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
            if (count < shortRow && count == view.sizes.back() && view.rank() > 1) {
                done += repeatRow(view, at, offsets.part(done - count, offsets.size() - done + count));
            }
        }
    });
}

void listOffsets(const Dims& sizes, const Dims& strides, std::vector<Index>& offsets) {
    offsets.resize(sizes.product());
    listOffsets(Tensor{.sizes = sizes, .strides = strides}.merged(), 0, {offsets.data(), std::ssize(offsets)});
}

} // namespace dmlref::simd
