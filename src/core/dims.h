#pragma once

#include "core/error.h"

#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>

namespace dmlref {

/// Every size, stride, coordinate and offset. Signed, so that padding and reversed views need no casts.
using Index = std::int64_t;

constexpr Index ceilDivide(Index value, Index divisor) {
    return (value + divisor - 1) / divisor;
}

constexpr Index roundUp(Index value, Index multiple) {
    return ceilDivide(value, multiple) * multiple;
}

/// Arithmetic on values that a desc supplies. Both throw InvalidArgument in place of overflowing.
Index checkedAdd(Index a, Index b);
Index checkedMultiply(Index a, Index b);

/// One number per dimension: sizes, strides, coordinates or axes. Never allocates.
class Dims {
public:
    /// Twice DirectML's highest rank: a view may split every dimension in two.
    static constexpr Index capacity = 16;

    Dims() {} // leaves the storage unset, as this is on every dispatch's path
    Dims(std::span<const Index> values);
    Dims(std::initializer_list<Index> values) : Dims(std::span(values.begin(), values.size())) {}
    static Dims filled(Index count, Index value);
    /// 0, 1, ..., count - 1
    static Dims iota(Index count);

    Index size() const { return size_; }
    bool empty() const { return size_ == 0; }
    Index& operator[](Index i) { return values_[i]; }
    Index operator[](Index i) const { return values_[i]; }
    Index& back() { return values_[size_ - 1]; }
    Index back() const { return values_[size_ - 1]; }
    Index* begin() { return values_; }
    Index* end() { return values_ + size_; }
    const Index* begin() const { return values_; }
    const Index* end() const { return values_ + size_; }

    void append(Index value) { insert(size_, value); }
    void insert(Index position, Index value);
    void erase(Index position);
    Dims first(Index count) const { return std::span(begin(), count); }
    Dims from(Index position) const { return std::span(begin() + position, end()); }
    Dims followedBy(const Dims& tail) const;
    /// A copy with one value replaced.
    Dims with(Index position, Index value) const;
    bool contains(Index value) const;

    Index product() const {
        Index result = 1;
        for (const Index value : *this) {
            result *= value;
        }
        return result;
    }

    bool operator==(const Dims& other) const;

private:
    Index size_ = 0;
    Index values_[capacity];
};

/// Row-major strides without gaps.
Dims packedStrides(const Dims& sizes);

/// The coordinates of the element at a row-major position.
Dims coordinatesOf(Index position, const Dims& sizes);

/// Steps to the next coordinates in row-major order. After the last it returns false, with all zeros.
inline bool advance(Dims& coordinates, const Dims& sizes) {
    for (Index axis = sizes.size() - 1; axis >= 0; --axis) {
        if (++coordinates[axis] < sizes[axis]) {
            return true;
        }
        coordinates[axis] = 0;
    }
    return false;
}

inline Index dot(const Dims& coordinates, const Dims& strides) {
    Index sum = 0;
    for (Index axis = 0; axis < coordinates.size(); ++axis) {
        sum += coordinates[axis] * strides[axis];
    }
    return sum;
}

/// "[1, 2, 3]"
std::string toString(std::span<const Index> values);

} // namespace dmlref

template <>
struct fmt::formatter<dmlref::Dims> : dmlref::ToStringFormatter<dmlref::Dims> {};
