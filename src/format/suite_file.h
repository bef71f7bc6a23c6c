#pragma once

#include "format/case_file.h"

namespace dmlref::format {

/// writeCases, for one of several files that keep their .npy files together, and so store equal tensors once.
/// `npy.file` lies in the same folder as `path`, and need not exist.
void writeSuiteFile(const Path& path, std::span<const Case> cases, const NpyPlacement& npy);

} // namespace dmlref::format
