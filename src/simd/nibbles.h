// A right factor of 4-bit weights, which a product dequantizes as it goes. Weight [k, n] is
// (q[k, n] - zeroPoints[k / blockDepth, n]) * scales[k / blockDepth, n], rounded to the weights' type.
#pragma once

#include "simd/panels.h"

namespace dmlref::simd {

/// The depth of a block divides the one and is a multiple of the other.
inline constexpr Index deepestNibbleBlock = 256;
inline constexpr Index shallowestNibbleBlock = 8;

/// A packed panel is a row of blocks. Each is this, and then rows of packedColumns bytes. A byte holds two consecutive
/// k of one column, the first in its low bits. Signed values are stored plus 8.
struct NibbleBlockHead {
    float scales[packedColumns];
    std::uint8_t zeroPoints[packedColumns];
};

constexpr Index nibblePanelBytes(Index depth, Index blockDepth) {
    return depth / blockDepth * (Index{sizeof(NibbleBlockHead)} + blockDepth * packedColumns / 2);
}

struct NibblePanel {
    const std::byte* blocks;
    Index blockDepth;
    /// Of the weights: FLOAT32 or FLOAT16.
    DataType type;
};

/// `q` is [blocks, blockDepth, columns], and the others are [blocks, columns]. Runs on all threads.
void packNibbles(const Tensor& q, const Tensor& scales, const Tensor& zeroPoints, std::byte* packed);

} // namespace dmlref::simd
