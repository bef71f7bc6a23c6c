// A model's buffers: reading their initializers, and showing their contents as DxDispatch does.
#pragma once

#include "dispatch/model.h"
#include "format/allowed_folders.h"
#include "format/json.h"

namespace dmlref::conformance::dxdispatch {

/// A relative sourcePath is looked for in `modelFolder`, then in the current folder. Throws FormatError.
Resource readResource(const format::Json& object, const format::Path& modelFolder,
                      const format::AllowedFolders& allowed, Index maxBytes);

/// What a print command shows, with the final newline.
std::string printedText(const Print& command, const Resource& resource);

/// What a writeFile command writes.
std::string fileContents(const WriteFile& command, const Resource& resource);

/// The whole elements in that many bytes. The type must be known.
constexpr Index elementsIn(Index bytes, DataType type) {
    return bytes * 8 / bitsOf(type);
}

} // namespace dmlref::conformance::dxdispatch
