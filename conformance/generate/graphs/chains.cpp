#include "generate/graphs/chains.h"

#include <cmath>

namespace dmlref::generate {

using enum OperatorType;

Edge rotaryEmbedding(GraphBuilder& graph, const std::string& name, const Edge& x) {
    const std::vector<Edge> halves = graph.halves(name + "-halves", x);
    const Edge cos = graph.input(name + "-cos", halves[0].sizes(), -1, 1);
    const Edge sin = graph.input(name + "-sin", halves[0].sizes(), -1, 1);
    const Edge firstCos = graph.binary(name + "-first-cos", ElementWiseMultiply, halves[0], cos);
    const Edge secondSin = graph.binary(name + "-second-sin", ElementWiseMultiply, halves[1], sin);
    const Edge first = graph.binary(name + "-first", ElementWiseSubtract, firstCos, secondSin);
    const Edge firstSin = graph.binary(name + "-first-sin", ElementWiseMultiply, halves[0], sin);
    const Edge secondCos = graph.binary(name + "-second-cos", ElementWiseMultiply, halves[1], cos);
    return graph.join(name, first, graph.binary(name + "-second", ElementWiseAdd, firstSin, secondCos));
}

Edge swiGlu(GraphBuilder& graph, const Edge& gate, const Edge& up) {
    const Edge swish =
        graph.binary("swish", ElementWiseMultiply, gate, graph.unary("sigmoid", ActivationSigmoid, gate));
    return graph.binary("gated", ElementWiseMultiply, swish, up);
}

Edge normalizationInSteps(GraphBuilder& graph, const std::string& name, Edge x, bool subtractsMean) {
    if (subtractsMean) {
        x = graph.binary(name + "-centred", ElementWiseSubtract, x, graph.reduce(name + "-mean", "AVERAGE", x));
    }
    const Edge square = graph.binary(name + "-square", ElementWiseMultiply, x, x);
    const Edge variance = graph.reduce(name + "-variance", "AVERAGE", square);
    const Edge root =
        graph.unary(name + "-root", ElementWiseSqrt, variance, R"("ScaleBias": {"Scale": 1, "Bias": 1e-5})");
    const Edge unit = graph.binary(name + "-unit", ElementWiseDivide, x, root);
    return graph.binary(name, ElementWiseMultiply, unit,
                        graph.input(name + "-scale", {1, 1, 1, x.sizes()[3]}, 0.5, 1.5));
}

Edge softmaxInSteps(GraphBuilder& graph, const Edge& x) {
    const Edge shifted = graph.binary("shifted", ElementWiseSubtract, x, graph.reduce("largest", "MAX", x));
    const Edge exp = graph.unary("exp", ElementWiseExp, shifted);
    return graph.binary("softmax", ElementWiseDivide, exp, graph.reduce("sum", "SUM", exp));
}

Edge dequantizedProduct(GraphBuilder& graph, const Edge& x, Index columns) {
    const Index terms = x.sizes()[3];
    const std::vector<Index> sizes = {1, 1, terms, columns};
    const double step = 1 / (64 * std::sqrt(static_cast<double>(terms)));
    const Edge codes = graph.input("codes", TensorDesc::of(DataType::Int8, sizes), -128, 128);
    const Edge scales = graph.input("scales", {1, 1, 1, columns}, step / 2, step).broadcastTo(sizes);
    return graph.product("product", x,
                         graph.apply("dequantize", ElementWiseDequantizeLinear,
                                     {{"InputTensor", codes}, {"ScaleTensor", scales}}, sizes));
}

Edge attentionInSteps(GraphBuilder& graph, const Edge& query, const Edge& key, const Edge& value) {
    const Edge scores = graph.product("scores", query, key.transposed(2, 3));
    const double scale = 1 / std::sqrt(static_cast<double>(query.sizes()[3]));
    const Edge scaled =
        graph.unary("scaled", ActivationLinear, scores, fmt::format(R"("Alpha": {}, "Beta": 0)", scale));
    return graph.product("context", graph.unary("softmax", ActivationSoftmax1, scaled, R"("Axes": [3])"), value);
}

Edge normalizedConvolution(GraphBuilder& graph, const std::string& name, const Edge& x, Index channels, Index window,
                           Index stride) {
    const std::vector<Index>& from = x.sizes();
    const std::vector<Index> sizes = {from[0], channels, (from[2] - 1) / stride + 1, (from[3] - 1) / stride + 1};
    const Edge filter = graph.weights(name + "-filter", {channels, from[1], window, window}, from[1] * window * window);
    const Edge convolved = graph.apply(
        name, Convolution, {{"InputTensor", x}, {"FilterTensor", filter}}, sizes,
        fmt::format(R"("Mode": "CROSS_CORRELATION", "Direction": "FORWARD", "Strides": [{0}, {0}], "Dilations": [1, 1],
                       "StartPadding": [{1}, {1}], "EndPadding": [{1}, {1}], "OutputPadding": [0, 0], "GroupCount": 1)",
                    stride, window / 2));
    const auto byChannel = [&](const char* suffix, double low, double high) {
        return graph.input(name + suffix, {1, channels, 1, 1}, low, high);
    };
    return graph.apply(name + "-norm", BatchNormalization,
                       {{"InputTensor", convolved},
                        {"MeanTensor", byChannel("-mean", -0.2, 0.2)},
                        {"VarianceTensor", byChannel("-variance", 0.5, 1.5)},
                        {"ScaleTensor", byChannel("-scale", 0.5, 1.5)},
                        {"BiasTensor", byChannel("-bias", -0.2, 0.2)}},
                       sizes, R"("Spatial": true, "Epsilon": 1e-5)");
}

} // namespace dmlref::generate
