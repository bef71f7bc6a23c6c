// Judges what a backend computed: is it a bug, or rounding? docs/error-bounds.md derives the bounds.
#pragma once

#include "core/graph.h"
#include "oracle/profile.h"
#include "oracle/verdict.h"

#include <set>

namespace dmlref::oracle {

/// A tensor's buffer from its first element on, in the tensor's own type and strides.
using Bytes = std::span<const std::byte>;

struct OutputBuffer {
    /// What the backend left there. It may go on past the tensor, with guard bytes.
    Bytes actual;
    /// What it held before the dispatch: an attention cache, poison, guard bytes. Empty when unknown; the oracle then
    /// takes zeros.
    Bytes initial = {};
    /// Whether bytes past the tensor must still equal `initial`. Turn this off for results that did not
    /// come back as whole buffers.
    bool checkUntouched = true;
};

/// Takes one entry per slot (see slotsOf), empty for an absent tensor. Computes in float64 whatever DMLREF_PRECISION
/// says, on the threads that DMLREF_THREADS allows; any number of threads may call it. Throws InvalidArgument for an
/// invalid desc, or a buffer that is too small.
Verdict judge(const OperatorDesc& desc, std::span<const Bytes> inputs, std::span<const OutputBuffer> outputs,
              const Profile& profile = {});

/// Takes one entry per input and per output of the graph, as `judge` does per slot. The verdict has one tensor per
/// output. Throws InvalidArgument for an invalid graph too.
///
/// A node may round its results to their type or hand them on wider, and its errors are carried through the nodes after
/// it. `roundedInputs` are those that were themselves computed, and that a backend may have used wider.
Verdict judgeGraph(const Graph& graph, std::span<const Bytes> inputs, std::span<const OutputBuffer> outputs,
                   const Profile& profile = {}, const std::set<Index>& roundedInputs = {});

/// What an output may be, element by element in row-major order.
struct ElementLimits {
    std::string name;
    /// The true values, unrounded.
    std::vector<double> exact;
    /// The largest legal distance from them, the last rounding included. Infinite where any value is legal.
    std::vector<double> limit;
};

/// One entry for each output that is present.
std::vector<ElementLimits> limitsOf(const OperatorDesc& desc, std::span<const Bytes> inputs,
                                    const Profile& profile = {});
std::vector<ElementLimits> limitsOf(const Graph& graph, std::span<const Bytes> inputs, const Profile& profile = {});

/// One or two sentences on an operator's error bound.
std::string describeBound(OperatorType type);

} // namespace dmlref::oracle
