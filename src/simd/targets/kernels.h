// The functions that are compiled once per instruction set. Only simd/ calls them.
#pragma once

#include "simd/grid.h"
#include "simd/grouped.h"
#include "simd/matrix.h"
#include "simd/nibbles.h"
#include "simd/window.h"

namespace dmlref::simd {

template <typename T>
struct GroupedKernels {
    void (*rescale)(const Grouped<T>&, BlockOrValue<T> shift, BlockOrValue<T> scale, BlockOrValue<T> bias,
                    Lines<float> target);
    void (*expOfExcess)(const Grouped<T>&, BlockOrValue<T> shift);
    void (*accumulate)(Reduction, const Grouped<T>&, Block<T> totals);
    void (*accumulateSquares)(const Grouped<T>&, BlockOrValue<T> shift, Block<T> totals);
};

template <typename T>
using NarrowProduct = void (*)(Matrix<T> a, const std::byte* b, const Index* rowOffsets, Matrix<T> c, Sums sums);

template <typename T>
struct FloatKernels {
    GroupedKernels<T> grouped;
    void (*combine)(Binary, Block<T> result, Block<T> x, BlockOrValue<T> y);
    /// result = a * b + c
    void (*multiplyAdd)(Block<T> result, BlockOrValue<T> a, BlockOrValue<T> b, BlockOrValue<T> c);
    void (*apply)(Unary, Block<T> result, Block<T> x);
    void (*toAngle)(Block<T> y, Block<T> x);
    T (*reduce)(Reduction, Block<T> x);
    T (*dot)(Block<T> x, Block<T> y);
    void (*multiply)(Matrix<T> a, const T* b, const Index* rowOffsets, Matrix<T> c, Sums sums);
    /// multiply, for FLOAT16 or with float as T for 8-bit integers in b, and whole panels of columns. Null for a type
    /// that it has no vector code for.
    NarrowProduct<T> (*narrowProduct)(DataType);
    /// The weights of `depth` rows of a panel, as the panels that `multiply` reads best: 256 bytes wide.
    void (*expandNibbles)(const NibblePanel& panel, Index depth, T* weights);
    /// multiply, for one row and a whole panel.
    void (*multiplyByNibbles)(Block<T> a, const NibblePanel& panel, T* c, Sums sums);
    /// y[i, c] = the chain of multiply-adds over t of x[i * step + offsets[t] + c] * weights[t, c]. Rows are padded.
    void (*multiplyLanes)(const T* x, Index step, const Index* offsets, Matrix<T> weights, Matrix<T> y);
    /// Returns false, having done nothing, for strides that it has no vector code for.
    bool (*reduceWindows)(Reduction, const WindowAxis&, Index outer, Index inner, const T* x, T* y);
};

struct Kernels {
    FloatKernels<double> forDouble;
    FloatKernels<float> forFloat;
    void (*raise)(Block<double> x, BlockOrValue<double> exponent);
    void (*multiplyByFloats)(Matrix<double> a, const float* b, const Index* rowOffsets, Matrix<double> c, Sums sums);
    /// Returns false, having done nothing, for types and strides that it has no vector code for.
    bool (*copyGrid)(const Grid& source, const Grid& target, Index rows, Index columns);
    std::int64_t highwayTarget;
};

/// Those of the current executor's settings.
const Kernels& kernels();

template <typename T>
const FloatKernels<T>& kernelsFor() {
    if constexpr (std::is_same_v<T, double>) {
        return kernels().forDouble;
    } else {
        return kernels().forFloat;
    }
}

} // namespace dmlref::simd
