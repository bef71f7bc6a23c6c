#include "checks.h"

#include <optional>
#include <random>

namespace dmlref::test {
namespace {

struct Graphs : Session, GraphBuilder {
    Compiled build(const Ranges& owned = {}) {
        Compiled graph = GraphBuilder::compile(*this);
        persistent = initialize(graph, owned);
        return graph;
    }
    UINT addIdentity(const TensorDesc& tensor) {
        return add(create(descOf(OperatorType::ElementWiseIdentity, {tensor, tensor})));
    }

    Resource persistent;
};

TEST_CASE_FIXTURE(Graphs, "a graph with a constant, an owned input, fan-out and several outputs") {
    Floats hundreds(4, 100);
    // Consumers come before their sources.
    const UINT last = add(create(addDesc()));
    const UINT middle = add(create(addDesc()));
    const UINT first = add(create(addDesc(4, true)));
    const UINT data = constant(hundreds.data(), 16);
    inputs = {{0, first, 0}, {2, first, 1}};
    links = {{first, 0, middle, 0}, {data, 0, middle, 1}, {first, 0, last, 0}, {middle, 0, last, 1}};
    outputs = {{last, 0, 0}, {middle, 0, 2}, {middle, 0, 3}};
    const Compiled graph = build({{}, {}, bufferOf({10, 20, 30, 40})});
    hundreds.assign(4, 0);
    const Resource results[] = {buffer(16), buffer(16), buffer(16)};
    CHECK(run(graph, {bufferOf({1, 2, 3, 4}), {}, {}}, {results[0], {}, results[1], results[2]}, persistent) == S_OK);
    CHECK(floatsOf(results[0]) == Floats{122, 144, 166, 188});
    CHECK(floatsOf(results[1]) == Floats{111, 122, 133, 144});
    CHECK(floatsOf(results[2]) == floatsOf(results[1]));
    checkSilence();
}

TEST_CASE_FIXTURE(Graphs, "an edge reinterprets bytes") {
    const UINT floats = addIdentity(floatTensor({2, 2}));
    const UINT cast =
        add(create(descOf(OperatorType::Cast, {TensorDesc::of(DataType::Uint32, {4}), floatTensor({4})})));
    inputs = {{0, floats, 0}};
    links = {{floats, 0, cast, 0}};
    outputs = {{cast, 0, 0}};
    const Resource result = buffer(16);
    CHECK(run(build(), {bufferOf({0, 1, 2, -2})}, {result}) == S_OK);
    CHECK(floatsOf(result) == Floats{0, 0x3f800000, 0x40000000, static_cast<float>(0xc0000000)});
}

TEST_CASE_FIXTURE(Graphs, "an intermediate is rounded to its type, and a constant needs no padding") {
    const TensorDesc half = TensorDesc::of(DataType::Float16, {1});
    const std::uint16_t one = 0x3c00;
    const UINT narrow = add(create(descOf(OperatorType::Cast, {floatTensor({1}), half})));
    const UINT sum = add(create(descOf(OperatorType::ElementWiseAdd, {half, half, half})));
    const UINT widen = add(create(descOf(OperatorType::Cast, {half, floatTensor({1})})));
    inputs = {{0, narrow, 0}};
    links = {{narrow, 0, sum, 0}, {constant(&one, sizeof(one)), 0, sum, 1}, {sum, 0, widen, 0}};
    outputs = {{widen, 0, 0}};
    const Resource result = buffer(4);
    CHECK(run(build(), {bufferOf({2048})}, {result}) == S_OK);
    CHECK(floatsOf(result) == Floats{2048});
}

TEST_CASE_FIXTURE(Graphs, "an attention cache keeps its earlier rows through a cast to an output") {
    const TensorDesc token = floatTensor({1, 1, 1});
    const TensorDesc cache = floatTensor({1, 1, 2, 1});
    OperatorDesc attention = descOf(OperatorType::MultiheadAttention1, {token, token, token});
    attention["PastSequenceLengthsTensor"].tensors = {TensorDesc::of(DataType::Int32, {1})};
    attention["OutputTensor"].tensors = {token};
    attention["OutputPresentKeyTensor"].tensors = attention["OutputPresentValueTensor"].tensors = {cache};
    attention["QueryHeadCount"].integers = attention["KeyValueHeadCount"].integers = {1};
    const auto narrow = create(descOf(OperatorType::Cast, {cache, TensorDesc::of(DataType::Float16, cache.sizes)}));
    const std::int32_t past = 1;
    const UINT node = add(create(attention));
    inputs = {{0, node, 0}, {0, node, 1}, {0, node, 2}};
    links = {{constant(&past, sizeof(past)), 0, node, 11}, {node, 1, add(narrow), 0}, {node, 2, add(narrow), 0}};
    outputs = {{node, 0, 0}, {2, 0, 1}, {3, 0, 2}};

    // Two float16 values, as the float that has their bits. With a Scale of 0 the output is the mean of the values.
    const auto halves = [](std::uint32_t first, std::uint32_t second) {
        return std::bit_cast<float>(first | second << 16);
    };
    constexpr std::uint32_t two = 0x4000;
    constexpr std::uint32_t four = 0x4400;
    const Resource results[] = {buffer(4), bufferOf({halves(two, two)}), bufferOf({halves(two, two)})};
    CHECK(run(build(), {bufferOf({4})}, {results[0], results[1], results[2]}) == S_OK);
    CHECK(floatsOf(results[0]) == Floats{3});
    CHECK(floatsOf(results[2]) == Floats{halves(two, four)});
}

TEST_CASE_FIXTURE(Graphs, "a node may have many inputs, and outputs that nothing reads") {
    constexpr UINT parts = 20;
    OperatorDesc split = descOf(OperatorType::Split, {floatTensor({parts + 1})});
    split["OutputCount"].integers = {parts + 1};
    split["OutputTensors"].tensors.assign(parts + 1, floatTensor({1}));
    OperatorDesc join = descOf(OperatorType::Join, {{}, floatTensor({parts})});
    join["InputCount"].integers = {parts};
    join["InputTensors"].tensors.assign(parts, floatTensor({1}));
    inputs = {{0, add(create(split)), 0}};
    outputs = {{add(create(join)), 0, 0}};
    Floats values{0};
    for (UINT part = 0; part < parts; ++part) {
        links.push_back({0, parts - part, 1, part});
        values.push_back(static_cast<float>(part + 1));
    }
    const Resource result = buffer(parts * 4);
    CHECK(run(build(), {bufferOf(values)}, {result}) == S_OK);
    CHECK(floatsOf(result) == Floats(values.rbegin(), values.rend() - 1));
}

TEST_CASE_FIXTURE(Graphs, "a chain needs room for two intermediates, however long it is") {
    const auto op = create(addDesc(256));
    inputs = {{0, add(op), 0}, {0, 0, 1}};
    for (UINT node = 1; node < 100; ++node) {
        links.push_back({node - 1, 0, add(op), 0});
        inputs.push_back({0, node, 1});
    }
    outputs = {{99, 0, 0}};
    const Compiled graph = build();
    CHECK(graph->GetBindingProperties().TemporaryResourceSize == 2 * 1024);
    const Resource ones = bufferOf(Floats(256, 1));
    const Resource result = buffer(1024);
    CHECK(run(graph, {ones}, {result}) == S_OK);
    CHECK(floatsOf(result) == Floats(256, 101));
    SUBCASE("which must be bound") {
        const Table bindings = table(graph, {ones}, {result});
        bindings->BindTemporaryResource(nullptr);
        record(graph.Get(), bindings);
        checkRemoved(*this, {"the temporary resource is not bound"});
    }
    SUBCASE("apart from the inputs") {
        const Resource big = buffer(4096);
        const Table bindings = table(graph, {{big, 1024, 1024}}, {result});
        const Range temporary(big);
        const DML_BINDING_DESC binding = temporary.desc();
        bindings->BindTemporaryResource(&binding);
        record(graph.Get(), bindings);
        checkRemoved(*this, {"input 0", "overlaps the temporary resource"});
    }
}

TEST_CASE("random graphs with intermediates of many sizes keep every value until its last use") {
    for (unsigned seed = 0; seed < 10; ++seed) {
        INFO("seed ", seed);
        std::mt19937 random(seed);
        Graphs graphs;
        // Each node adds the first elements of two earlier ones, broadcast to a length of its own.
        std::vector<Index> lengths{1};
        Floats expected{1};
        graphs.inputs = {{0, graphs.addIdentity(floatTensor({1})), 0}};
        for (UINT node = 1; node < 30; ++node) {
            lengths.push_back(1 + static_cast<Index>(random() % 100));
            expected.push_back(0);
            std::vector<std::optional<TensorDesc>> tensors;
            for (UINT slot = 0; slot < 2; ++slot) {
                const auto source = static_cast<UINT>(random() % node);
                tensors.emplace_back(TensorDesc::of(DataType::Float32, {lengths[node]}, {0}))->totalBytes =
                    lengths[source] * 4;
                graphs.links.push_back({source, 0, node, slot});
                expected[node] += expected[source];
            }
            tensors.emplace_back(floatTensor({lengths[node]}));
            graphs.add(graphs.create(descOf(OperatorType::ElementWiseAdd, tensors)));
        }
        std::vector<Resource> results;
        for (UINT node = 20; node < 30; ++node) {
            graphs.outputs.push_back({node, 0, node - 20});
            results.push_back(graphs.buffer(lengths[node] * 4));
        }
        REQUIRE(graphs.run(graphs.build(), {graphs.bufferOf({1})}, {results.begin(), results.end()}) == S_OK);
        for (UINT node = 20; node < 30; ++node) {
            CHECK(floatsOf(results[node - 20]) == Floats(lengths[node], expected[node]));
        }
    }
}

TEST_CASE_FIXTURE(Graphs, "an invalid graph is refused with the node and the edge named") {
    add(create(addDesc()), "first");
    add(create(addDesc()), "second");
    inputs = {{0, 0, 0, "x"}, {1, 0, 1}, {1, 1, 1}};
    links = {{0, 0, 1, 0, "link"}};
    outputs = {{1, 0, 0, "y"}};
    const Floats zeros(4);
    Compiled graph;
    REQUIRE(tryCompile(*this, graph) == S_OK);
    constexpr std::string_view reading = "only dmlref's reading";
    const auto refusedAs = [&](const DML_GRAPH_DESC& spoiled, std::initializer_list<std::string_view> parts) {
        CHECK(tryCompile(*this, spoiled, graph) == E_INVALIDARG);
        CHECK(graph == nullptr);
        checkMessage(parts);
        tryCompile(*this, spoiled, graph);
        CHECK((takeMessages().find(reading) != std::string::npos) == (std::end(parts)[-1] == reading));
    };
    const auto refused = [&](std::initializer_list<std::string_view> parts) { refusedAs(desc(), parts); };
    DML_GRAPH_DESC spoiled = desc();
    SUBCASE("cycle") {
        inputs.erase(inputs.begin());
        links.push_back({1, 0, 0, 0, "back"});
        refused({"IntermediateEdges[", "cycle", "node 0 \"first\"", "node 1 \"second\""});
    }
    SUBCASE("unconnected input") {
        inputs.pop_back();
        refused({"BTensor of node 1 \"second\" (ELEMENT_WISE_ADD) is unconnected"});
    }
    SUBCASE("two edges to one input") {
        inputs.push_back({0, 1, 0});
        refused({"IntermediateEdges[0] \"link\"", "InputEdges[3] feeds ATensor of node 1", reading});
    }
    SUBCASE("two edges to one output") {
        outputs.push_back({0, 0, 0});
        refused({"OutputEdges[1]", "OutputEdges[0] \"y\" feeds that output already", reading});
    }
    SUBCASE("no output") {
        spoiled.OutputEdgeCount = 0;
        refusedAs(spoiled, {"OutputEdgeCount is 0"});
    }
    SUBCASE("node out of range") {
        links[0].ToNodeIndex = 2;
        refused({"\"link\": ToNodeIndex is 2", "NodeCount"});
    }
    SUBCASE("slot out of range") {
        links[0].FromNodeOutputIndex = 1;
        refused({"\"link\": FromNodeOutputIndex is 1", "node 0 \"first\""});
    }
    SUBCASE("graph input out of range") {
        spoiled.InputCount = 1;
        refusedAs(spoiled, {"InputEdges[1]: GraphInputIndex is 1", "InputCount"});
    }
    SUBCASE("graph output out of range") {
        spoiled.OutputCount = 0;
        refusedAs(spoiled, {"\"y\": GraphOutputIndex is 0", "OutputCount"});
    }
    SUBCASE("wild count") {
        spoiled.InputCount = UINT32_MAX;
        refusedAs(spoiled, {"InputCount is 4294967295", reading});
    }
    SUBCASE("edge in the wrong list") {
        edges[0] = edges[3];
        refusedAs(spoiled, {"InputEdges[0].Type is 3", "DML_GRAPH_EDGE_TYPE_INPUT"});
    }
    SUBCASE("invalid node") {
        nodes[1].Type = DML_GRAPH_NODE_TYPE_INVALID;
        refused({"Nodes[1].Type is 0"});
    }
    SUBCASE("null operator") {
        add(nullptr, "empty");
        refused({"Operator of node 2 \"empty\" is null"});
    }
    SUBCASE("sizes differ") {
        links.push_back({1, 0, addIdentity(floatTensor({3})), 0});
        refused({"IntermediateEdges[1]", "InputTensor of node 2", "is 12", "OutputTensor of node 1", "16"});
    }
    SUBCASE("absent optional tensor") {
        const TensorDesc square = floatTensor({2, 2});
        links.push_back({1, 0, add(create(descOf(OperatorType::Gemm, {square, square, {}, square}))), 2});
        refused({"CTensor of node 2 (GEMM) is null", reading});
    }
    SUBCASE("owned input from a node") {
        links.push_back({1, 0, add(create(addDesc(4, true))), 1});
        refused({"BTensor of node 2 (ELEMENT_WISE_ADD) is OWNED_BY_DML", "only a graph input"});
    }
    SUBCASE("input both owned and not") {
        inputs.push_back({0, add(create(addDesc(4, true))), 1});
        refused({"InputEdges[3]", "graph input 0 also feeds ATensor of node 0"});
    }
    SUBCASE("short constant") {
        inputs.pop_back();
        links.push_back({constant(zeros.data(), 12, "weights"), 0, 1, 1});
        refused({"DataSize of node 2 \"weights\" (a constant) is 12", "needs 16 bytes", reading});
    }
    SUBCASE("constant as an output") {
        outputs[0].FromNodeIndex = constant(zeros.data(), 16);
        refused({"only intermediate edges", reading});
    }
    SUBCASE("intermediates beyond any address") {
        TensorDesc huge = floatTensor({4});
        huge.totalBytes = UINT64_MAX - 3;
        inputs.push_back({2, addIdentity(huge), 0});
        refused({"TotalTensorSizeInBytes is 18446744073709551612"});
    }
}

} // namespace
} // namespace dmlref::test
