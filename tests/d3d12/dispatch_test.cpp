// DirectML work in command lists. Every test runs on the host device and over the bridge.
#include "rig.h"

#include <thread>

using namespace dmlref;
using namespace dmlref::test;

namespace {

constexpr auto unordered = D3D12_RESOURCE_STATE_UNORDERED_ACCESS;
constexpr auto copyDestination = D3D12_RESOURCE_STATE_COPY_DEST;
constexpr auto copySource = D3D12_RESOURCE_STATE_COPY_SOURCE;

struct Buffers : Rig {
    Buffer a = bufferWith({1, 2, 3, 4});
    Buffer b = bufferWith({0, 0, 0, 0});
    Buffer c = bufferWith({0, 0, 0, 0});
};

/// Two buffers over the same bytes.
struct Aliases : Rig {
    Aliases() {
        const D3D12_HEAP_DESC heapDesc{65536, {D3D12_HEAP_TYPE_DEFAULT}, 0, D3D12_HEAP_FLAG_ALLOW_ONLY_BUFFERS};
        const auto desc = com::bufferDesc(16, D3D12_RESOURCE_FLAG_ALLOW_UNORDERED_ACCESS);
        REQUIRE(device->CreateHeap(&heapDesc, IID_PPV_ARGS(&memory)) == S_OK);
        for (Buffer& each : placed) {
            REQUIRE(device->CreatePlacedResource(memory.Get(), 0, &desc, D3D12_RESOURCE_STATE_COMMON, nullptr,
                                                 IID_PPV_ARGS(&each)) == S_OK);
        }
    }

    ComPtr<ID3D12Heap> memory;
    Buffer placed[2];
};

} // namespace

TEST_CASE_FIXTURE(Buffers, "copies and dispatches keep their order") {
    const Buffer upload = makeUpload({10, 20, 30, 40});
    list->CopyResource(a.Get(), upload.Get());
    transition(a, copyDestination, unordered);
    dispatch(a, b);
    transition(b, unordered, copySource);
    transition(a, unordered, copyDestination);
    list->CopyBufferRegion(a.Get(), 0, b.Get(), 8, 8);
    transition(a, copyDestination, unordered);
    dispatch(a, c);
    CHECK(read(c) == Floats{0, 0, 0, 0});
    finish();
    CHECK(read(c) == Floats{123, 163, 61, 81});
}

TEST_CASE_FIXTURE(Buffers, "a closed list runs twice") {
    dispatch(a, b);
    uavBarrier();
    dispatch(b, a);
    REQUIRE(list->Close() == S_OK);
    execute();
    execute();
    wait();
    CHECK(read(a) == Floats{31, 47, 63, 79});
}

TEST_CASE_FIXTURE(Buffers, "volatile descriptors are bound late, and anew for each submission") {
    const auto late = compile(DML_EXECUTION_FLAG_DESCRIPTORS_VOLATILE);
    const auto table = makeTable(late.Get());
    record(late.Get(), table.Get());
    REQUIRE(list->Close() == S_OK);
    bind(table.Get(), a, b);
    execute();
    wait();
    bind(table.Get(), b, c);
    execute();
    wait();
    CHECK(read(b) == Floats{3, 5, 7, 9});
    CHECK(read(c) == Floats{7, 11, 15, 19});
}

TEST_CASE_FIXTURE(Buffers,
                  "a table's two handles may come from different heaps, if the program copies the descriptors") {
    const auto staging = makeHeap(4096, false);
    const auto table = makeTable(step.Get(), staging.Get());
    bind(table.Get(), a, b);
    record(step.Get(), table.Get());
    device->CopyDescriptorsSimple(nextDescriptor, com::cpuStartOf(heap.Get()), com::cpuStartOf(staging.Get()),
                                  D3D12_DESCRIPTOR_HEAP_TYPE_CBV_SRV_UAV);
    finish();
    CHECK(read(b) == Floats{3, 5, 7, 9});

    const auto neverCopied = makeTable(step.Get(), staging.Get());
    bind(neverCopied.Get(), a, b);
    record(step.Get(), neverCopied.Get());
    finish();
    expect({"not copied"});
    CHECK(dml->GetDeviceRemovedReason() == E_INVALIDARG);
}

TEST_CASE_FIXTURE(Buffers, "a queue waits for a fence that is signalled later, while its list is reused") {
    const auto gate = makeFence();
    REQUIRE(queue->Wait(gate.Get(), 1) == S_OK);
    uavBarrier();
    dispatch(a, b);
    REQUIRE(list->Close() == S_OK);
    execute();
    REQUIRE(list->Reset(allocator.Get(), nullptr) == S_OK);
    list->CopyResource(c.Get(), b.Get());
    REQUIRE(list->Close() == S_OK);
    execute();
    REQUIRE(queue->Signal(fence.Get(), ++fenceValue) == S_OK);
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
    CHECK(fence->GetCompletedValue() < fenceValue);
    REQUIRE(gate->Signal(1) == S_OK);
    wait();
    CHECK(read(c) == Floats{3, 5, 7, 9});
}

TEST_CASE_FIXTURE(Buffers, "a copy queue waits for a dispatch that is submitted later") {
    Queue copier(device, D3D12_COMMAND_LIST_TYPE_COPY);
    const auto gate = makeFence();
    REQUIRE(copier.queue->Wait(gate.Get(), 1) == S_OK);
    copier.list->CopyResource(c.Get(), b.Get());
    REQUIRE(copier.list->Close() == S_OK);
    copier.execute();
    dispatch(a, b);
    REQUIRE(list->Close() == S_OK);
    execute();
    REQUIRE(queue->Signal(gate.Get(), 1) == S_OK);
    copier.wait();
    // The wait on the other queue is enough for the debug layer too.
    a.Reset();
    CHECK(read(c) == Floats{3, 5, 7, 9});
}

TEST_CASE_FIXTURE(Rig, "ranges of one buffer: in place, side by side, and with gaps that keep their bytes") {
    const Buffer all = bufferWith({1, 2, 3, 4, -1, -2, -3, -4, -5, -6, -7, -8, -9});
    const auto spread = compile(DML_EXECUTION_FLAG_NONE, 2);
    dispatch(all, all);
    uavBarrier(all);
    const auto table = makeTable(spread.Get());
    bind(table.Get(), all, {all, 16}, 32);
    record(spread.Get(), table.Get());
    finish();
    CHECK(read(all) == Floats{3, 5, 7, 9, 7, -2, 11, -4, 15, -6, 19, -8, -9});
}

TEST_CASE_FIXTURE(Buffers, "a resource that was released removes the DirectML device, and nothing crashes") {
    dispatch(a, b);
    CHECK(a.Detach()->Release() == 0);
    finish();
    expect({"was released before the dispatch ran", "\"step\""});
    CHECK(dml->GetDeviceRemovedReason() == E_INVALIDARG);
    CHECK(device->GetDeviceRemovedReason() == S_OK);
}

TEST_CASE_FIXTURE(Buffers, "a copy list takes no dispatch") {
    const Queue copier(device, D3D12_COMMAND_LIST_TYPE_COPY);
    const auto table = makeTable(step.Get());
    bind(table.Get(), a, b);
    recorder->RecordDispatch(copier.list.Get(), step.Get(), table.Get());
    expect({"of type COPY", "needs a DIRECT or COMPUTE list"});
    CHECK(dml->GetDeviceRemovedReason() == E_INVALIDARG);
}

TEST_CASE_FIXTURE(Buffers, "debug layer: a read after a write needs a UAV barrier on that buffer") {
    dispatch(a, b);
    uavBarrier(a);
    dispatch(b, c);
    finish();
    expect({"missing UAV barrier", "bytes 0 to 15 are read as", "\"step\""});
}

TEST_CASE_FIXTURE(Buffers, "debug layer: so does a write after a read") {
    dispatch(a, b);
    dispatch(c, a);
    finish();
    expect({"missing UAV barrier", "are written as", "being read as"});
}

TEST_CASE_FIXTURE(Buffers, "debug layer: shared inputs, separate ranges and separate submissions need none") {
    const Buffer wide = makeBuffer(32);
    dispatch(a, wide);
    dispatch(a, {wide, 16});
    finish();
    dispatch({wide, 16}, b);
    finish();
    CHECK(read(b) == Floats{7, 11, 15, 19});
}

TEST_CASE_FIXTURE(Aliases, "debug layer: placed resources that share bytes need an aliasing barrier") {
    const Buffer input = bufferWith({1, 2, 3, 4});
    dispatch(input, placed[0]);
    const D3D12_RESOURCE_BARRIER barrier{D3D12_RESOURCE_BARRIER_TYPE_ALIASING};
    list->ResourceBarrier(1, &barrier);
    dispatch(input, placed[1]);
    finish();
    expectNothing();
    dispatch(input, placed[0]);
    dispatch(input, placed[1]);
    finish();
    expect({"missing aliasing barrier"});
}

TEST_CASE_FIXTURE(Buffers, "debug layer: resource states") {
    list->CopyResource(b.Get(), a.Get());
    dispatch(b, c);
    finish();
    expect({"is in the state COPY_DEST", "needs UNORDERED_ACCESS"});
    dispatch(a, b);
    list->CopyResource(c.Get(), b.Get());
    finish();
    expect({"is in the state UNORDERED_ACCESS", "the source of CopyResource needs COPY_SOURCE"});
    dispatch(a, b);
    transition(b, copyDestination, copySource);
    finish();
    expect({"StateBefore COPY_DEST"});
}

TEST_CASE_FIXTURE(Buffers, "debug layer: the descriptor heap must be set, and its descriptors left alone") {
    const auto table = makeTable(step.Get());
    bind(table.Get(), a, b);
    recorder->RecordDispatch(list.Get(), step.Get(), table.Get());
    expect({"no descriptor heap set"});
    bind(table.Get(), a, c);
    finish();
    expect({"were overwritten between the recording of"});
}

TEST_CASE_FIXTURE(Buffers, "debug layer: what a waiting queue will use must not be overwritten or released") {
    const auto gate = makeFence();
    const auto table = makeTable(step.Get());
    bind(table.Get(), a, b);
    record(step.Get(), table.Get());
    REQUIRE(list->Close() == S_OK);
    REQUIRE(queue->Wait(gate.Get(), 1) == S_OK);
    execute();
    bind(table.Get(), a, b);
    expectNothing();
    bind(table.Get(), a, c);
    expect({"were overwritten while in use"});
    a.Reset();
    REQUIRE(gate->Signal(1) == S_OK);
    wait();
    expect({"was released while in use"});
}

TEST_CASE("executing an open list removes the device, and no fence hangs") {
    const auto device = eachDevice();
    Messages messages;
    Queue queue(device);
    REQUIRE(queue.queue->Signal(queue.fence.Get(), 1) == S_OK);
    queue.execute();
    messages.expect({"ExecuteCommandLists", "is open", "removed"});
    CHECK(device->GetDeviceRemovedReason() == DXGI_ERROR_INVALID_CALL);
    CHECK(queue.fence->SetEventOnCompletion(1, nullptr) == S_OK);
}

TEST_CASE("children keep their device alive, and nothing else does") {
    auto device = eachDevice();
    auto queue = Queue(device).queue;
    const IUnknown* identity = com::query<IUnknown>(device.Get()).Get();
    CHECK(device.Detach()->Release() == 1);
    ComPtr<IUnknown> parent;
    REQUIRE(queue->GetDevice(IID_PPV_ARGS(&parent)) == S_OK);
    CHECK(parent.Get() == identity);
    CHECK(queue.Detach()->Release() == 0);
    CHECK(parent.Detach()->Release() == 0);
}
