#include "simd/nibbles.h"

#include "core/parallel.h"
#include "simd/tile.h"

#include <algorithm>
#include <cstring>

namespace dmlref::simd {

void packNibbles(const Tensor& q, const Tensor& scales, const Tensor& zeroPoints, std::byte* packed) {
    constexpr Index width = packedColumns;
    const Index blockDepth = q.size(1);
    const Index blockBytes = nibblePanelBytes(blockDepth, blockDepth);
    const std::uint8_t shift = isSignedInteger(q.type) ? 8 : 0;
    parallelForEach(Dims{ceilDivide(q.size(2), width), q.size(0)}, blockDepth * width, [&](const Dims& at) {
        const Index columns = std::min(width, q.size(2) - at[0] * width);
        const auto partOf = [&](const Tensor& all) { return all.select(0, at[1]).slice(-1, at[0] * width, columns); };
        NibbleBlockHead head{};
        copyTile(partOf(scales), Tensor::over(head.scales, DataType::Float32, {columns}));
        copyTile(partOf(zeroPoints), Tensor::over(head.zeroPoints, DataType::Int8, {columns}));
        for (std::uint8_t& zeroPoint : head.zeroPoints) {
            zeroPoint += shift;
        }
        std::int8_t values[width * deepestNibbleBlock];
        copyTile(partOf(q).transposed(), Tensor::over(values, DataType::Int8, {columns, blockDepth}));

        std::byte* next = packed + (at[0] * q.size(0) + at[1]) * blockBytes;
        std::memcpy(next, &head, sizeof(head));
        next += sizeof(head);
        for (Index k = 0; k < blockDepth; k += 2, next += width) {
            std::memset(next, 0, width);
            for (Index column = 0; column < columns; ++column) {
                const std::int8_t* pair = &values[column * blockDepth + k];
                next[column] = static_cast<std::byte>((pair[0] + shift) | (pair[1] + shift) << 4);
            }
        }
    });
}

} // namespace dmlref::simd
