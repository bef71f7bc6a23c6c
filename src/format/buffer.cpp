#include "format/buffer.h"

#include <cstring>

namespace dmlref::format {

Buffer Buffer::of(DataType type, Index count, const void* data) {
    const Index size = bytesOf(type, count);
    Buffer buffer{type, count, std::vector<std::byte>(roundUp(size, 4))};
    if (data != nullptr && size > 0) {
        std::memcpy(buffer.bytes.data(), data, size);
        if (bitsOf(type) == 4 && count % 2 == 1) {
            buffer.bytes[size - 1] &= std::byte{15};
        }
    }
    return buffer;
}

Buffer Buffer::of(const TensorDesc& tensor, const void* data) {
    return of(tensor.type, tensor.bufferElements(), data);
}

Scalar Buffer::at(Index offset) const {
    return {type, loadElement<std::uint64_t>(unsignedTypeOf(type), bytes.data(), offset)};
}

void Buffer::set(Index offset, Scalar value) {
    storeElement(unsignedTypeOf(type), bytes.data(), offset, value.bits);
}

void Buffer::ignore(Index offset) {
    ignored.resize(count);
    ignored[offset] = 1;
}

std::vector<Index> elementPositions(const TensorDesc& tensor) {
    std::vector<Index> positions(tensor.bufferElements(), -1);
    const Tensor view = tensor.view().merged();
    Dims coordinates = Dims::filled(view.rank(), 0);
    for (Index position = 0; position < view.count(); ++position, advance(coordinates, view.sizes)) {
        positions[view.offsetOf(coordinates)] = position;
    }
    return positions;
}

} // namespace dmlref::format
