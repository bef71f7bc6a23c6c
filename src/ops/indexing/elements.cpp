#include "ops/indexing/elements.h"

#include <cstring>

namespace dmlref::ops {
namespace {

template <Index size>
void moveEach(const std::byte* source, std::span<const Index> from, std::byte* target, std::span<const Index> to) {
    const std::size_t count = from.size();
#pragma GCC unroll 4
    for (std::size_t i = 0; i < count; ++i) {
        if (to[i] >= 0) {
            std::memcpy(target + to[i] * size, source + from[i] * size, size);
        }
    }
}

} // namespace

void copyElement(const Tensor& source, Index from, const Tensor& target, Index to) {
    if (source.storage != target.storage) {
        return target.store(to, source.load<double>(from));
    }
    const auto copyBytes = [&](Index size) { std::memcpy(target.data + to * size, source.data + from * size, size); };
    // With a constant size, each of these is one move.
    switch (bitsOf(source.storage)) {
    case 8:
        return copyBytes(1);
    case 16:
        return copyBytes(2);
    case 32:
        return copyBytes(4);
    default:
        return copyBytes(8);
    }
}

void copyElements(const Tensor& source, std::span<const Index> from, const Tensor& target, std::span<const Index> to) {
    if (source.storage == target.storage) {
        const Index bits = bitsOf(source.storage);
        const auto move = bits == 8 ? moveEach<1> : bits == 16 ? moveEach<2> : bits == 32 ? moveEach<4> : moveEach<8>;
        return move(source.data, from, target.data, to);
    }
    for (std::size_t i = 0; i < from.size(); ++i) {
        if (to[i] >= 0) {
            copyElement(source, from[i], target, to[i]);
        }
    }
}

bool holdsCopy(const Tensor& source, Index from, const Tensor& target, Index to) {
    if (isFloat(source.type)) {
        return std::bit_cast<std::uint64_t>(source.load<double>(from)) ==
               std::bit_cast<std::uint64_t>(target.load<double>(to));
    }
    return source.load<std::uint64_t>(from) == target.load<std::uint64_t>(to);
}

} // namespace dmlref::ops
