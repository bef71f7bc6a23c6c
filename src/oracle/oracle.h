// Judges what a backend computed: is it a bug, or rounding? docs/error-bounds.md derives the bounds.
#pragma once

#include "core/desc.h"
#include "oracle/profile.h"
#include "oracle/verdict.h"

namespace dmlref::oracle {

/// A tensor's buffer from its first element on, in the tensor's own type and strides.
using Bytes = std::span<const std::byte>;

struct OutputBuffer {
    /// What the backend left there. It may go on past the tensor, with guard bytes.
    Bytes actual;
    /// What it held before the dispatch: an attention cache, poison, guard bytes. Empty when unknown; the oracle then
    /// takes zeros.
    Bytes initial = {};
    /// Whether bytes outside the tensor's elements must still equal `initial`. Turn this off for results that did not
    /// come back as whole buffers.
    bool checkUntouched = true;
};

/// Takes one entry per slot (see slotsOf), empty for an absent tensor. Computes in float64 whatever DMLREF_PRECISION
/// says, on the threads that DMLREF_THREADS allows; any number of threads may call it. Throws InvalidArgument for an
/// invalid desc, or a buffer that is too small.
Verdict judge(const OperatorDesc& desc, std::span<const Bytes> inputs, std::span<const OutputBuffer> outputs,
              Profile profile = Profile::Default);

/// A node of a graph. Its slots name values by number, or hold -1 for an absent tensor.
struct GraphNode {
    const OperatorDesc* desc;
    std::vector<Index> inputs;
    std::vector<Index> outputs;
};

struct GraphOutput {
    std::string name;
    Index value;
    OutputBuffer buffer;
};

/// `nodes` come in an order of execution. `values` has one entry per value: the contents of graph inputs and constants,
/// and nothing for what nodes compute. The verdict has one tensor per entry of `outputs`.
///
/// An output is bounded as by `judge` when all that leads to its node is exact. Otherwise no useful bound exists, and
/// the limit is an estimate (Verdict::estimated): the node's own bound, plus the spread seen when the graph is run
/// again with every earlier node's results moved to the ends of their bounds.
Verdict judgeGraph(std::span<const GraphNode> nodes, std::span<const Bytes> values,
                   std::span<const GraphOutput> outputs, Profile profile = Profile::Default);

/// One or two sentences on an operator's error bound.
std::string describeBound(OperatorType type);

} // namespace dmlref::oracle
