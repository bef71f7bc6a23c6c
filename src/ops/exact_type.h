#pragma once

#include "simd/runs.h"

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
    : allAre(DataType::Int16) ? body(std::int16_t{})
    : allAre(DataType::Int32) ? body(std::int32_t{})
                              : withExactType(body, input, others...);
}

/// Calls `body(Bits{})` with the unsigned type that is as wide as the tensor's elements, which have at least 8 bits.
template <typename Body>
void withBitsType(const Body& body, const Tensor& tensor) {
    const Index bits = bitsOf(tensor.storage);
    bits == 8    ? body(std::uint8_t{})
    : bits == 16 ? body(std::uint16_t{})
    : bits == 32 ? body(std::uint32_t{})
                 : body(std::uint64_t{});
}

/// Output = formula(inputs...) for integers of one type, and a formula whose low bits depend only on theirs. It gets
/// them as unsigned numbers, and `1U *` keeps a product of narrow ones from overflowing an int.
template <typename Formula, typename... Inputs>
void mapWrapping(const Tensor& output, const Formula& formula, const Inputs&... inputs) {
    const auto mapWith = [&]<typename Bits>(Bits) {
        simd::mapAs<Bits, simd::Always<Bits, Inputs>...>(output.asBits(), formula, inputs.asBits()...);
    };
    withBitsType(mapWith, output);
}

/// Of an unsigned number that holds a signed one.
template <typename Bits>
bool hasSignBit(Bits x) {
    return static_cast<std::make_signed_t<Bits>>(x) < 0;
}

} // namespace dmlref::ops
