#include "simd/map.h"

#include "core/parallel.h"
#include "simd/order.h"
#include "simd/transfer.h"

#include <algorithm>
#include <array>
#include <vector>

namespace dmlref::simd {
namespace {

constexpr Index mostOperands = 12;

/// The blocks of all operands lie on the stack, in this many elements.
constexpr Index stackElements = 3 * blockLength;

template <typename T>
void mapRange(std::span<const Tensor> inputs, const Tensor& output,
              FunctionRef<void(std::span<const Block<T>>)> formula, Index begin, Index end) {
    const Index operands = std::ssize(inputs);
    require(operands <= mostOperands, "the number of mapped tensors", operands, "the limit is {}", mostOperands);
    const Index length = operands <= 3 ? blockLength : stackElements / mostOperands;
    alignas(64) T storage[stackElements];
    std::array<Block<T>, mostOperands> blocks;
    // Where it can, the formula works in the output itself. That is filled last, as it may be another input too.
    const bool worksInOutput = output.storage == dataTypeOf<T> && output.isPacked();
    for (Index first = begin; first < end; first += length) {
        for (Index i = operands - 1; i >= 0; --i) {
            T* room = i == 0 && worksInOutput ? reinterpret_cast<T*>(output.data) + output.offset + first
                                              : storage + i * length;
            blocks[i] = {room, std::min(length, end - first)};
            read(inputs[i], first, blocks[i]);
        }
        formula(std::span(blocks).first(operands));
        if (!worksInOutput) {
            write(output, first, blocks[0]);
        }
    }
}

} // namespace

template <ComputeType T>
void mapBlocks(std::span<const Tensor> inputs, const Tensor& output,
               FunctionRef<void(std::span<const Block<T>>)> formula) {
    const Dims& sizes = output.sizes;
    const Index count = sizes.product();
    std::vector<Tensor> prepared;
    if (count > blockLength ||
        std::any_of(inputs.begin(), inputs.end(), [&](const Tensor& input) { return input.sizes != sizes; })) {
        const Dims order = memoryOrder(output);
        prepared.reserve(inputs.size() + 1);
        for (const Tensor& input : inputs) {
            prepared.push_back(input.broadcastTo(sizes).permuted(order).merged());
        }
        prepared.push_back(output.permuted(order).merged());
        inputs = std::span(prepared).first(inputs.size());
    }
    const Tensor& target = prepared.empty() ? output : prepared.back();
    parallelFor(ceilDivide(count, blockLength), blockLength, [&](Index begin, Index end) {
        mapRange(inputs, target, formula, begin * blockLength, std::min(count, end * blockLength));
    });
}

using Tensors = std::span<const Tensor>;
template void mapBlocks(Tensors, const Tensor&, FunctionRef<void(std::span<const Block<double>>)>);
template void mapBlocks(Tensors, const Tensor&, FunctionRef<void(std::span<const Block<float>>)>);
template void mapBlocks(Tensors, const Tensor&, FunctionRef<void(std::span<const Block<std::int64_t>>)>);
template void mapBlocks(Tensors, const Tensor&, FunctionRef<void(std::span<const Block<std::uint64_t>>)>);

} // namespace dmlref::simd
