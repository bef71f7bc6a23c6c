// Cases and results in memory. docs/file-formats.md describes their files.
#pragma once

#include "core/graph.h"
#include "format/buffer.h"

namespace dmlref::format {

/// An element passes within `ulp` units in the last place, or within abs + rel * |expected|.
struct Tolerance {
    double ulp = 0;
    double abs = 0;
    double rel = 0;
};

/// DML_EXECUTION_FLAGS
constexpr std::uint32_t allowHalfPrecisionFlag = 1;
constexpr std::uint32_t descriptorsVolatileFlag = 4;

struct Case {
    std::string name;
    /// A case has either a desc or a graph.
    std::optional<OperatorDesc> desc;
    std::optional<Graph> graph;
    std::uint32_t executionFlags = 0;

    /// An output named here is filled before the dispatch.
    Buffers inputs;
    /// May leave outputs out, or be empty.
    Buffers expected;
    std::optional<Tolerance> tolerance;
    /// The name of the HRESULT with which the desc or graph must be refused; empty for a valid one.
    std::string error;

    /// By slot name: the bytes before the tensor in its resource.
    std::map<std::string, Index> bindingOffsets;
    /// By an output's slot name: the input whose range it is bound to.
    std::map<std::string, std::string> inPlace;

    std::string source;
    std::string note;

    /// In binding order. They point into the case.
    std::vector<Slot> inputSlots() const;
    std::vector<Slot> outputSlots() const;
    /// "GEMM", or "GRAPH".
    std::string operatorName() const;
    /// The one operator, or those of the graph. They point into the case.
    std::vector<const OperatorDesc*> descs() const;
    /// Refused where the case asks what DirectML refuses: it has an `error`, or comes to a runner without its inputs.
    Extensions extensions() const;
};

/// What a backend made of a case: outputs, an error, or nothing because it is unsupported.
struct Result {
    std::string name;
    Buffers outputs;
    /// An HRESULT's name, or other text for a backend that broke down.
    std::string error;
    std::string message;
    /// Why the backend cannot run the case, which is then skipped.
    std::string unsupported;
    /// The outputs around which the backend changed memory.
    std::vector<std::string> overruns;
    /// fingerprintOf the case that it was computed from, if that was recorded.
    std::string fingerprint;
};

} // namespace dmlref::format
