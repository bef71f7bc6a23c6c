#include "ops/indexing/elements.h"

#include <cstring>

namespace dmlref::ops {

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

bool holdsCopy(const Tensor& source, Index from, const Tensor& target, Index to) {
    if (isFloat(source.type)) {
        return std::bit_cast<std::uint64_t>(source.load<double>(from)) ==
               std::bit_cast<std::uint64_t>(target.load<double>(to));
    }
    return source.load<std::uint64_t>(from) == target.load<std::uint64_t>(to);
}

} // namespace dmlref::ops
