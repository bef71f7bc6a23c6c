#include "simd/block.h"

#include "simd/lanes.h"
#include "simd/targets/kernels.h"

#include <algorithm>
#include <limits>
#include <numeric>
#include <utility>

namespace dmlref::simd {
namespace {

/// Calls `body` with the operation as a function of two integers. Unsigned arithmetic makes it wrap.
template <typename T, typename Body>
void withIntegerOperation(Binary operation, const Body& body) {
    using Bits = std::uint64_t;
    switch (operation) {
    case Binary::Assign:
        return body([](T, T y) { return y; });
    case Binary::Add:
        return body([](Bits x, Bits y) { return static_cast<T>(x + y); });
    case Binary::Subtract:
        return body([](Bits x, Bits y) { return static_cast<T>(x - y); });
    case Binary::Multiply:
        return body([](Bits x, Bits y) { return static_cast<T>(x * y); });
    case Binary::Maximum:
        return body([](T x, T y) { return std::max(x, y); });
    case Binary::Minimum:
        return body([](T x, T y) { return std::min(x, y); });
    case Binary::ReplaceNegative:
        return body([](T x, T y) { return std::cmp_less(x, 0) ? y : x; });
    case Binary::Divide:
        throw std::logic_error("integer division needs its operator's rule for a divisor of 0");
    }
}

template <typename T>
T reduceIntegers(Binary operation, T identity, Block<T> x) {
    T result = identity;
    withIntegerOperation<T>(operation, [&](auto function) {
        if (x.size() < 32) {
            result = std::accumulate(x.begin(), x.end(), identity, function);
            return;
        }
        vectorized([&] {
            const auto partials =
                foldLanesHere<16>(x.size(), identity, [=](T partial, Index i) { return function(partial, x[i]); });
            result = std::accumulate(partials.begin(), partials.end(), identity, function);
        });
    });
    return result;
}

} // namespace

template <ComputeType T>
void combine(Binary operation, Block<T> result, Block<T> x, Operand<T> y) {
    if constexpr (std::is_floating_point_v<T>) {
        kernelsFor<T>().combine(operation, result, x, y);
    } else {
        withIntegerOperation<T>(operation, [&](auto function) {
            if (y.values == nullptr) {
                forEachLane(x.size(), [=](Index i) { result[i] = function(x[i], y.value); });
            } else {
                forEachLane(x.size(), [=](Index i) { result[i] = function(x[i], y.values[i]); });
            }
        });
    }
}

template <std::floating_point T>
void affine(Block<T> x, Operand<T> scale, Operand<T> bias) {
    kernelsFor<T>().multiplyAdd(x, x, scale, bias);
}

template <std::floating_point T>
void addProduct(Block<T> x, Operand<T> y, Operand<T> factor) {
    kernelsFor<T>().multiplyAdd(x, y, factor, x);
}

template <std::floating_point T>
void apply(Unary function, Block<T> x) {
    kernelsFor<T>().apply(function, x, x);
}

void raise(Block<double> x, Operand<double> exponent) {
    kernels().raise(x, exponent);
}

template <std::floating_point T>
void toAngle(Block<T> y, Block<T> x) {
    kernelsFor<T>().toAngle(y, x);
}

template <ComputeType T>
T reduce(Reduction reduction, Block<T> x) {
    if constexpr (std::is_floating_point_v<T>) {
        return kernelsFor<T>().reduce(reduction, x);
    } else {
        switch (reduction) {
        case Reduction::Sum:
            return reduceIntegers<T>(Binary::Add, 0, x);
        case Reduction::Maximum:
            return reduceIntegers(Binary::Maximum, std::numeric_limits<T>::min(), x);
        default:
            return reduceIntegers(Binary::Minimum, std::numeric_limits<T>::max(), x);
        }
    }
}

template <std::floating_point T>
T dot(Block<T> x, Block<T> y) {
    return kernelsFor<T>().dot(x, y);
}

template void combine(Binary, Block<double>, Block<double>, Operand<double>);
template void combine(Binary, Block<float>, Block<float>, Operand<float>);
template void combine(Binary, Block<std::int64_t>, Block<std::int64_t>, Operand<std::int64_t>);
template void combine(Binary, Block<std::uint64_t>, Block<std::uint64_t>, Operand<std::uint64_t>);
template void affine(Block<double>, Operand<double>, Operand<double>);
template void affine(Block<float>, Operand<float>, Operand<float>);
template void addProduct(Block<double>, Operand<double>, Operand<double>);
template void addProduct(Block<float>, Operand<float>, Operand<float>);
template void apply(Unary, Block<double>);
template void apply(Unary, Block<float>);
template void toAngle(Block<double>, Block<double>);
template void toAngle(Block<float>, Block<float>);
template double reduce(Reduction, Block<double>);
template float reduce(Reduction, Block<float>);
template std::int64_t reduce(Reduction, Block<std::int64_t>);
template std::uint64_t reduce(Reduction, Block<std::uint64_t>);
template double dot(Block<double>, Block<double>);
template float dot(Block<float>, Block<float>);

} // namespace dmlref::simd
