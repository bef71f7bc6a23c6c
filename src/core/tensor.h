#pragma once

#include "core/element.h"

namespace dmlref {

/// A strided view of elements in memory. Views are values: slicing or permuting one moves no data.
/// Where a method takes an axis, -1 is the last.
struct Tensor {
    /// The field of the desc, for messages.
    const char* name = "";
    /// The declared type, which decides what an operator means.
    DataType type = DataType::Unknown;
    /// What memory holds: `type`, except that the oracle stores a float output as FLOAT64 to get it unrounded.
    DataType storage = DataType::Unknown;
    Dims sizes;
    Dims strides;
    /// Null while a desc is checked.
    std::byte* data = nullptr;
    /// Elements from `data` to the view's first.
    Index offset = 0;
    bool ownedByDml = false;
    /// Of an owned input: what the operator's pack function made of it at initialization, or null.
    const std::byte* packed = nullptr;
    /// Set by the oracle: one byte per element of the buffer, for markUndefined.
    std::uint8_t* undefined = nullptr;

    /// A packed row-major view.
    static Tensor over(const void* data, DataType type, const Dims& sizes);

    Index rank() const { return sizes.size(); }
    Index size(Index axis) const { return sizes[axis < 0 ? axis + rank() : axis]; }
    Index stride(Index axis) const { return strides[axis < 0 ? axis + rank() : axis]; }
    Index count() const { return sizes.product(); }
    /// True when row-major order is memory order, without gaps.
    bool isPacked() const;

    /// The offset that load, store and markUndefined take.
    Index offsetOf(const Dims& coordinates) const { return offset + dot(coordinates, strides); }

    // Single elements, for irregular access. simd/transfer.h moves whole blocks much faster.
    template <ComputeType T>
    T load(Index elementOffset) const {
        return loadElement<T>(storage, data, elementOffset);
    }
    template <ComputeType T>
    void store(Index elementOffset, T value) const {
        storeElement(storage, data, elementOffset, value);
    }
    template <ComputeType T>
    T get(const Dims& coordinates) const {
        return load<T>(offsetOf(coordinates));
    }
    template <ComputeType T>
    void set(const Dims& coordinates, T value) const {
        store(offsetOf(coordinates), value);
    }

    /// Tells the oracle that DirectML does not define this output element. The kernel still writes its own choice.
    void markUndefined(Index elementOffset) const {
        if (undefined != nullptr) {
            undefined[elementOffset] = 1;
        }
    }
    void markAllUndefined() const;

    /// `count` positions of an axis, from `start` in steps of `step`, which may be negative.
    Tensor slice(Index axis, Index start, Index count, Index step = 1) const;
    /// One position of an axis, without that axis.
    Tensor select(Index axis, Index position) const;
    /// Fixes the leading axes and drops them.
    Tensor at(const Dims& leading) const;
    /// Axis i of the result is axis order[i] of this.
    Tensor permuted(const Dims& order) const;
    Tensor transposed(Index axis = -2, Index otherAxis = -1) const;
    Tensor reversed(Index axis) const { return slice(axis, size(axis) - 1, size(axis), -1); }
    /// Replaces an axis by two: [size / innerSize, innerSize].
    Tensor split(Index axis, Index innerSize) const;
    /// Inserts an axis along which every element repeats `size` times. Here the axis is not negative.
    Tensor repeated(Index axis, Index size) const;
    /// Adds leading axes of size 1, or drops leading axes, which must have size 1.
    Tensor withRank(Index newRank) const;
    /// Stretches axes of size 1, after adding leading ones as needed.
    Tensor broadcastTo(const Dims& newSizes) const;
    /// The same elements in the same row-major order, with as few axes as possible (at least one).
    Tensor merged() const;
    /// The stored bits as unsigned integers.
    Tensor asBits() const;
};

} // namespace dmlref
