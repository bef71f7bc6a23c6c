// The values of tensors in case and result files.
#pragma once

#include "format/buffer.h"
#include "format/json.h"

#include <functional>

namespace dmlref::format {

/// A list, {"valueCount", "value"} or {"valueCount", "valueStart", "valueDelta"}, of at most `maxCount` elements.
Buffer readValues(const Json& value, DataType type, Index maxCount);

/// readValues, or {"sourcePath"} relative to `folder`. There must be exactly as many elements as the tensor's buffer
/// has.
Buffer readBuffer(const Json& value, const TensorDesc& tensor, const Path& folder, const FileGuard& guard = {});

/// The object under "inputs", "expected" or "outputs". It may leave slots out.
Buffers readBuffers(const Json& object, std::span<const Slot> slots, const Path& folder, const FileGuard& guard = {});

/// A flat list, with null for ignored elements.
std::string bufferJson(const Buffer& buffer);

/// Where the large buffers of one case or result file go.
struct NpyPlacement {
    /// The JSON file. The .npy files go in a folder beside it: "suite.json" has "suite.data/".
    Path file;
    /// A buffer with at least this many elements, none of them ignored, becomes a .npy file.
    Index fromElements = INT64_MAX;
    /// For JSON that goes through a pipe: a "sourcePath" then starts with the folder of `file`.
    bool hasFullPaths = false;
    /// If set, it takes those buffers in place of that folder, and returns the "sourcePath" of each.
    std::function<std::string(const Buffer&)> store = {};
};

/// The inverse of readBuffers. A .npy file is named after its content, so that writing one never changes what an
/// earlier JSON file refers to, and equal buffers are stored once.
std::string buffersJson(const Buffers& buffers, std::span<const Slot> slots, const NpyPlacement& npy, int indent = -1);

} // namespace dmlref::format
