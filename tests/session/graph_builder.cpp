#include "session/graph_builder.h"

namespace dmlref::test {

UINT GraphBuilder::add(const ComPtr<IDMLOperator>& op, const char* name) {
    references_.push_back(op);
    operators_.push_back({op.Get(), name});
    nodes.push_back({DML_GRAPH_NODE_TYPE_OPERATOR, &operators_.back()});
    return static_cast<UINT>(nodes.size() - 1);
}

UINT GraphBuilder::constant(const void* data, std::size_t bytes, const char* name) {
    constants_.push_back({data, bytes, name});
    nodes.push_back({DML_GRAPH_NODE_TYPE_CONSTANT, &constants_.back()});
    return static_cast<UINT>(nodes.size() - 1);
}

DML_GRAPH_DESC GraphBuilder::desc() {
    DML_GRAPH_DESC desc{.NodeCount = static_cast<UINT>(nodes.size()),
                        .Nodes = nodes.data(),
                        .InputEdgeCount = static_cast<UINT>(inputs.size()),
                        .OutputEdgeCount = static_cast<UINT>(outputs.size()),
                        .IntermediateEdgeCount = static_cast<UINT>(links.size())};
    edges.clear();
    for (const auto& edge : inputs) {
        edges.push_back({DML_GRAPH_EDGE_TYPE_INPUT, &edge});
        desc.InputCount = std::max(desc.InputCount, edge.GraphInputIndex + 1);
    }
    for (const auto& edge : links) {
        edges.push_back({DML_GRAPH_EDGE_TYPE_INTERMEDIATE, &edge});
    }
    for (const auto& edge : outputs) {
        edges.push_back({DML_GRAPH_EDGE_TYPE_OUTPUT, &edge});
        desc.OutputCount = std::max(desc.OutputCount, edge.GraphOutputIndex + 1);
    }
    desc.InputEdges = edges.data();
    desc.IntermediateEdges = desc.InputEdges + inputs.size();
    desc.OutputEdges = desc.IntermediateEdges + links.size();
    return desc;
}

HRESULT GraphBuilder::tryCompile(Session& session, const DML_GRAPH_DESC& desc, Compiled& result) {
    return session.dml->CompileGraph(&desc, DML_EXECUTION_FLAG_NONE, IID_PPV_ARGS(&result));
}

Compiled GraphBuilder::compile(Session& session) {
    Compiled graph;
    if (const HRESULT result = tryCompile(session, graph); FAILED(result)) {
        throw com::Error(result, takeMessages());
    }
    return graph;
}

} // namespace dmlref::test
