// The functions that are compiled once per instruction set. Only simd/ calls them.
#pragma once

#include "simd/grid.h"
#include "simd/grouped.h"
#include "simd/matrix.h"
#include "simd/nibbles.h"
#include "simd/panels.h"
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
using PanelProduct = void (*)(const Windows<T>& a, const Panels& b, Matrix<T> c, Sums sums, const Destination<T>*);

/// For at most this many rows, and a multiple of columnPadding columns of b whose elements are adjacent.
inline constexpr Index mostRowsByColumns = 4;
template <typename T>
using ColumnProduct = void (*)(Matrix<T> a, const std::byte* b, Index columnStride, Matrix<T> c, Sums sums);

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
    void (*multiplyRows)(Matrix<T> a, const T* b, const Index* rowOffsets, Matrix<T> c, Sums sums);
    /// These give null for a type that they have no vector code for.
    PanelProduct<T> (*panelProductOf)(DataType);
    ColumnProduct<T> (*columnProductOf)(DataType);
    /// The product of one row and all columns of a panel.
    void (*multiplyByNibbles)(Block<T> a, const NibblePanel& panel, T* c, Sums sums);
    /// y[i, c] = the chain of multiply-adds over t of (the element c places past x[i, t]) * weights[t, c]. Rows are
    /// padded. With a destination, the sums go there and not to y.
    void (*multiplyLanes)(const Windows<T>& x, Matrix<T> weights, Matrix<T> y, const Destination<T>*);
    /// Returns false, having done nothing, for strides that it has no vector code for.
    bool (*reduceWindows)(Reduction, const WindowAxis&, Index outer, Index inner, const T* x, T* y);
};

struct Kernels {
    FloatKernels<double> forDouble;
    FloatKernels<float> forFloat;
    void (*raise)(Block<double> x, BlockOrValue<double> exponent);
    /// Fills panels of floats with the weights of `depth` rows.
    void (*expandNibbles)(const NibblePanel& panel, Index depth, const Panels& weights);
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
