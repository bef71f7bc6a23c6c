#pragma once

#include "session/session.h"

#include <deque>

namespace dmlref::test {

/// Collects the arrays of a DML_GRAPH_DESC. They are public, so that a test can spoil them.
class GraphBuilder {
public:
    /// These return the node's index.
    UINT add(const ComPtr<IDMLOperator>& op, const char* name = nullptr);
    UINT constant(const void* data, std::size_t bytes, const char* name = nullptr);

    /// InputCount and OutputCount grow to cover the edges.
    DML_GRAPH_DESC desc();
    HRESULT tryCompile(Session& session, Compiled& result) { return tryCompile(session, desc(), result); }
    static HRESULT tryCompile(Session& session, const DML_GRAPH_DESC& desc, Compiled& result);
    Compiled compile(Session& session);

    std::vector<DML_GRAPH_NODE_DESC> nodes;
    std::vector<DML_INPUT_GRAPH_EDGE_DESC> inputs;
    std::vector<DML_INTERMEDIATE_GRAPH_EDGE_DESC> links;
    std::vector<DML_OUTPUT_GRAPH_EDGE_DESC> outputs;
    /// Those of the latest desc(): inputs, links, outputs.
    std::vector<DML_GRAPH_EDGE_DESC> edges;

private:
    std::vector<ComPtr<IDMLOperator>> references_;
    std::deque<DML_OPERATOR_GRAPH_NODE_DESC> operators_;
    std::deque<DML_CONSTANT_DATA_GRAPH_NODE_DESC> constants_;
};

} // namespace dmlref::test
