// What the libraries allocate, and what they do when they cannot.
#include "session/graph_builder.h"

#include <doctest/doctest.h>

#include <cmath>
#include <functional>

namespace {

struct Allocations {
    std::int64_t count = 0;
    std::int64_t bytes = 0;
    /// Those with numbers in this range fail.
    std::int64_t firstToFail = INT64_MAX;
    std::int64_t lastToFail = INT64_MAX;
};

thread_local Allocations allocations;

} // namespace

void* operator new(std::size_t bytes) {
    const std::int64_t number = allocations.count++;
    allocations.bytes += static_cast<std::int64_t>(bytes);
    void* memory = number >= allocations.firstToFail && number <= allocations.lastToFail ? nullptr : std::malloc(bytes);
    return memory != nullptr ? memory : throw std::bad_alloc();
}

void operator delete(void* memory) noexcept {
    std::free(memory);
}

void operator delete(void* memory, std::size_t) noexcept {
    std::free(memory);
}

namespace dmlref::test {
namespace {

/// Each node adds the two before it.
GraphBuilder ladder(Session& session, UINT nodes) {
    GraphBuilder builder;
    builder.inputs = {{0, builder.add(session.create(addDesc(4, true))), 0}, {1, 0, 1}};
    const auto op = session.create(addDesc());
    for (UINT node = 1; node < nodes; ++node) {
        builder.links.push_back({node - 1, 0, builder.add(op), 0});
        builder.links.push_back({node - std::min(node, 2U), 0, node, 1});
    }
    builder.outputs = {{nodes - 1, 0, 0}};
    return builder;
}

double secondsFor(const std::function<void()>& work) {
    const std::clock_t start = std::clock();
    work();
    return static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
}

/// S_OK with the right result, or the code of the first failure.
HRESULT runSmallGraph(Session& session) {
    try {
        const Compiled graph = ladder(session, 3).compile(session);
        const Resource values = session.bufferOf({1, 2, 3, 4});
        const Resource result = session.buffer(16);
        const Resource persistent = session.initialize(graph, {{}, values});
        com::check(session.run(graph, {values, {}}, {result}, persistent), "the dispatch");
        return floatsOf(result) == Floats{6, 12, 18, 24} ? S_OK : E_UNEXPECTED;
    } catch (...) {
        return com::currentFailure().code;
    }
}

TEST_CASE("any allocation may fail: the program gets E_OUTOFMEMORY or a removed device") {
    Session warmUp;
    allocations = {};
    REQUIRE(runSmallGraph(warmUp) == S_OK);
    for (const bool staysFailing : {false, true}) {
        bool hasFailed = true;
        for (std::int64_t number = 0; hasFailed; ++number) {
            Session session;
            allocations = {.firstToFail = number, .lastToFail = staysFailing ? INT64_MAX : number};
            const HRESULT result = runSmallGraph(session);
            hasFailed = std::exchange(allocations, {}).count > number;
            const HRESULT reason = session.dml->GetDeviceRemovedReason();
            INFO("allocation ", number, ": ", com::describe(result), ", ", takeMessages());
            CHECK((result == S_OK || (hasFailed && (result == E_OUTOFMEMORY || reason == E_OUTOFMEMORY))));
        }
    }
}

TEST_CASE("executing a dispatch allocates nothing") {
    constexpr int dispatches = 1000;
    Session session(DML_CREATE_DEVICE_FLAG_NONE);
    const Compiled op = session.prepare(addDesc());
    const Resource sum = session.buffer(16);
    const Table table = session.table(op, {sum, session.bufferOf({1, 1, 1, 1})}, {sum});
    const double recording = secondsFor([&] {
        for (int dispatch = 0; dispatch < dispatches; ++dispatch) {
            session.record(op.Get(), table);
            session.barrier();
        }
    });
    session.submit();
    session.wait();
    allocations = {};
    const double executing = secondsFor([&] { session.submit(); });
    CHECK(allocations.count < dispatches / 10);
    session.wait();
    CHECK(floatsOf(sum) == Floats(4, 2 * dispatches));
    MESSAGE(fmt::format("per dispatch: {:.2f} us to record, {:.2f} us to execute", recording / dispatches * 1e6,
                        executing / dispatches * 1e6));
}

TEST_CASE("CompileGraph's time and memory grow linearly") {
    Session session;
    const auto measure = [&](UINT nodes) {
        GraphBuilder builder = ladder(session, nodes);
        const DML_GRAPH_DESC desc = builder.desc();
        std::pair<double, double> least{INFINITY, INFINITY};
        for (int repeat = 0; repeat < 5; ++repeat) {
            Compiled graph;
            allocations = {};
            const double seconds = secondsFor([&] { REQUIRE(GraphBuilder::tryCompile(session, desc, graph) == S_OK); });
            least = std::min(least, {seconds, static_cast<double>(allocations.bytes)});
            CHECK(graph->GetBindingProperties().TemporaryResourceSize == 3 * 64);
        }
        MESSAGE(fmt::format("{} nodes: {:.1f} ms, {:.2f} MB allocated", nodes, least.first * 1e3, least.second / 1e6));
        return least;
    };
    const auto [smallSeconds, smallBytes] = measure(1'000);
    const auto [largeSeconds, largeBytes] = measure(10'000);
    // Quadratic growth would be a factor of 100. Vectors that double, and caches, add to the 10.
    CHECK(largeBytes < 20 * smallBytes);
    CHECK(largeSeconds < 40 * smallSeconds);
}

} // namespace
} // namespace dmlref::test
