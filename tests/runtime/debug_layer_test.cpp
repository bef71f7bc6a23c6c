#include "checks.h"

#include "com/buffers.h"

namespace dmlref::test {
namespace {

struct Program : Session {
    explicit Program(DML_CREATE_DEVICE_FLAGS flags = DML_CREATE_DEVICE_FLAG_DEBUG) : Session(flags) {
        op->SetName(L"adder");
        middle->SetName(L"middle");
        heap->SetName(L"descriptors");
    }

    /// Two dependent dispatches.
    HRESULT runChain(bool hasBarrier) {
        record(op, {input, input}, {middle});
        if (hasBarrier) {
            barrier();
        }
        return run(op, {middle, middle}, {output});
    }

    Compiled op = prepare(addDesc());
    Resource input = bufferOf({1, 2, 3, 4});
    Resource middle = buffer(16, nullptr, false);
    Resource output = buffer(16);
};

TEST_CASE_FIXTURE(Program, "a correct program hears nothing") {
    CHECK(runChain(true) == S_OK);
    record(op, {input, input}, {middle});
    CHECK(run(op, {input, input}, {output}) == S_OK);
    checkSilence();
}

TEST_CASE_FIXTURE(Program, "a missing UAV barrier is reported, and the work still runs") {
    CHECK(runChain(false) == S_OK);
    checkMessage({"debug layer", "UAV barrier", "\"middle\"", "\"adder\""});
    CHECK(floatsOf(output) == Floats{4, 8, 12, 16});
    com::query<IDMLDebugDevice>(dml.Get())->SetMuteDebugOutput(TRUE);
    runChain(false);
    checkSilence();
}

TEST_CASE_FIXTURE(Program, "an operator that was never initialized is reported, and still runs") {
    CHECK(run(compile(addDesc()), {input, input}, {output}) == S_OK);
    checkMessage({"debug layer", "(ELEMENT_WISE_ADD) is not initialized"});
    CHECK(floatsOf(output) == Floats{2, 4, 6, 8});
}

TEST_CASE("memory that was never written may be read where its values cancel") {
    using enum OperatorType;
    const ScopedVariable debug("DMLREF_DEBUG", "1");
    Session session;
    const auto isReported = [&](const Compiled& op, std::initializer_list<UINT64> inputOffsets) {
        const D3D12_HEAP_PROPERTIES heap{D3D12_HEAP_TYPE_DEFAULT};
        const auto desc = com::bufferDesc(32, D3D12_RESOURCE_FLAG_ALLOW_UNORDERED_ACCESS);
        Resource unwritten;
        REQUIRE(session.d3d12->CreateCommittedResource(&heap, D3D12_HEAP_FLAG_CREATE_NOT_ZEROED, &desc,
                                                       D3D12_RESOURCE_STATE_COMMON, nullptr,
                                                       IID_PPV_ARGS(&unwritten)) == S_OK);
        Ranges inputs;
        for (const UINT64 offset : inputOffsets) {
            inputs.emplace_back(unwritten, offset, 16);
        }
        CHECK(session.run(op, inputs, {session.buffer(16)}) == S_OK);
        return takeMessages().find("[unwritten-read]") != std::string::npos;
    };
    const TensorDesc words = TensorDesc::of(DataType::Uint32, {2, 2});
    const TensorDesc floats = floatTensor({2, 2});
    TensorDesc transposed = words;
    transposed.strides = {1, 2};
    const OperatorDesc exclusiveOr = descOf(ElementWiseLogicalXor, {words, words, words});
    CHECK(!isReported(session.prepare(exclusiveOr), {0, 0}));
    CHECK(!isReported(session.prepare(descOf(ElementWiseSubtract, {words, words, words})), {0, 0}));
    CHECK(isReported(session.prepare(exclusiveOr), {0, 16}));
    CHECK(isReported(session.prepare(descOf(ElementWiseBitXor, {words, transposed, words})), {0, 0}));
    CHECK(isReported(session.prepare(descOf(ElementWiseSubtract, {floats, floats, floats})), {0, 0}));
    CHECK(isReported(session.prepare(descOf(ElementWiseAdd, {words, words, words})), {0, 0}));

    for (const bool alsoAddsIt : {false, true}) {
        GraphBuilder graph;
        graph.add(session.create(exclusiveOr));
        graph.add(session.create(descOf(ElementWiseAdd, {words, words, words})));
        graph.inputs = {{0, 0, 0}, {0, 0, 1}};
        graph.links = {{0, 0, 1, 0}};
        alsoAddsIt ? graph.inputs.push_back({0, 1, 1}) : graph.links.push_back({0, 0, 1, 1});
        graph.outputs = {{1, 0, 0}};
        const Compiled compiled = graph.compile(session);
        session.initialize(compiled);
        CHECK(isReported(compiled, {0}) == alsoAddsIt);
    }
}

TEST_CASE("DMLREF_DEBUG turns the debug layer on without the flag") {
    for (const std::string value : {"0", "1"}) {
        const ScopedVariable variable("DMLREF_DEBUG", value);
        Program program(DML_CREATE_DEVICE_FLAG_NONE);
        CHECK(program.runChain(true) == S_OK);
        CHECK(program.runChain(false) == S_OK);
        CHECK(takeMessages().empty() == (value == "0"));
    }
}

TEST_CASE_FIXTURE(Program, "a graph or a scatter that is bound in place is reported, and reads its inputs first") {
    // (x + x) + x, whose first sum would overwrite x if the second node came first.
    GraphBuilder builder;
    const auto add = create(addDesc());
    builder.inputs = {{0, builder.add(add), 0}, {0, 0, 1}, {0, builder.add(add), 1}};
    builder.links = {{0, 0, 1, 0}};
    builder.outputs = {{0, 0, 0}, {1, 0, 1}};
    const Compiled graph = builder.compile(*this);
    initialize(graph);
    CHECK(run(graph, {input}, {input, output}) == S_OK);
    checkMessage({"input 0 and output 0", "[in-place]"});
    CHECK(floatsOf(input) == Floats{2, 4, 6, 8});
    CHECK(floatsOf(output) == Floats{3, 6, 9, 12});

    const TensorDesc four = floatTensor({4});
    const Compiled scatter = prepare(
        descOf(OperatorType::ScatterElements, {four, TensorDesc::of(DataType::Uint32, {1}), floatTensor({1}), four}));
    CHECK(run(scatter, {input, buffer(4), bufferOf({-1})}, {input}) == S_OK);
    checkMessage({"SCATTER_ELEMENTS", "[in-place]"});
    CHECK(floatsOf(input) == Floats{-1, 4, 6, 8});
}

TEST_CASE_FIXTURE(Program, "a GEMM with more channels than DirectML takes is reported") {
    for (const Index channels : {65535, 65536}) {
        const TensorDesc tensor = floatTensor({1, channels, 1, 1});
        create(descOf(OperatorType::Gemm, {tensor, tensor, std::nullopt, tensor}));
        CHECK(takeMessages().ends_with("[size-limit]\n") == (channels == 65536));
    }
}

TEST_CASE_FIXTURE(Program, "padding, gaps between elements, and what an operator does not pick need not be written") {
    const D3D12_HEAP_PROPERTIES properties{D3D12_HEAP_TYPE_DEFAULT};
    const auto desc = com::bufferDesc(64, D3D12_RESOURCE_FLAG_ALLOW_UNORDERED_ACCESS);
    Resource partly;
    REQUIRE(d3d12->CreateCommittedResource(&properties, D3D12_HEAP_FLAG_CREATE_NOT_ZEROED, &desc,
                                           D3D12_RESOURCE_STATE_COMMON, nullptr, IID_PPV_ARGS(&partly)) == S_OK);
    list->CopyBufferRegion(partly.Get(), 0, input.Get(), 0, 8);
    list->CopyBufferRegion(partly.Get(), 16, input.Get(), 8, 8);
    flush();
    TensorDesc rows = floatTensor({2, 2});
    rows.totalBytes = 64;
    const auto identity = [&] {
        return prepare(descOf(OperatorType::ElementWiseIdentity, {rows, floatTensor({2, 2})}));
    };
    OperatorDesc gather =
        descOf(OperatorType::Gather, {floatTensor({16}), TensorDesc::of(DataType::Uint32, {1}), floatTensor({1})});
    gather["IndexDimensions"].integers = {1};
    run(prepare(gather), {partly, buffer(4)}, {output});
    checkSilence();
    run(identity(), {partly}, {output});
    checkMessage({"bytes 8 to 15", "[unwritten-read]"});
    rows.strides = {4, 1};
    run(identity(), {partly}, {output});
    checkSilence();
    CHECK(floatsOf(output) == Floats{1, 2, 3, 4});
}

TEST_CASE_FIXTURE(Program, "a wrong resource state") {
    list->CopyBufferRegion(middle.Get(), 0, buffer(16).Get(), 0, 16);
    run(op, {middle, middle}, {output});
    checkMessage({"\"middle\"", "COPY_DEST", "UNORDERED_ACCESS"});
}

TEST_CASE_FIXTURE(Program, "an unset descriptor heap") {
    list->SetDescriptorHeaps(0, nullptr);
    run(op, {input, input}, {output});
    checkMessage({"\"descriptors\"", "SetDescriptorHeaps"});
}

TEST_CASE_FIXTURE(Program, "what is in use must stay until the fence is waited for") {
    const Table bindings = table(op, {input, input}, {middle});
    record(op.Get(), bindings);
    SUBCASE("a resource released before the submission") {
        middle.Reset();
        CHECK(FAILED(flush()));
        checkMessage({"\"middle\"", "released"});
    }
    SUBCASE("a resource released after it") {
        submit();
        middle.Reset();
        checkMessage({"\"middle\"", "released"});
    }
    SUBCASE("descriptors overwritten") {
        submit();
        bindOutputs(bindings, {output});
        checkMessage({"\"descriptors\"", "overwritten"});
    }
    SUBCASE("and may then go") {
        submit();
        wait();
        bindOutputs(bindings, {output});
        middle.Reset();
        checkSilence();
    }
    wait();
}

TEST_CASE_FIXTURE(Program, "an index out of range is reported with its place") {
    const TensorDesc table = floatTensor({1, 2, 2});
    const auto indicesOf = [](DataType type, std::vector<Index> sizes) {
        return TensorDesc::of(type, std::move(sizes));
    };
    const auto check = [&](const OperatorDesc& desc, std::vector<std::int32_t> indices, std::int32_t outside,
                           std::string_view expected) {
        const Compiled indexer = prepare(desc);
        indexer->SetName(L"lookup");
        Ranges bound(slotsOf(desc, FieldKind::Input).size(), input);
        const Resource resource = buffer(indices.size() * 4, indices.data());
        bound[1] = resource;
        CHECK(run(indexer, bound, {output}) == S_OK);
        checkSilence();
        std::memcpy(dataOf(resource) + (indices.size() - 1) * 4, &outside, 4);
        CHECK(run(indexer, bound, {output}) == S_OK);
        checkMessage({"\"lookup\"", desc.schema->name, expected});
    };

    OperatorDesc gather =
        descOf(OperatorType::Gather, {floatTensor({4}), indicesOf(DataType::Int32, {2}), floatTensor({2})});
    gather["IndexDimensions"].integers = {1};
    check(gather, {3, -4}, 4, "IndicesTensor[1] is 4: it is out of range, as it must be from -4 to 3");
    check(gather, {3, -4}, -5, "IndicesTensor[1] is -5");

    OperatorDesc scatter = descOf(OperatorType::ScatterElements,
                                  {table, indicesOf(DataType::Uint32, {1, 2, 1}), floatTensor({1, 2, 1}), table});
    scatter["Axis"].integers = {2};
    check(scatter, {1, 0}, -1, "IndicesTensor[0, 1, 0] is 4294967295: it is out of range, as it must be from 0 to 1");

    OperatorDesc tuples = descOf(OperatorType::GatherNd, {floatTensor({1, 4, 1}), indicesOf(DataType::Int32, {1, 1, 2}),
                                                          floatTensor({1, 1, 1})});
    tuples["InputDimensionCount"].integers = tuples["IndicesDimensionCount"].integers = {2};
    check(tuples, {3, 0}, 1, "IndicesTensor[0, 0, 1] is 1");

    const TensorDesc pixel = floatTensor({1, 1, 1, 1});
    check(descOf(OperatorType::MaxUnpooling,
                 {pixel, indicesOf(DataType::Uint32, {1, 1, 1, 1}), floatTensor({1, 1, 2, 2})}),
          {3}, 4, "from 0 to 3");
}

} // namespace
} // namespace dmlref::test
