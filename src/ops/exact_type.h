#pragma once

#include "core/tensor.h"

namespace dmlref::ops {

/// Whether float holds every value that the tensor can store.
inline bool fitsFloat(const Tensor& tensor) {
    return tensor.storage == DataType::Float32 || bitsOf(tensor.storage) <= 16;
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

} // namespace dmlref::ops
