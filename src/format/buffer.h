#pragma once

#include "core/desc.h"

#include <map>

namespace dmlref::format {

/// The elements of a tensor's buffer in memory order, as they are stored. The tensor's strides apply to them.
struct Buffer {
    DataType type = DataType::Unknown;
    Index count = 0;
    /// Padded to a multiple of 4.
    std::vector<std::byte> bytes;
    /// Empty, or one per element: 1 where a file says null, that is, "not compared".
    std::vector<std::uint8_t> ignored;

    /// Zeros, or a copy of `count` elements at `data`.
    static Buffer of(DataType type, Index count, const void* data = nullptr);
    /// Likewise, with the tensor's bufferElements.
    static Buffer of(const TensorDesc& tensor, const void* data = nullptr);

    Scalar at(Index offset) const;
    /// `value` has the buffer's type.
    void set(Index offset, Scalar value);

    bool isIgnored(Index offset) const { return !ignored.empty() && ignored[offset] != 0; }
    void ignore(Index offset);

    bool operator==(const Buffer&) const = default;
};

/// For each element of a valid tensor's buffer, a row-major position in the tensor that lies there; -1 for a gap.
std::vector<Index> elementPositions(const TensorDesc& tensor);

/// By Slot::name: "ATensor", "InputTensors[2]", or a graph's name for an input or output.
using Buffers = std::map<std::string, Buffer>;

} // namespace dmlref::format
