// Each dispatch of a model runs as one case, so any backend can run it and the oracle can judge it.
#pragma once

#include "dispatch/model.h"
#include "format/case.h"

namespace dmlref::conformance::dxdispatch {

/// The dispatchable alone: no inputs, and still an operator even if it is to be compiled as a graph.
format::Case caseOf(const std::string& name, const Dispatchable& dispatchable);

/// The present contents of the bound tensors. Their descs must be valid.
format::Buffers readTensors(const Model& model, const OperatorDesc& desc, const Bindings& bindings);

/// The whole of a dispatch. `ownedInputs` are the contents that the operator was initialized with.
format::Case caseOf(const Model& model, const Dispatch& command, format::Buffers ownedInputs);

/// Stores the elements of each output in its resource.
void storeOutputs(Model& model, const Dispatch& command, const format::Buffers& outputs);

} // namespace dmlref::conformance::dxdispatch
