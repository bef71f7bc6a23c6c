#pragma once

#include "core/tensor.h"

namespace dmlref::ops {

/// Whether float holds every value that the tensor can store.
inline bool fitsFloat(const Tensor& tensor) {
    return tensor.storage == DataType::Float32 || bitsOf(tensor.storage) <= 16;
}

/// Whether one IEEE operation on the inputs gives the output the same bits in float as in double.
template <typename... Inputs>
bool oneOperationFitsFloat(const Tensor& output, const Inputs&... inputs) {
    return output.storage == DataType::Float32
               ? (fitsFloat(inputs) && ...)
               : ((output.storage == DataType::Float16) && ... && (inputs.storage == DataType::Float16));
}

/// For formulas that round nothing: calls `body(T{})` with the narrowest compute type that holds the inputs' values.
template <typename Body, typename... Others>
void withExactType(const Body& body, const Tensor& input, const Others&... others) {
    if ((fitsFloat(input) && ... && fitsFloat(others))) {
        body(float{});
    } else {
        withComputeType<double>(input.type, body);
    }
}

/// Likewise, for formulas that need no compute type: the common integers are taken as they are stored.
template <typename Body, typename... Others>
void withLaneType(const Body& body, const Tensor& input, const Others&... others) {
    const auto allAre = [&](DataType type) { return ((input.storage == type) && ... && (others.storage == type)); };
    allAre(DataType::Int8)    ? body(std::int8_t{})
    : allAre(DataType::Uint8) ? body(std::uint8_t{})
    : allAre(DataType::Int32) ? body(std::int32_t{})
                              : withExactType(body, input, others...);
}

} // namespace dmlref::ops
