#include "generate/graphs/graphs.h"

#include "generate/graphs/chains.h"
#include "generate/graphs/models.h"

namespace dmlref::generate {
namespace {

/// A few rows whose length is even, and a little past a size at which kernels change course.
Edge rows(GraphBuilder& graph, double low, double high) {
    return graph.input("x", {1, 1, graph.random.between(2, 5), graph.random.pick({66, 130, 258})}, low, high);
}

void addSwiGlu(GraphBuilder& graph) {
    const Edge gate = rows(graph, -4, 4);
    graph.output("y", swiGlu(graph, gate, graph.input("up", gate.sizes(), -2, 2)));
}

void addAttention(GraphBuilder& graph) {
    const Index keys = graph.random.pick({33, 65, 129});
    // Projections leave the heads of a position side by side.
    const Edge query = graph.input("query", {1, 5, 2, 16}, -2, 2).transposed(1, 2);
    const Edge key = graph.input("key", {1, 2, keys, 16}, -2, 2);
    graph.output("y", attentionInSteps(graph, query, key, graph.input("value", key.sizes(), -2, 2)));
}

void addConvolution(GraphBuilder& graph) {
    const Edge x = normalizedConvolution(graph, "conv", graph.input("x", {1, 5, 9, 11}, -2, 2), 6, 3, 1);
    graph.output("y", graph.unary("relu", OperatorType::ActivationRelu, x));
}

struct Kind {
    const char* name;
    void (*add)(GraphBuilder&);
};

constexpr Kind kinds[] = {
    {"rotary", [](GraphBuilder& graph) { graph.output("y", rotaryEmbedding(graph, "rotary", rows(graph, -2, 2))); }},
    {"swiglu", addSwiGlu},
    {"layer-norm",
     [](GraphBuilder& graph) { graph.output("y", normalizationInSteps(graph, "norm", rows(graph, -1, 3), true)); }},
    {"rms-norm",
     [](GraphBuilder& graph) { graph.output("y", normalizationInSteps(graph, "norm", rows(graph, -2, 2), false)); }},
    {"softmax", [](GraphBuilder& graph) { graph.output("y", softmaxInSteps(graph, rows(graph, -2, 2))); }},
    {"dequantize-product",
     [](GraphBuilder& graph) { graph.output("y", dequantizedProduct(graph, rows(graph, -2, 2), 17)); }},
    {"attention", addAttention},
    {"convolution-norm-relu", addConvolution},
    {"resnet", [](GraphBuilder& graph) { addResNet(graph, 3); }},
    {"decoder", [](GraphBuilder& graph) { addDecoder(graph, 2); }},
    {"like-nodes", [](GraphBuilder& graph) { addLikeNodes(graph, 40); }},
};

/// Returns whether the graph lies within the scope.
bool fitInto(const Scope& scope, Graph& graph) {
    for (GraphNode& node : graph.nodes) {
        if (!node.desc) {
            continue;
        }
        for (FieldValue& field : node.desc->fields) {
            for (TensorDesc& tensor : field.tensors) {
                tensor.flags = scope.bindings ? tensor.flags : 0;
            }
        }
        if (!scope.admits(*node.desc)) {
            return false;
        }
    }
    return true;
}

} // namespace

std::vector<format::Case> generateGraphs(std::uint64_t seed, Index randomCount, const Scope& scope) {
    std::vector<std::pair<DataType, const char*>> types = {{DataType::Float32, "float32"},
                                                           {DataType::Float16, "float16"}};
    if (contains(scope.types, DataType::Bfloat16)) {
        types.emplace_back(DataType::Bfloat16, "bfloat16");
    }
    std::vector<format::Case> cases;
    const auto add = [&](std::string_view kind, std::size_t type, void (*addNodes)(GraphBuilder&)) {
        GraphBuilder graph(fmt::format("GRAPH/seed{}-{}-{}", seed, kind, types[type].second), types[type].first, seed);
        addNodes(graph);
        if (format::Case made = graph.finish(); fitInto(scope, *made.graph)) {
            cases.push_back(std::move(made));
        }
    };
    for (const Kind& kind : kinds) {
        for (std::size_t type = 0; type < types.size(); ++type) {
            add(kind.name, type, kind.add);
        }
    }
    for (Index number = 1; number <= randomCount; ++number) {
        add(fmt::format("random{:03}", number), number % std::ssize(types),
            [](GraphBuilder& graph) { addRandomNodes(graph, graph.random.between(3, 16)); });
    }
    return cases;
}

} // namespace dmlref::generate
