// TILE, REVERSE_SUBSEQUENCES, and both versions of SPACE_TO_DEPTH and DEPTH_TO_SPACE.
#include "core/parallel.h"
#include "ops/movement/movement.h"
#include "ops/rules.h"
#include "simd/transfer.h"

#include <algorithm>

namespace dmlref::ops {
namespace {

void checkTile(const Tile& op) {
    Dims sizes = op.InputTensor.sizes;
    require(op.RepeatsCount == sizes.size(), "RepeatsCount", op.RepeatsCount,
            "it must be the rank of InputTensor, which is {}", sizes.size());
    requirePositive("Repeats", op.Repeats);
    for (Index axis = 0; axis < sizes.size(); ++axis) {
        require(op.Repeats[axis] <= UINT32_MAX / sizes[axis], "Repeats", Dims(op.Repeats),
                "times InputTensor.Sizes, which is {}, each must fit in 32 bits", op.InputTensor.sizes);
        sizes[axis] *= op.Repeats[axis];
    }
    requireSizes(op.OutputTensor, sizes, "InputTensor.Sizes * Repeats");
}

void tile(const Tile& op) {
    Tensor input = op.InputTensor;
    Tensor output = op.OutputTensor;
    for (Index axis = input.rank() - 1; axis >= 0; --axis) {
        output = output.split(axis, input.size(axis));
        input = input.repeated(axis, op.Repeats[axis]);
    }
    simd::copy(input, output);
}

void checkReverseSubsequences(const ReverseSubsequences& op) {
    requireAxis("Axis", op.Axis, op.InputTensor);
    requireSizes(op.SequenceLengthsTensor, op.InputTensor.sizes.with(op.Axis, 1),
                 "InputTensor.Sizes with 1 along Axis");
}

void reverseSubsequences(const ReverseSubsequences& op) {
    const Tensor& lengths = op.SequenceLengthsTensor;
    // Lines that share a length through a zero stride move together.
    Dims varying;
    Dims shared = {op.Axis};
    for (Index axis = 0; axis < lengths.rank(); ++axis) {
        if (axis != op.Axis) {
            (lengths.stride(axis) == 0 ? shared : varying).append(axis);
        }
    }
    const Dims order = varying.followedBy(shared);
    const Tensor input = op.InputTensor.permuted(order);
    const Tensor output = op.OutputTensor.permuted(order);
    const Tensor groupLengths = lengths.permuted(order);
    const Dims groups = input.sizes.first(varying.size());
    const Index size = op.InputTensor.size(op.Axis);
    parallelForEach(groups, input.count() / groups.product(), [&](const Dims& group) {
        const auto length = static_cast<Index>(std::min<std::uint64_t>(groupLengths.get<std::uint64_t>(group), size));
        const Tensor from = input.at(group);
        const Tensor to = output.at(group);
        if (length > 0) {
            simd::copy(from.slice(0, 0, length).reversed(0), to.slice(0, 0, length));
        }
        if (length < size) {
            simd::copy(from.slice(0, length, size - length), to.slice(0, length, size - length));
        }
    });
}

// Both views have the axes [n, c, h, y, w, x], where (y, x) is the position within a block.

Tensor spatialBlocks(const Tensor& spatial, Index blockSize) {
    return spatial.split(3, blockSize).split(2, blockSize);
}

Tensor deepBlocks(const Tensor& deep, Index blockSize, DepthSpaceOrder order) {
    if (order == DepthSpaceOrder::ColumnRowDepth) {
        return deep.split(1, blockSize).split(1, blockSize).permuted({0, 1, 4, 2, 5, 3}); // from [n, c, y, x, h, w]
    }
    const Index channels = deep.size(1) / blockSize / blockSize;
    return deep.split(1, channels).split(1, blockSize).permuted({0, 3, 4, 1, 5, 2}); // from [n, y, x, c, h, w]
}

template <typename Desc>
DepthSpaceOrder orderOf(const Desc& op) {
    if constexpr (requires { op.Order; }) {
        return op.Order;
    }
    return DepthSpaceOrder::DepthColumnRow;
}

template <typename Desc>
void checkSpaceToDepth(const Desc& op) {
    const Dims& in = op.InputTensor.sizes;
    const Index block = op.BlockSize;
    require(block >= 1 && in[2] % block == 0 && in[3] % block == 0, "BlockSize", block,
            "it must divide the height and width of InputTensor, whose Sizes is {}", in);
    requireSizes(op.OutputTensor, {in[0], in[1] * block * block, in[2] / block, in[3] / block},
                 "[N, C * BlockSize^2, H / BlockSize, W / BlockSize]");
}

template <typename Desc>
void spaceToDepth(const Desc& op) {
    simd::copy(spatialBlocks(op.InputTensor, op.BlockSize), deepBlocks(op.OutputTensor, op.BlockSize, orderOf(op)));
}

template <typename Desc>
void checkDepthToSpace(const Desc& op) {
    const Dims& in = op.InputTensor.sizes;
    const Index block = op.BlockSize;
    require(block >= 1 && in[1] % block == 0 && in[1] / block % block == 0, "BlockSize", block,
            "its square must divide the channel count of InputTensor, whose Sizes is {}", in);
    requireSizes(op.OutputTensor, {in[0], in[1] / block / block, in[2] * block, in[3] * block},
                 "[N, C / BlockSize^2, H * BlockSize, W * BlockSize]");
}

template <typename Desc>
void depthToSpace(const Desc& op) {
    simd::copy(deepBlocks(op.InputTensor, op.BlockSize, orderOf(op)), spatialBlocks(op.OutputTensor, op.BlockSize));
}

} // namespace

void addRearranging(Registry& registry) {
    registry.add<Tile>(checkTile, tile);
    registry.add<ReverseSubsequences>(checkReverseSubsequences, reverseSubsequences);
    registry.add<SpaceToDepth>(checkSpaceToDepth, spaceToDepth);
    registry.add<SpaceToDepth1>(checkSpaceToDepth, spaceToDepth);
    registry.add<DepthToSpace>(checkDepthToSpace, depthToSpace);
    registry.add<DepthToSpace1>(checkDepthToSpace, depthToSpace);
}

} // namespace dmlref::ops
