#pragma once

#include "core/desc.h"

namespace dmlref::runtime {

/// How many bytes from its start an operator reads of an input, whatever its fields and data are. `slot` counts the
/// operator's inputs.
std::uint64_t bytesSurelyRead(const OperatorDesc& desc, std::size_t slot, const TensorDesc& tensor);

} // namespace dmlref::runtime
