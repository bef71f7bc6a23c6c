#include "simd/panels.h"

#include "core/parallel.h"
#include "simd/lanes.h"
#include "simd/targets/kernels.h"
#include "simd/tile.h"
#include "simd/transfer.h"

#include <algorithm>

namespace dmlref::simd {
namespace {

Index depthOf(const Tensor& factor) {
    return factor.count() / factor.size(-1);
}

/// Whole panels, and at least what a product reads.
Index paddedColumns(Index columns, DataType type) {
    return roundUp(columns, std::max(columnPadding, panelWidthOf(type)));
}

/// With zeros in the columns that are left over.
void copyToPanels(const Tensor& factor, const Panels& panels) {
    const Index width = panelWidthOf(panels.type);
    const Index whole = factor.size(-1) / width;
    const Index rest = factor.size(-1) % width;
    const Index count = paddedColumns(factor.size(-1), panels.type) / width;
    const Index panelAxis = factor.rank() - 1;
    Tensor target = Tensor::over(panels.data, panels.type, factor.sizes.with(panelAxis, width));
    target = target.repeated(panelAxis, count);
    target.strides[panelAxis] = panels.panelBytes / panelRowBytes * width;
    if (whole != 0) {
        copyTile(factor.slice(-1, 0, whole * width).split(-1, width), target.slice(panelAxis, 0, whole));
    }
    if (whole != count) {
        clearTile(target.slice(panelAxis, whole, count - whole));
        copyTile(factor.slice(-1, whole * width, rest), target.select(panelAxis, whole).slice(-1, 0, rest));
    }
}

} // namespace

Index cachedDepth() {
    return currentLevel() == SimdLevel::Avx3 ? passDepth / 2 : passDepth;
}

template <std::floating_point T>
bool multipliesPanelsOf(DataType type) {
    return kernelsFor<T>().panelProductOf(type) != nullptr;
}

template <std::floating_point T>
void multiplyPanels(const Windows<T>& a, const Panels& b, Matrix<T> c, Sums sums, const Destination<T>* destination) {
    kernelsFor<T>().panelProductOf(b.type)(a, b, c, sums, destination);
}

Index packedPanelBytes(const Tensor& factor) {
    constexpr TypeSet types = typeSet({DataType::Float32, DataType::Float16, DataType::Int8, DataType::Uint8});
    // A factor that is broadcast, or much narrower than a panel, would grow too much.
    const Index elements = checkedMultiply(depthOf(factor), paddedColumns(factor.size(-1), factor.storage));
    Index stored = 1;
    for (Index axis = 0; axis < factor.rank(); ++axis) {
        stored *= factor.stride(axis) == 0 ? 1 : factor.size(axis);
    }
    return contains(types, factor.storage) && elements / 2 <= stored ? bytesOf(factor.storage, elements) : 0;
}

void packPanels(const Tensor& factor, std::byte* packed) {
    const Panels panels = Panels::packed(factor.storage, packed, depthOf(factor));
    parallelForEach(ceilDivide(factor.size(-1), packedColumns), depthOf(factor) * packedColumns, [&](Index part) {
        const Index column = part * packedColumns;
        copyToPanels(factor.slice(-1, column, std::min(packedColumns, factor.size(-1) - column)),
                     panels.from(0, column));
    });
}

Panels PanelBuffer::reserve(DataType type, Index depth, Index columns) {
    // Panels that lie a large power of two apart would evict each other from the cache.
    const Index rows = depth | 1;
    const Index size = bytesOf(type, rows * paddedColumns(columns, type)) / Index{sizeof(double)};
    if (memory_.size() < size) {
        memory_ = Scratch<double>(size);
    }
    return Panels::packed(type, reinterpret_cast<std::byte*>(memory_.data()), rows);
}

template <std::floating_point T>
Panels PanelBuffer::load(const Tensor& factor, const std::optional<Tensor>& zeroPoints) {
    constexpr Index width = panelWidthOf(dataTypeOf<T>);
    const Index depth = depthOf(factor);
    const Panels panels = reserve(dataTypeOf<T>, depth, factor.size(-1));
    copyToPanels(factor, panels);
    for (Index column = 0; zeroPoints && column < factor.size(-1); column += width) {
        T points[width] = {};
        read(*zeroPoints, column, Block<T>(points, std::min(width, factor.size(-1) - column)));
        T* panel = reinterpret_cast<T*>(const_cast<std::byte*>(panels.at(0, column)));
        vectorized([&] {
            for (Index k = 0; k < depth; ++k) {
                forEachLaneHere<width>(width, [&](Index i) { panel[k * width + i] -= points[i]; });
            }
        });
    }
    return panels;
}

template bool multipliesPanelsOf<double>(DataType);
template bool multipliesPanelsOf<float>(DataType);
template void multiplyPanels(const Windows<double>&, const Panels&, Matrix<double>, Sums, const Destination<double>*);
template void multiplyPanels(const Windows<float>&, const Panels&, Matrix<float>, Sums, const Destination<float>*);
template Panels PanelBuffer::load<double>(const Tensor&, const std::optional<Tensor>&);
template Panels PanelBuffer::load<float>(const Tensor&, const std::optional<Tensor>&);

} // namespace dmlref::simd
