#include "backends/session.h"

#include "api/desc_conversion.h"
#include "com/errors.h"

namespace dmlref::conformance {
namespace {

ComPtr<IDMLOperator> createOperator(IDMLDevice* device, const OperatorDesc& desc) {
    ComPtr<IDMLOperator> created;
    com::check(device->CreateOperator(ApiDesc(desc).get(), IID_PPV_ARGS(&created)), "CreateOperator");
    return created;
}

/// The C structs for a Graph.
class ApiGraph {
public:
    ApiGraph(IDMLDevice* device, const Graph& graph) : inputCount_(graph.inputs.size()) {
        for (const GraphNode& node : graph.nodes) {
            addEdgesInto(node);
            if (node.desc) {
                operators_.push_back(createOperator(device, *node.desc));
                const DML_OPERATOR_GRAPH_NODE_DESC desc{operators_.back().Get(), node.name.c_str()};
                nodes_.push_back({DML_GRAPH_NODE_TYPE_OPERATOR, keep(desc)});
            } else {
                const std::vector<std::byte>& bytes = node.constant.bytes;
                const DML_CONSTANT_DATA_GRAPH_NODE_DESC desc{bytes.data(), bytes.size(), node.name.c_str()};
                nodes_.push_back({DML_GRAPH_NODE_TYPE_CONSTANT, keep(desc)});
            }
        }
        for (const auto& [name, source] : graph.outputs) {
            const DML_OUTPUT_GRAPH_EDGE_DESC desc{UINT(source.value().node), UINT(source->index),
                                                  UINT(outputEdges_.size()), name.c_str()};
            outputEdges_.push_back({DML_GRAPH_EDGE_TYPE_OUTPUT, keep(desc)});
        }
    }

    DML_GRAPH_DESC desc() const {
        return {inputCount_,
                UINT(outputEdges_.size()),
                UINT(nodes_.size()),
                nodes_.data(),
                UINT(inputEdges_.size()),
                inputEdges_.data(),
                UINT(outputEdges_.size()),
                outputEdges_.data(),
                UINT(intermediateEdges_.size()),
                intermediateEdges_.data()};
    }

private:
    /// For the node that is added next.
    void addEdgesInto(const GraphNode& node) {
        const auto target = UINT(nodes_.size());
        for (UINT slot = 0; slot < node.inputs.size(); ++slot) {
            const std::optional<GraphSource>& source = node.inputs[slot];
            if (source && source->isGraphInput()) {
                const DML_INPUT_GRAPH_EDGE_DESC desc{UINT(source->index), target, slot};
                inputEdges_.push_back({DML_GRAPH_EDGE_TYPE_INPUT, keep(desc)});
            } else if (source) {
                const DML_INTERMEDIATE_GRAPH_EDGE_DESC desc{UINT(source->node), UINT(source->index), target, slot};
                intermediateEdges_.push_back({DML_GRAPH_EDGE_TYPE_INTERMEDIATE, keep(desc)});
            }
        }
    }

    template <typename Desc>
    const void* keep(const Desc& desc) {
        return descs_.emplace_back(std::make_shared<Desc>(desc)).get();
    }

    UINT inputCount_;
    std::vector<ComPtr<IDMLOperator>> operators_;
    std::vector<std::shared_ptr<void>> descs_;
    std::vector<DML_GRAPH_NODE_DESC> nodes_;
    std::vector<DML_GRAPH_EDGE_DESC> inputEdges_;
    std::vector<DML_GRAPH_EDGE_DESC> outputEdges_;
    std::vector<DML_GRAPH_EDGE_DESC> intermediateEdges_;
};

} // namespace

ComPtr<IDMLCompiledOperator> compile(IDMLDevice* device, const OperatorDesc& desc, std::uint32_t executionFlags) {
    ComPtr<IDMLCompiledOperator> compiled;
    com::check(device->CompileOperator(createOperator(device, desc).Get(), DML_EXECUTION_FLAGS(executionFlags),
                                       IID_PPV_ARGS(&compiled)),
               "CompileOperator");
    return compiled;
}

ComPtr<IDMLCompiledOperator> compile(IDMLDevice* device, const Graph& graph, std::uint32_t executionFlags) {
    ComPtr<IDMLDevice1> device1;
    com::check(device->QueryInterface(IID_PPV_ARGS(&device1)), "QueryInterface for IDMLDevice1");
    const ApiGraph apiGraph(device, graph);
    const DML_GRAPH_DESC desc = apiGraph.desc();
    ComPtr<IDMLCompiledOperator> compiled;
    com::check(device1->CompileGraph(&desc, DML_EXECUTION_FLAGS(executionFlags), IID_PPV_ARGS(&compiled)),
               "CompileGraph");
    return compiled;
}

} // namespace dmlref::conformance
