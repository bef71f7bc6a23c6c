// The two-dimensional step that every transfer comes down to.
#pragma once

#include "core/data_type.h"

namespace dmlref::simd {

/// Element (row, column) is element `offset + row * rowStride + column * columnStride` of `data`.
struct Grid {
    DataType type;
    std::byte* data;
    Index offset;
    Index rowStride;
    Index columnStride;

    Grid from(Index row, Index column) const {
        return {type, data, offset + row * rowStride + column * columnStride, rowStride, columnStride};
    }
    Grid transposed() const { return {type, data, offset, columnStride, rowStride}; }
    template <typename Stored>
    Stored* row(Index index) const {
        return reinterpret_cast<Stored*>(data) + (offset + index * rowStride);
    }
};

void copyGrid(const Grid& source, const Grid& target, Index rows, Index columns);

} // namespace dmlref::simd
