#pragma once

#include "core/function_ref.h"
#include "core/graph.h"

namespace dmlref::runtime {

/// How many bytes from its start an operator reads of an input, whatever its fields and data are. `slot` counts the
/// operator's inputs.
std::uint64_t bytesSurelyRead(const OperatorDesc& desc, std::size_t slot, const TensorDesc& tensor);

/// Whether every element of one lies where the same element of the other does.
bool haveSameLayout(const TensorDesc& first, const TensorDesc& second);

/// Whether a graph's input meets only itself, in operators whose result is then a constant: `x ^ x`, `x < x`.
/// `hasSameBytes` says that of another input.
bool cancelsOut(const Graph& graph, Index input, FunctionRef<bool(Index other)> hasSameBytes);

} // namespace dmlref::runtime
