#include "checks.h"

#include <algorithm>
#include <cmath>
#include <optional>

namespace dmlref::test {
namespace {

/// Builds a network as a graph with owned weights, and meanwhile dispatches each operator alone, with plain inputs.
class ResNet : public Session {
public:
    using Session::Session;

    struct Value {
        std::vector<Index> sizes;
        Resource buffer;
        /// The node that computes it; without one, it is a graph input.
        std::optional<UINT> node;
        bool isOwned = false;
    };

    Value random(const std::vector<Index>& sizes, float low, float high, bool isOwned = true) {
        const Index count = Dims(sizes).product();
        const Resource resource = buffer(count * sizeof(float));
        auto* values = reinterpret_cast<float*>(dataOf(resource));
        for (Index i = 0; i < count; ++i) {
            state_ = state_ * 1664525 + 1013904223;
            values[i] = low + (high - low) * static_cast<float>(state_ >> 8) * 0x1p-24F;
        }
        return {sizes, resource, std::nullopt, isOwned};
    }

    /// `desc` has all but its tensors.
    Value apply(OperatorDesc desc, const std::vector<Value>& operands, const std::vector<Index>& sizes) {
        const auto node = static_cast<UINT>(graph.nodes.size());
        const Value result{sizes, buffer(floatTensor(sizes).totalBytes), node};
        desc["OutputTensor"].tensors = {floatTensor(sizes)};
        OperatorDesc owning = desc;
        Ranges bound;
        for (UINT slot = 0; slot < operands.size(); ++slot) {
            const Value& operand = operands[slot];
            desc.fields[slot].tensors = {floatTensor(operand.sizes)};
            owning.fields[slot].tensors = {floatTensor(operand.sizes, operand.isOwned)};
            bound.emplace_back(operand.buffer);
            if (operand.node) {
                graph.links.push_back({*operand.node, 0, node, slot});
            } else {
                graph.inputs.push_back({static_cast<UINT>(owned.size()), node, slot});
                owned.push_back(operand.isOwned ? bound.back() : Range());
                plain.push_back(operand.isOwned ? Range() : bound.back());
            }
        }
        graph.add(create(owning));
        REQUIRE(run(prepare(desc), bound, {result.buffer}) == S_OK);
        intermediateBytes += floatTensor(sizes).totalBytes;
        return result;
    }

    static OperatorDesc windowed(OperatorType type, Index window, Index stride) {
        OperatorDesc desc(type);
        desc["DimensionCount"].integers = {2};
        desc["Strides"].integers = {stride, stride};
        desc["StartPadding"].integers = desc["EndPadding"].integers = {window / 2, window / 2};
        return desc;
    }

    Value normalizedConvolution(const Value& x, Index channels, Index window, Index stride, Index groups = 1) {
        OperatorDesc convolution = windowed(OperatorType::Convolution, window, stride);
        convolution["Mode"].integers = {1};
        convolution["GroupCount"].integers = {groups};
        convolution["Dilations"].integers = {1, 1};
        convolution["OutputPadding"].integers = {0, 0};
        const float range = std::sqrt(3.0F / static_cast<float>(x.sizes[1] * window * window));
        const std::vector<Index> sizes{1, channels, x.sizes[2] / stride, x.sizes[3] / stride};
        const auto perChannel = [&](float low, float high) { return random({1, channels, 1, 1}, low, high); };
        const Value filter = random({channels, x.sizes[1] / groups, window, window}, -range, range);
        const Value y = apply(convolution, {x, filter, perChannel(-1, 1)}, sizes);
        OperatorDesc normalization(OperatorType::BatchNormalization);
        normalization["Spatial"].integers = {1};
        return apply(normalization, {y, perChannel(-1, 1), perChannel(1, 2), perChannel(1, 2), perChannel(-1, 1)},
                     sizes);
    }

    Value relu(const Value& x) { return apply(OperatorDesc(OperatorType::ActivationRelu), {x}, x.sizes); }

    Value block(const Value& x, Index channels) {
        const Index stride = channels / x.sizes[1];
        const Value y = normalizedConvolution(relu(normalizedConvolution(x, channels, 3, stride)), channels, 3, 1);
        const Value shortcut = stride == 1 ? x : normalizedConvolution(x, channels, 1, stride);
        return relu(apply(OperatorDesc(OperatorType::ElementWiseAdd), {y, shortcut}, y.sizes));
    }

    GraphBuilder graph;
    Ranges owned;
    Ranges plain;
    std::uint64_t intermediateBytes = 0;

private:
    std::uint32_t state_ = 1;
};

TEST_CASE_FIXTURE(ResNet, "ResNet-18 as a graph gives the same bits as its operators one by one") {
    Value x = relu(normalizedConvolution(random({1, 3, 224, 224}, -1, 1, false), 64, 7, 2));
    OperatorDesc maxPool = windowed(OperatorType::MaxPooling, 3, 2);
    maxPool["WindowSize"].integers = {3, 3};
    x = apply(maxPool, {x}, {1, 64, 56, 56});
    for (const Index channels : {64, 64, 128, 128, 256, 256, 512, 512}) {
        x = block(x, channels);
    }
    OperatorDesc averagePool = windowed(OperatorType::AveragePooling, 1, 1);
    averagePool["WindowSize"].integers = {7, 7};
    x = apply(averagePool, {x}, {1, 512, 1, 1});
    x.sizes = {1, 512};
    OperatorDesc gemm(OperatorType::Gemm);
    gemm["Alpha"].numbers = gemm["Beta"].numbers = {1};
    x = apply(gemm, {x, random({512, 1000}, -0.1F, 0.1F), random({1, 1000}, -1, 1)}, {1, 1000});

    graph.outputs = {{*x.node, 0, 0}};
    const Compiled network = graph.compile(*this);
    const Resource logits = buffer(4000);
    REQUIRE(run(network, plain, {logits}, initialize(network, owned)) == S_OK);
    CHECK(std::memcmp(dataOf(logits), dataOf(x.buffer), 4000) == 0);
    const Floats values = floatsOf(logits);
    CHECK(std::all_of(values.begin(), values.end(), [](float value) { return std::isnormal(value); }));
    CHECK(graph.nodes.size() == 68);
    CHECK(network->GetBindingProperties().TemporaryResourceSize < intermediateBytes / 4);
    checkSilence();
}

TEST_CASE("a graph that chooses the layout of its images gives the same bits") {
    // The debug layer keeps the layouts of the descs.
    ResNet net(DML_CREATE_DEVICE_FLAG_NONE);
    using Value = ResNet::Value;
    const auto add = [&](const Value& a, const Value& b) {
        return net.apply(OperatorDesc(OperatorType::ElementWiseAdd), {a, b}, a.sizes);
    };
    const auto pointwise = [&](const Value& x) { return net.normalizedConvolution(x, 24, 1, 1); };
    Value x = net.relu(net.normalizedConvolution(net.random({1, 3, 48, 48}, -1, 1, false), 24, 3, 2));
    OperatorDesc maxPool = ResNet::windowed(OperatorType::MaxPooling, 3, 2);
    maxPool["WindowSize"].integers = {3, 3};
    x = net.block(net.apply(maxPool, {x}, {1, 24, 12, 12}), 24);
    x = pointwise(net.normalizedConvolution(pointwise(x), 24, 3, 1, 24));
    x = pointwise(net.normalizedConvolution(x, 24, 3, 1, 6));
    // These meet a graph input, are seen with other sizes, and are a graph output.
    x = pointwise(add(x, net.random(x.sizes, -1, 1, false)));
    x.sizes = {1, 12, 24, 12};
    const Value shown = pointwise(x);
    x = pointwise(shown);
    OperatorDesc mean = ResNet::windowed(OperatorType::AveragePooling, 1, 1);
    mean["WindowSize"].integers = {24, 12};
    x = net.apply(mean, {x}, {1, 24, 1, 1});

    net.graph.outputs = {{*shown.node, 0, 0}, {*x.node, 0, 1}};
    const Compiled network = net.graph.compile(net);
    const Resource image = net.buffer(floatTensor(shown.sizes).totalBytes);
    const Resource means = net.buffer(floatTensor(x.sizes).totalBytes);
    REQUIRE(net.run(network, net.plain, {image, means}, net.initialize(network, net.owned)) == S_OK);
    CHECK((floatsOf(image) == floatsOf(shown.buffer)));
    CHECK(floatsOf(means) == floatsOf(x.buffer));
}

} // namespace
} // namespace dmlref::test
