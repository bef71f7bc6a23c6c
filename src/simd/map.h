#pragma once

#include "core/function_ref.h"
#include "simd/block.h"

namespace dmlref::simd {

/// Runs an element-wise formula on all threads, a block at a time. The inputs are broadcast to the sizes of the
/// output. `formula` gets one block per input and leaves the result in the first. The output may share its memory with
/// an input.
template <ComputeType T>
void mapBlocks(std::span<const Tensor> inputs, const Tensor& output,
               FunctionRef<void(std::span<const Block<T>>)> formula);

/// mapBlocks, as in: map<T>(output, [](Block<T> a, Block<T> b) { a += b; }, aTensor, bTensor);
template <ComputeType T, typename Formula, typename... Inputs>
void map(const Tensor& output, const Formula& formula, const Inputs&... inputs) {
    const Tensor sources[] = {inputs...};
    mapBlocks<T>(sources, output, [&](std::span<const Block<T>> blocks) {
        [&]<std::size_t... i>(std::index_sequence<i...>) {
            formula(blocks[i]...);
        }
        (std::index_sequence_for<Inputs...>());
    });
}

/// output = operation(a, b), in one pass as by runs.h
template <ComputeType T>
void mapOperation(Binary operation, const Tensor& a, const Tensor& b, const Tensor& output);

/// map, for a formula on single values: mapEach<T>(output, [](T a, T b) { return a + b; }, aTensor, bTensor);
template <ComputeType T, typename Formula, typename... Inputs>
void mapEach(const Tensor& output, const Formula& formula, const Inputs&... inputs) {
    const auto onBlocks = [&](Block<T> first, auto... others) {
        for (Index i = 0; i < first.size(); ++i) {
            first[i] = static_cast<T>(formula(first[i], others[i]...));
        }
    };
    map<T>(output, onBlocks, inputs...);
}

} // namespace dmlref::simd
