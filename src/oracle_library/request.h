// A DmlrefRequest, checked and in the project's own types.
#pragma once

#include "core/graph.h"
#include "oracle/oracle.h"

#include <dmlref/oracle.h>

namespace dmlref::library {

struct Request {
    /// Throws InvalidArgument or FormatError.
    explicit Request(const DmlrefRequest* given);

    /// The request's `outputs`, each with what it held before.
    std::vector<oracle::OutputBuffer> outputs() const;

    /// A single operator has both: its graph is of one node.
    std::optional<OperatorDesc> desc;
    Graph graph;
    oracle::Profile profile;
    std::vector<oracle::Bytes> inputs;
    std::set<Index> roundedInputs;
    /// Empty, or one for each output.
    std::vector<oracle::Bytes> initialOutputs;
    /// The members that the caller's release lacks are zero.
    DmlrefRequest members{};
};

} // namespace dmlref::library
