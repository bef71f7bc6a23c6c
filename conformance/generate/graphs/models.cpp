#include "generate/graphs/models.h"

#include "generate/graphs/chains.h"

#include <set>

namespace dmlref::generate {
namespace {

using enum OperatorType;

Edge rmsNormalization(GraphBuilder& graph, const std::string& name, const Edge& x) {
    const Edge scale = graph.input(name + "-scale", {1, 1, 1, x.sizes()[3]}, 0.5, 1.5);
    return graph.apply(name, MeanVarianceNormalization2, {{"InputTensor", x}, {"ScaleTensor", scale}}, x.sizes(),
                       R"("Axes": [3], "UseMean": false, "UseVariance": true, "Epsilon": 1e-5)");
}

Edge cachedAttention(GraphBuilder& graph, const Edge& x, const Edge& pastLength, Index cacheLength) {
    constexpr Index heads = 2;
    const Index width = x.sizes()[3];
    const Edge query = rotaryEmbedding(graph, "rotary", graph.project("query", x, width));
    const Edge key = graph.project("key", x, width);
    const Edge value = graph.project("value", x, width);
    const TensorDesc cache = TensorDesc::of(graph.type, {1, heads, cacheLength, width / heads});
    const std::vector<Edge> results = graph.node(
        "attention", MultiheadAttention1,
        {{"QueryTensor", query}, {"KeyTensor", key}, {"ValueTensor", value}, {"PastSequenceLengthsTensor", pastLength}},
        {{"OutputTensor", query.tensor}, {"OutputPresentKeyTensor", cache}, {"OutputPresentValueTensor", cache}},
        fmt::format(R"("Scale": 0.25, "MaskFilterValue": -10000, "QueryHeadCount": {0}, "KeyValueHeadCount": {0},
                       "MaskType": "NONE")",
                    heads));
    graph.cache("key-cache", results[1]);
    graph.cache("value-cache", results[2]);
    return graph.project("mixed", results[0], width);
}

/// All values are square matrices of one size and of magnitude near 1, so that any can feed any node.
class RandomGraph {
public:
    explicit RandomGraph(GraphBuilder& graph) : graph_(graph), side_(graph.random.pick({6, 10, 18, 34})) {
        values_.push_back(graph.input("x", {1, 1, side_, side_}, -2, 2));
    }

    void grow(const std::string& name) { values_.push_back(step(name, take())); }

    void finish() {
        for (std::size_t value = 1; value < values_.size(); ++value) {
            if (!used_.contains(values_[value].source) || graph_.random.oneIn(8)) {
                graph_.output(fmt::format("y{}", value), values_[value]);
            }
        }
    }

private:
    /// Often the newest value, for depth; otherwise any, for fan-out.
    Edge take() {
        const Edge edge = graph_.random.oneIn(2) ? values_.back() : graph_.random.pick(values_);
        used_.insert(edge.source);
        return graph_.random.oneIn(4) ? edge.transposed(2, 3) : edge;
    }

    Edge step(const std::string& name, const Edge& x) {
        switch (graph_.random.below(9)) {
        case 0:
            return graph_.unary(name, graph_.random.pick({ActivationTanh, ActivationSoftsign, ElementWiseSin}), x);
        case 1:
            return graph_.unary(name, ActivationLeakyRelu, x, R"("Alpha": 0.25)");
        case 2: {
            const Edge other = take();
            return graph_.binary(name, graph_.random.pick({ElementWiseAdd, ElementWiseMax, ElementWiseMean}), x, other);
        }
        case 3:
            return graph_.binary(name, ElementWiseMultiply, x, graph_.unary(name + "-gate", ActivationSigmoid, take()));
        case 4: {
            const Edge row = graph_.constant(name + "-constant", {1, 1, 1, side_}, 0.5, 1.5);
            return graph_.binary(name, graph_.random.pick({ElementWiseSubtract, ElementWiseDivide}), x, row);
        }
        case 5:
            return graph_.project(name, x, side_);
        case 6:
            return graph_.binary(name, ElementWiseSubtract, x, graph_.reduce(name + "-mean", "AVERAGE", take()));
        case 7: {
            const std::vector<Edge> halves = graph_.halves(name + "-halves", x);
            return graph_.join(name, halves[1], halves[0]);
        }
        default: {
            const Edge wide =
                graph_.unary(name + "-copy", ElementWiseIdentity, x).reshaped({1, 1, 2, side_ * side_ / 2});
            return rmsNormalization(graph_, name, wide).reshaped(x.sizes());
        }
        }
    }

    GraphBuilder& graph_;
    Index side_;
    std::vector<Edge> values_;
    std::set<GraphSource> used_;
};

} // namespace

void addResNet(GraphBuilder& graph, Index blocks) {
    Edge x = normalizedConvolution(graph, "stem", graph.input("image", {1, 3, 16, 16}, -2, 2), 8, 3, 1);
    x = graph.apply("pool", MaxPooling, {{"InputTensor", graph.unary("stem-relu", ActivationRelu, x)}}, {1, 8, 8, 8},
                    R"("Strides": [2, 2], "WindowSize": [3, 3], "StartPadding": [1, 1], "EndPadding": [1, 1])");
    for (Index block = 0; block < blocks; ++block) {
        graph.scope = fmt::format("block{}/", block);
        const Index stride = 1 + block % 2;
        const Index channels = x.sizes()[1] * stride;
        Edge branch =
            graph.unary("relu1", ActivationRelu, normalizedConvolution(graph, "conv1", x, channels, 3, stride));
        branch = normalizedConvolution(graph, "conv2", branch, channels, 3, 1);
        const Edge shortcut = stride == 1 ? x : normalizedConvolution(graph, "shortcut", x, channels, 1, stride);
        x = graph.unary("relu2", ActivationRelu, graph.binary("sum", ElementWiseAdd, branch, shortcut));
    }
    graph.scope = "";
    const Index channels = x.sizes()[1];
    x = graph.reduce("average", "AVERAGE", x.reshaped({1, 1, channels, x.sizes()[2] * x.sizes()[3]}));
    graph.output("logits", graph.project("classifier", x.reshaped({1, 1, 1, channels}), 10));
}

void addDecoder(GraphBuilder& graph, Index layers) {
    constexpr Index width = 32;
    constexpr Index cacheLength = 16;
    const Edge pastLength = graph.input("past-length", TensorDesc::of(DataType::Int32, {1}), 5, 12);
    Edge x = graph.input("embeddings", {1, 1, 2, width}, -2, 2);
    for (Index layer = 0; layer < layers; ++layer) {
        graph.scope = fmt::format("layer{}/", layer);
        const Edge attended = cachedAttention(graph, rmsNormalization(graph, "norm1", x), pastLength, cacheLength);
        x = graph.binary("residual1", ElementWiseAdd, x, attended);
        const Edge normalized = normalizationInSteps(graph, "norm2", x, false);
        const Edge gate = graph.project("gate", normalized, 2 * width);
        const Edge hidden = swiGlu(graph, gate, graph.project("up", normalized, 2 * width));
        x = graph.binary("residual2", ElementWiseAdd, x, graph.project("down", hidden, width));
    }
    graph.scope = "";
    graph.output("logits", graph.project("head", rmsNormalization(graph, "norm", x), 48));
}

void addLikeNodes(GraphBuilder& graph, Index count) {
    constexpr Index width = 24;
    Edge x = graph.input("x", {1, 1, 4, width}, -2, 2);
    for (Index node = 0; node < count; ++node) {
        x = graph.project(fmt::format("product{}", node), x, width);
    }
    graph.output("y", x);
}

void addRandomNodes(GraphBuilder& graph, Index steps) {
    RandomGraph random(graph);
    for (Index step = 0; step < steps; ++step) {
        random.grow(fmt::format("step{}", step));
    }
    random.finish();
}

} // namespace dmlref::generate
