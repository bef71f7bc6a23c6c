// Arithmetic on runs of compute-type values. Kernels read a run from a tensor, apply their formula and write it back:
//
//     Scratch<Real> x(row.count());
//     read(row, 0, x);
//     x -= maximum(x);
//     exp(x);
//     x *= 1 / sum(x);
//     write(outputRow, 0, x);
//
// Results do not depend on the vector width. Integer arithmetic wraps.
#pragma once

#include "core/scratch_pool.h"
#include "core/tensor.h"

#include <concepts>
#include <memory>

namespace dmlref::simd {

/// A few blocks of this many elements fit in the first-level cache.
inline constexpr Index blockLength = 1024;

/// A mutable view of adjacent values.
template <ComputeType T>
class Block {
public:
    Block() = default;
    Block(T* data, Index size) : data_(data), size_(size) {}

    T* data() const { return data_; }
    Index size() const { return size_; }
    T* begin() const { return data_; }
    T* end() const { return data_ + size_; }
    T& operator[](Index i) const { return data_[i]; }
    Block first(Index count) const { return {data_, count}; }
    Block part(Index start, Index count) const { return {data_ + start, count}; }
    /// As a packed tensor.
    Tensor shaped(const Dims& sizes) const { return Tensor::over(data_, dataTypeOf<T>, sizes); }

private:
    T* data_ = nullptr;
    Index size_ = 0;
};

/// A Block that owns its values, which start out unset.
template <ComputeType T>
class Scratch : public Block<T> {
public:
    explicit Scratch(Index size) : storage_(checkedMultiply(size + alignment / Index{sizeof(T)}, sizeof(T))) {
        const std::size_t misalignment = reinterpret_cast<std::uintptr_t>(storage_.data()) % alignment;
        static_cast<Block<T>&>(*this) = {reinterpret_cast<T*>(storage_.data() + alignment - misalignment), size};
    }

private:
    static constexpr Index alignment = 64;
    ScratchMemory storage_;
};

/// A block as long as the one that is changed, or one value for all its elements.
template <ComputeType T>
struct BlockOrValue {
    const T* values = nullptr;
    T value = 0;

    BlockOrValue(Block<T> block) : values(block.data()) {}
    BlockOrValue(T single) : value(single) {}
};

template <typename T>
using Operand = std::type_identity_t<BlockOrValue<T>>;

/// Maximum and Minimum ignore one NaN, like fmax and fmin, and order -0 below +0. Divide is for floats only.
enum class Binary { Assign, Add, Subtract, Multiply, Divide, Maximum, Minimum, ReplaceNegative };

/// result = operation(x, y)
template <ComputeType T>
void combine(Binary operation, Block<T> result, Block<T> x, Operand<T> y);

/// x = operation(x, y)
template <ComputeType T>
void combine(Binary operation, Block<T> x, Operand<T> y) {
    combine(operation, x, x, y);
}

template <ComputeType T>
void assign(Block<T> x, Operand<T> y) {
    combine(Binary::Assign, x, y);
}
template <ComputeType T>
void operator+=(Block<T> x, Operand<T> y) {
    combine(Binary::Add, x, y);
}
template <ComputeType T>
void operator-=(Block<T> x, Operand<T> y) {
    combine(Binary::Subtract, x, y);
}
template <ComputeType T>
void operator*=(Block<T> x, Operand<T> y) {
    combine(Binary::Multiply, x, y);
}
template <std::floating_point T>
void operator/=(Block<T> x, Operand<T> y) {
    combine(Binary::Divide, x, y);
}
/// x = max(x, y)
template <ComputeType T>
void atLeast(Block<T> x, Operand<T> y) {
    combine(Binary::Maximum, x, y);
}
/// x = min(x, y)
template <ComputeType T>
void atMost(Block<T> x, Operand<T> y) {
    combine(Binary::Minimum, x, y);
}

/// x = x < 0 ? y : x
template <ComputeType T>
void replaceNegative(Block<T> x, Operand<T> y) {
    combine(Binary::ReplaceNegative, x, y);
}

/// x = x * scale + bias, fused where the processor can
template <std::floating_point T>
void affine(Block<T> x, Operand<T> scale, Operand<T> bias);

/// x = x + y * factor, fused where the processor can
template <std::floating_point T>
void addProduct(Block<T> x, Operand<T> y, Operand<T> factor);

/// All hold for every input, special values included. docs/numerics.md has their accuracy.
// clang-format off
enum class Unary {
    Abs, Sqrt, Reciprocal,
    Floor, Ceil, Truncate, RoundToEven, RoundHalfAway,
    Exp, Expm1, Sinh, Cosh, Tanh, Sigmoid, Erf, Gelu,
    Log, Asinh, Acosh, Atanh, Softplus,
    Sin, Cos, Tan, Asin, Acos, Atan
};
// clang-format on

/// x = function(x)
template <std::floating_point T>
void apply(Unary function, Block<T> x);

template <std::floating_point T>
void exp(Block<T> x) {
    apply(Unary::Exp, x);
}

/// x = x^exponent, with the special values of the C library's pow
void raise(Block<double> x, Operand<double> exponent);

/// y = atan2(y, x)
template <std::floating_point T>
void toAngle(Block<T> y, Block<T> x);

/// Sums take element i into partial sum i mod 32, and add those pairwise. Extremes ignore NaN, unless all are NaN.
enum class Reduction { Sum, Maximum, Minimum };

/// Of no elements: 0, and for extremes NaN or the far end of an integer's range.
template <ComputeType T>
T reduce(Reduction reduction, Block<T> x);

template <ComputeType T>
T sum(Block<T> x) {
    return reduce(Reduction::Sum, x);
}
template <ComputeType T>
T maximum(Block<T> x) {
    return reduce(Reduction::Maximum, x);
}
template <ComputeType T>
T minimum(Block<T> x) {
    return reduce(Reduction::Minimum, x);
}

/// sum(x * y)
template <std::floating_point T>
T dot(Block<T> x, Block<T> y);

} // namespace dmlref::simd
