// Element-wise formulas that take one pass: they read and write tensors where they lie, as far as types and strides
// allow.
#pragma once

#include "core/function_ref.h"
#include "simd/lanes.h"

#include <algorithm>
#include <utility>

namespace dmlref::simd {

template <typename Stored>
constexpr DataType storedTypeOf() {
    if constexpr (ComputeType<Stored>) {
        return dataTypeOf<Stored>;
    } else {
        constexpr bool isSigned = std::is_signed_v<Stored>;
        return sizeof(Stored) == 1   ? (isSigned ? DataType::Int8 : DataType::Uint8)
               : sizeof(Stored) == 2 ? (isSigned ? DataType::Int16 : DataType::Uint16)
                                     : (isSigned ? DataType::Int32 : DataType::Uint32);
    }
}

/// A tensor, and the type that a formula wants its elements in.
struct RunOperand {
    const Tensor& tensor;
    DataType type;
};

/// Calls `body(runs, count)` on all threads, with `count` adjacent elements of each operand: the outputs, then the
/// inputs, which are broadcast to their sizes. There are at most seven in all. A run is the tensor's own memory or else
/// a converted copy. The body must set the outputs' runs and change no other. An output may share its memory with an
/// input.
void forEachRun(std::span<const RunOperand> operands, FunctionRef<void(std::byte* const* runs, Index count)> body,
                std::size_t outputs = 1);

template <typename Stored>
using TensorOf = Tensor;

/// output = formula(inputs...), with the elements converted to In... and the results from Out. The formula is on single
/// values, calls nothing but arithmetic, and captures by value.
template <typename Out, typename... In>
void mapAs(const Tensor& output, const auto& formula, const TensorOf<In>&... inputs) {
    const RunOperand operands[] = {{output, storedTypeOf<Out>()}, {inputs, storedTypeOf<In>()}...};
    forEachRun(operands, [&](std::byte* const* runs, Index count) {
        const auto loop = [&](Out* results, const In*... values) {
            forEachLane<std::max<Index>(64 / sizeof(Out), 16)>(
                count, [=](Index i) { results[i] = static_cast<Out>(formula(values[i]...)); });
        };
        [&]<std::size_t... i>(std::index_sequence<i...>) {
            loop(reinterpret_cast<Out*>(runs[0]), reinterpret_cast<const In*>(runs[i + 1])...);
        }
        (std::index_sequence_for<In...>());
    });
}

template <typename T, typename>
using Always = T;

/// mapAs, for a formula that computes in T. With double as T, FLOAT32 tensors are widened and rounded on the way.
template <ComputeType T, typename... Inputs>
void mapLanes(const Tensor& output, const auto& formula, const Inputs&... inputs) {
    if constexpr (std::is_same_v<T, double>) {
        if (((output.storage == DataType::Float32) && ... && (inputs.storage == DataType::Float32))) {
            const auto widened = [=](Always<double, Inputs>... values) { return formula(values...); };
            return mapAs<float, Always<float, Inputs>...>(output, widened, inputs...);
        }
    }
    mapAs<T, Always<T, Inputs>...>(output, formula, inputs...);
}

/// output = function(input), computed in T
template <std::floating_point T>
void mapFunction(Unary function, const Tensor& input, const Tensor& output);

} // namespace dmlref::simd
