#pragma once

#include "format/json.h"

namespace dmlref::conformance::dxdispatch {

/// Where a writeFile command writes. A model may come from anyone, so it must stay in `folder`, keep out of hidden
/// files, and replace nothing but data files, none of them among `inputs`. Throws FormatError.
format::Path resolveTarget(const format::Json& targetPath, const format::Path& folder,
                           const std::vector<format::Path>& inputs);

} // namespace dmlref::conformance::dxdispatch
