#include "simd/map.h"

#include "core/parallel.h"
#include "simd/targets/kernels.h"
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
void mapRange(std::span<const Tensor> inputs, std::span<const Tensor> outputs,
              FunctionRef<void(std::span<const Block<T>>)> formula, Index begin, Index end) {
    const Index operands = std::max(std::ssize(inputs), std::ssize(outputs));
    require(operands <= mostOperands, "the number of mapped tensors", operands, "the limit is {}", mostOperands);
    const Index length = operands <= 3 ? blockLength : stackElements / mostOperands;
    alignas(64) T storage[stackElements];
    std::array<Block<T>, mostOperands> blocks;
    // Where it can, the formula works in the output itself. That is filled last, as it may be another input too.
    const Tensor& output = outputs[0];
    const bool worksInOutput = outputs.size() == 1 && output.storage == dataTypeOf<T> && output.isPacked();
    for (Index first = begin; first < end; first += length) {
        for (Index i = operands - 1; i >= 0; --i) {
            T* room = i == 0 && worksInOutput ? reinterpret_cast<T*>(output.data) + output.offset + first
                                              : storage + i * length;
            blocks[i] = {room, std::min(length, end - first)};
            if (i < std::ssize(inputs)) {
                read(inputs[i], first, blocks[i]);
            }
        }
        formula(std::span(blocks).first(operands));
        for (std::size_t i = 0; i < outputs.size() && !worksInOutput; ++i) {
            write(outputs[i], first, blocks[i]);
        }
    }
}

/// Of a merged view: whether its rows are float32, worth a call each, and of elements that lie `step` apart.
bool hasLongRows(const Tensor& view, Index step) {
    return view.storage == DataType::Float32 && view.sizes.back() >= 64 && view.strides.back() == step;
}

/// From a row-major position to the end of its row.
Block<float> restOfRow(const Tensor& view, Index position) {
    const Dims at = coordinatesOf(position, view.sizes);
    return {reinterpret_cast<float*>(view.data) + view.offsetOf(at), view.sizes.back() - at.back()};
}

/// Returns false, having done nothing, for other layouts than long rows, of which b's may each repeat one value.
bool combineRows(Binary operation, const Tensor& a, const Tensor& b, const Tensor& output) {
    const Tensor left = a.broadcastTo(output.sizes).merged();
    const Tensor right = b.broadcastTo(output.sizes).merged();
    const Tensor target = output.merged();
    const bool rightRepeats = hasLongRows(right, 0);
    if (!hasLongRows(left, 1) || !hasLongRows(target, 1) || !(rightRepeats || hasLongRows(right, 1))) {
        return false;
    }
    parallelFor(ceilDivide(target.count(), blockLength), blockLength, [&](Index begin, Index end) {
        const auto combine = kernelsFor<float>().combine;
        const Index stop = std::min(target.count(), end * blockLength);
        for (Index position = begin * blockLength; position < stop;) {
            const Block<float> x = restOfRow(left, position);
            const Block<float> y = restOfRow(right, position);
            const Block<float> result = restOfRow(target, position);
            const Index count = std::min({x.size(), y.size(), result.size(), stop - position});
            combine(operation, result.first(count), x, rightRepeats ? BlockOrValue<float>(y[0]) : y);
            position += count;
        }
    });
    return true;
}

} // namespace

template <ComputeType T>
void mapBlocks(std::span<const Tensor> inputs, std::span<const Tensor> outputs,
               FunctionRef<void(std::span<const Block<T>>)> formula) {
    const Dims& sizes = outputs[0].sizes;
    const Index count = sizes.product();
    std::vector<Tensor> prepared;
    if (count > blockLength ||
        std::any_of(inputs.begin(), inputs.end(), [&](const Tensor& input) { return input.sizes != sizes; })) {
        for (const Tensor& input : inputs) {
            prepared.push_back(input.broadcastTo(sizes).merged());
        }
        inputs = prepared;
    }
    parallelFor(ceilDivide(count, blockLength), blockLength, [&](Index begin, Index end) {
        mapRange(inputs, outputs, formula, begin * blockLength, std::min(count, end * blockLength));
    });
}

template <ComputeType T>
void mapOperation(Binary operation, const Tensor& a, const Tensor& b, const Tensor& output) {
    if (!(std::is_same_v<T, float> && output.count() > blockLength && combineRows(operation, a, b, output))) {
        map<T>(
            output, [&](Block<T> x, Block<T> y) { combine(operation, x, y); }, a, b);
    }
}

template void mapOperation<double>(Binary, const Tensor&, const Tensor&, const Tensor&);
template void mapOperation<float>(Binary, const Tensor&, const Tensor&, const Tensor&);
template void mapOperation<std::int64_t>(Binary, const Tensor&, const Tensor&, const Tensor&);
template void mapOperation<std::uint64_t>(Binary, const Tensor&, const Tensor&, const Tensor&);

using Tensors = std::span<const Tensor>;
template void mapBlocks(Tensors, Tensors, FunctionRef<void(std::span<const Block<double>>)>);
template void mapBlocks(Tensors, Tensors, FunctionRef<void(std::span<const Block<float>>)>);
template void mapBlocks(Tensors, Tensors, FunctionRef<void(std::span<const Block<std::int64_t>>)>);
template void mapBlocks(Tensors, Tensors, FunctionRef<void(std::span<const Block<std::uint64_t>>)>);

} // namespace dmlref::simd
