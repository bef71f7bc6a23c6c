#include "core/dims.h"

#include <algorithm>
#include <cmath>

namespace dmlref {

Index checkedAdd(Index a, Index b) {
    if (b > 0 ? a > INT64_MAX - b : a < INT64_MIN - b) {
        throw InvalidArgument(fmt::format("the size {} + {} does not fit in 64 bits", a, b));
    }
    return a + b;
}

Index checkedMultiply(Index a, Index b) {
    const auto product = static_cast<Index>(static_cast<std::uint64_t>(a) * static_cast<std::uint64_t>(b));
    // A product that has wrapped is off by a multiple of 2^64, and the rounded one by far less.
    if (std::abs(static_cast<double>(a) * static_cast<double>(b) - static_cast<double>(product)) > 0x1p63) {
        throw InvalidArgument(fmt::format("the size {} * {} does not fit in 64 bits", a, b));
    }
    return product;
}

Dims::Dims(std::span<const Index> values) : size_(std::ssize(values)) {
    require(size_ <= capacity, "the number of dimensions", size_, "it must be at most {}", capacity);
    for (Index i = 0; i < size_; ++i) {
        values_[i] = values[i];
    }
}

Dims Dims::filled(Index count, Index value) {
    Dims result;
    for (Index i = 0; i < count; ++i) {
        result.append(value);
    }
    return result;
}

Dims Dims::iota(Index count) {
    Dims result;
    for (Index i = 0; i < count; ++i) {
        result.append(i);
    }
    return result;
}

void Dims::insert(Index position, Index value) {
    require(size_ < capacity, "the number of dimensions", size_ + 1, "it must be at most {}", capacity);
    for (Index i = size_++; i > position; --i) {
        values_[i] = values_[i - 1];
    }
    values_[position] = value;
}

void Dims::erase(Index position) {
    --size_;
    for (Index i = position; i < size_; ++i) {
        values_[i] = values_[i + 1];
    }
}

Dims Dims::followedBy(const Dims& tail) const {
    Dims result = *this;
    for (const Index value : tail) {
        result.append(value);
    }
    return result;
}

Dims Dims::with(Index position, Index value) const {
    Dims result = *this;
    result[position] = value;
    return result;
}

bool Dims::contains(Index value) const {
    return std::find(begin(), end(), value) != end();
}

bool Dims::operator==(const Dims& other) const {
    return std::equal(begin(), end(), other.begin(), other.end());
}

Dims packedStrides(const Dims& sizes) {
    Dims strides = sizes;
    Index stride = 1;
    for (Index axis = sizes.size() - 1; axis >= 0; --axis) {
        strides[axis] = stride;
        stride *= sizes[axis];
    }
    return strides;
}

Dims coordinatesOf(Index position, const Dims& sizes) {
    Dims coordinates = sizes;
    for (Index axis = sizes.size() - 1; axis >= 0; --axis) {
        // A 64-bit division takes longer than many a tiny operator, so it is skipped where it can be.
        const bool isLast = position < sizes[axis];
        coordinates[axis] = isLast ? position : position % sizes[axis];
        position = isLast ? 0 : position / sizes[axis];
    }
    return coordinates;
}

std::string toString(std::span<const Index> values) {
    std::string text;
    for (const Index value : values) {
        text += (text.empty() ? "" : ", ") + std::to_string(value);
    }
    return "[" + text + "]";
}

} // namespace dmlref
