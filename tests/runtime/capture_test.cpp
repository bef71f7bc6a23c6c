#include "checks.h"
#include "format/case_file.h"

#include <fstream>
#include <random>

namespace dmlref::test {
namespace {

namespace fs = std::filesystem;

struct Captured {
    ~Captured() { fs::remove_all(folder); }

    /// In the order of their files' names.
    std::vector<format::Case> cases() const {
        std::map<fs::path, format::Case> byFile;
        for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
            if (entry.path().extension() == ".json") {
                byFile[entry.path()] = format::readCases(entry.path()).at(0);
            }
        }
        std::vector<format::Case> all;
        for (const auto& [file, found] : byFile) {
            all.push_back(found);
        }
        return all;
    }

    static void addOnes(Session& session, Index length) {
        const Resource values = session.bufferOf(Floats(length, 1));
        REQUIRE(session.run(session.prepare(addDesc(length)), {values, values}, {values}) == S_OK);
        CHECK(floatsOf(values)[0] == 2);
    }

    const fs::path folder = fs::temp_directory_path() / fmt::format("dmlref-capture-{}", std::random_device()());
    const ScopedVariable variable{"DMLREF_CAPTURE", folder.string()};
};

format::Buffer elementsOf(const Floats& values) {
    return format::Buffer::of(DataType::Float32, std::ssize(values), values.data());
}

TEST_CASE_FIXTURE(Captured, "each node of a graph is captured with its name, real inputs and outputs") {
    Session session;
    GraphBuilder builder;
    const UINT relu =
        builder.add(session.create(descOf(OperatorType::ActivationRelu, {floatTensor({4}), floatTensor({4})})), "relu");
    const UINT add = builder.add(session.create(addDesc(4, true)), "bias");
    builder.inputs = {{0, add, 0}, {1, add, 1}};
    builder.links = {{add, 0, relu, 0}};
    builder.outputs = {{relu, 0, 0}};
    const Compiled graph = builder.compile(session);
    graph->SetName(L"model");
    const Resource persistent = session.initialize(graph, {{}, session.bufferOf({-10, 20, -30, 40})});
    CHECK(cases().empty());
    session.run(graph, {session.bufferOf({1, 2, 3, 4}), {}}, {session.buffer(16)}, persistent);
    const std::vector<format::Case> found = cases();
    REQUIRE(found.size() == 2);
    CHECK(found[0].name.starts_with("00001-ELEMENT_WISE_ADD-"));
    CHECK(found[0].name.ends_with("/bias"));
    CHECK(found[1].expected.at("OutputTensor") == elementsOf({0, 22, 0, 44}));
    CHECK(found[0].note == "node 1 \"bias\" of compiled operator \"model\" (graph of 2 nodes)");
    CHECK(found[0].inputs.at("BTensor") == elementsOf({-10, 20, -30, 40}));
    CHECK(found[1].inputs.at("InputTensor") == elementsOf({-9, 22, -27, 44}));
    checkSilence();
}

/// Adds a constant of ones to its input, `count` times, in nodes that all have one name.
void runLikeNodes(UINT count, Index length) {
    Session session;
    GraphBuilder builder;
    const Floats ones(length, 1);
    const UINT constant = builder.constant(ones.data(), 4 * ones.size());
    builder.inputs = {{0, 1, 0}};
    for (UINT node = 1; node <= count; ++node) {
        builder.links.push_back({constant, 0, builder.add(session.create(addDesc(length)), "add"), 1});
        if (node > 1) {
            builder.links.push_back({node - 1, 0, node, 0});
        }
    }
    builder.outputs = {{count, 0, 0}};
    const Compiled graph = builder.compile(session);
    const Resource persistent = session.initialize(graph, {{}});
    session.run(graph, {session.bufferOf(Floats(length, 100))}, {session.buffer(4 * length)}, persistent);
}

TEST_CASE_FIXTURE(Captured, "all of 40 like nodes are captured in order, and each distinct tensor once") {
    runLikeNodes(40, 100);
    const std::vector<format::Case> found = cases();
    REQUIRE(found.size() == 40);
    for (int node = 0; node < 40; ++node) {
        CHECK(found[node].inputs.at("ATensor") == elementsOf(Floats(100, static_cast<float>(100 + node))));
        CHECK(found[node].expected.at("OutputTensor") == elementsOf(Floats(100, static_cast<float>(101 + node))));
    }
    CHECK(std::distance(fs::directory_iterator(folder / "tensors.data"), {}) == 42);
    runLikeNodes(40, 100);
    CHECK(cases().size() == 80);
    CHECK(std::distance(fs::directory_iterator(folder / "tensors.data"), {}) == 42);
}

TEST_CASE_FIXTURE(Captured, "a graph can be captured whole, with names that tell its nodes apart") {
    const ScopedVariable mode("DMLREF_CAPTURE_MODE", "graphs");
    runLikeNodes(3, 4);
    const std::vector<format::Case> found = cases();
    REQUIRE(found.size() == 1);
    const Graph& graph = found[0].graph.value();
    REQUIRE(graph.nodes.size() == 4);
    CHECK(toString(graph.nodes[0].constant.type) == "FLOAT32");
    CHECK(graph.nodes[0].constant.bytes == elementsOf(Floats(4, 1)).bytes);
    CHECK(graph.nameOf(*graph.nodes[3].inputs[0]) == "add#2.OutputTensor");
    CHECK(found[0].inputs.at("input0") == elementsOf(Floats(4, 100)));
    CHECK(found[0].expected.at("output0") == elementsOf(Floats(4, 103)));
    checkSilence();
}

TEST_CASE_FIXTURE(Captured, "a small capture has each desc once, before it overwrites its input, over several runs") {
    const ScopedVariable mode("DMLREF_CAPTURE_MODE", "distinct");
    for (const Index length : {1000, 4}) {
        Session session;
        addOnes(session, 1000);
        addOnes(session, length);
    }
    const std::vector<format::Case> found = cases();
    REQUIRE(found.size() == 2);
    CHECK(found[0].inputs.at("ATensor") == elementsOf(Floats(1000, 1)));
    CHECK(found[1].name.starts_with("00002-"));
}

TEST_CASE_FIXTURE(Captured, "a refused desc is captured, and is refused again") {
    Session session;
    OperatorDesc desc = addDesc();
    desc["BTensor"].tensors[0].totalBytes = 12;
    CHECK_THROWS(session.create(desc));
    const std::vector<format::Case> found = cases();
    REQUIRE(found.size() == 1);
    CHECK(found[0].error == "E_INVALIDARG");
    CHECK_THROWS_WITH(session.create(*found[0].desc), ("CreateOperator: " + found[0].note + "\n").c_str());
}

TEST_CASE_FIXTURE(Captured, "capture stays within its limit, and says what it left out") {
    const ScopedVariable limit("DMLREF_CAPTURE_LIMIT_MB", "1");
    {
        Session session;
        addOnes(session, 100'000);
        checkSilence();
        addOnes(session, 100'001);
        checkMessage({"limit of 1 MB", "00002-ELEMENT_WISE_ADD", "DMLREF_CAPTURE_LIMIT_MB"});
        addOnes(session, 100'002);
        addOnes(session, 100'000);
        checkSilence();
    }
    checkMessage({"2 cases were left out", "left-out.txt"});
    CHECK(cases().size() == 2);
    const std::string list = format::readFile(folder / "left-out.txt");
    CHECK(list.starts_with("00002-ELEMENT_WISE_ADD"));
    CHECK(list.find("\n00003-ELEMENT_WISE_ADD") != std::string::npos);
}

TEST_CASE_FIXTURE(Captured, "a folder that cannot be written") {
    Session session;
    fs::remove(folder);
    std::ofstream(folder) << "a file";
    addOnes(session, 4);
    checkMessage({"capture: ", folder.string()});
    CHECK_THROWS_AS(Session(), com::Error);
    checkMessage({"DMLREF_CAPTURE", "it must be a folder"});
}

} // namespace
} // namespace dmlref::test
