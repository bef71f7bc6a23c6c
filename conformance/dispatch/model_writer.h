#pragma once

#include "format/case.h"
#include "format/files.h"

namespace dmlref::conformance::dxdispatch {

/// Why the real DxDispatch could not run the case; empty if it can.
std::string whyNoModel(const format::Case& testCase);

/// Writes a case of one operator as a model that DxDispatch itself reads, with large tensors in a folder beside it.
/// The case's inputs must also fill each output that is not in place, and `expected` holds every output.
/// A case that must be refused becomes a dispatchable without commands.
void writeModel(const format::Path& path, const format::Case& testCase, const format::Buffers& expected);

} // namespace dmlref::conformance::dxdispatch
