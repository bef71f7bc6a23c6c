// The product that GEMM and most convolutions come down to. Its right factor is cut into panels whose rows are one
// cache line each. A panel stays in the first-level cache while all rows of the left factor pass by, and meanwhile the
// next one is fetched.
#pragma once

#include "simd/finish.h"
#include "simd/matrix.h"

namespace dmlref::simd {

inline constexpr Index panelRowBytes = 64;

/// Whole panels of any type. A packed factor can be cut at multiples of this.
inline constexpr Index packedColumns = 64;

/// The most rows of a right factor that a pass takes.
inline constexpr Index passDepth = 256;

/// With about this many, the panels that the current kernel reads side by side stay in the first-level cache.
Index cachedDepth();

constexpr Index panelWidthOf(DataType type) {
    return panelRowBytes * 8 / bitsOf(type);
}

/// Row k of panel p is at `data + p * panelBytes + k * rowBytes`. Only the types that `multipliesPanelsOf` names.
struct Panels {
    DataType type;
    const std::byte* data;
    Index panelBytes;
    Index rowBytes = panelRowBytes;
    /// The memory that the caller will read next, if it knows.
    const std::byte* following = nullptr;

    /// What packPanels made of a factor with `depth` rows.
    static Panels packed(DataType type, const std::byte* data, Index depth) {
        return {type, data, depth * panelRowBytes};
    }
    const std::byte* at(Index k, Index column) const {
        const Index bytes = bytesOf(type, column);
        return data + bytes / panelRowBytes * panelBytes + k * rowBytes + bytes % panelRowBytes;
    }
    /// `column` starts a panel.
    Panels from(Index k, Index column) const { return {type, at(k, column), panelBytes, rowBytes}; }
};

/// A left factor whose element (i, k) is `data[rowOffsets[i] + depthOffsets[k]]`. Rows may overlap, as the windows of
/// a convolution do.
template <std::floating_point T>
struct Windows {
    const T* data;
    const Index* rowOffsets;
    std::span<const Index> depthOffsets;
};

/// Whether a product in T can read this type, with the current executor's instruction set.
template <std::floating_point T>
bool multipliesPanelsOf(DataType type);

/// c = a * b, or c += a * b, on the calling thread. The rows of c must be padded, and those of b readable as far. With
/// a destination, the sums go there and not to c.
template <std::floating_point T>
void multiplyPanels(const Windows<T>& a, const Panels& b, Matrix<T> c, Sums sums,
                    const Destination<T>* destination = nullptr);

/// In the functions below, the last axis of a factor has its columns, and the others its rows in row-major order.

/// 0 for a factor that is better left as it is.
Index packedPanelBytes(const Tensor& factor);
/// Runs on all threads.
void packPanels(const Tensor& factor, std::byte* packed);

/// Room for panels that a pass converts. They are valid until the next call.
class PanelBuffer {
public:
    /// Converts a factor, less a zero point for each column, to T.
    template <std::floating_point T>
    Panels load(const Tensor& factor, const std::optional<Tensor>& zeroPoints = {});
    /// Panels for the caller to fill.
    Panels reserve(DataType type, Index depth, Index columns);

private:
    Scratch<double> memory_{0};
};

} // namespace dmlref::simd
