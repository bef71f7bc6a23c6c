// The host device on its own.
// d3dx12.h names IID_ID3D12Device, which some file must define.
#define INITGUID
#include "rig.h"

#include "d3d12/system/adapter.h"

#include <directx/d3dx12.h>

#include <bit>
#include <thread>

#ifndef _WIN32
#include <sys/eventfd.h>
#include <unistd.h>
#endif

using namespace dmlref;
using namespace dmlref::test;

namespace {

struct Host : Messages, Queue {
    Host() : Queue(hostDevice()) {}

    HRESULT commit(const D3D12_HEAP_PROPERTIES& heap, const D3D12_RESOURCE_DESC& desc, Buffer& result) const {
        return device->CreateCommittedResource(&heap, D3D12_HEAP_FLAG_NONE, &desc, D3D12_RESOURCE_STATE_COMMON, nullptr,
                                               IID_PPV_ARGS(&result));
    }
};

struct Event {
#ifdef _WIN32
    HANDLE handle = CreateEventW(nullptr, FALSE, FALSE, nullptr);
    bool isSet() const {
        return WaitForSingleObject(handle, 0) == WAIT_OBJECT_0;
    }
    ~Event() {
        CloseHandle(handle);
    }
#else
    int descriptor = eventfd(0, EFD_NONBLOCK);
    HANDLE handle = reinterpret_cast<HANDLE>(static_cast<intptr_t>(descriptor));
    bool isSet() const {
        eventfd_t count = 0;
        return eventfd_read(descriptor, &count) == 0;
    }
    ~Event() {
        close(descriptor);
    }
#endif
};

} // namespace

TEST_CASE_FIXTURE(Host, "d3dx12's UpdateSubresources fills a buffer when the list runs") {
    const Floats values{1, 2, 3};
    const Buffer buffer = makeBuffer(12);
    REQUIRE(GetRequiredIntermediateSize(buffer.Get(), 0, 1) == 12);
    const Buffer upload = com::createBuffer(device.Get(), D3D12_HEAP_TYPE_UPLOAD, 12);
    const D3D12_SUBRESOURCE_DATA data{values.data(), 12, 12};
    CHECK(UpdateSubresources(list.Get(), buffer.Get(), upload.Get(), 0, 0, 1, &data) == 12);
    CHECK(read(buffer) == Floats{0, 0, 0});
    finish();
    CHECK(read(buffer) == values);
}

TEST_CASE_FIXTURE(Host, "a buffer past 4 GiB is zero, and copies reach its end") {
    constexpr uint64_t distant = (uint64_t{1} << 32) + 64;
    const Buffer huge = makeBuffer(distant + 16);
    const Buffer upload = makeUpload({5, 6});
    const Buffer result = bufferWith({9, 9, 9, 9, 9, 9});
    list->CopyBufferRegion(huge.Get(), distant, upload.Get(), 0, 8);
    list->CopyBufferRegion(result.Get(), 0, huge.Get(), distant, 16);
    list->CopyBufferRegion(result.Get(), 16, huge.Get(), 64, 8);
    finish();
    CHECK(read(result) == Floats{5, 6, 0, 0, 0, 0});
}

TEST_CASE_FIXTURE(Host, "heaps decide what can be mapped and what can be created") {
    const auto unordered = com::bufferDesc(16, D3D12_RESOURCE_FLAG_ALLOW_UNORDERED_ACCESS);
    Buffer buffer;
    void* data = nullptr;
    REQUIRE(commit({D3D12_HEAP_TYPE_CUSTOM, D3D12_CPU_PAGE_PROPERTY_WRITE_COMBINE, D3D12_MEMORY_POOL_L0}, unordered,
                   buffer) == S_OK);
    REQUIRE(buffer->Map(0, nullptr, &data) == S_OK);
    static_cast<float*>(data)[1] = 7;
    CHECK(read(buffer) == Floats{0, 7, 0, 0});

    buffer = makeBuffer(16);
    buffer->SetName(L"gr\u00f6\u00dfe \U0001F600");
    CHECK(buffer->Map(0, nullptr, &data) == E_INVALIDARG);
    CHECK(data == nullptr);
    expect({"ID3D12Resource::Map", "resource \"gr\xc3\xb6\xc3\x9f"
                                   "e \xf0\x9f\x98\x80\""});
    CHECK(commit({D3D12_HEAP_TYPE_UPLOAD}, unordered, buffer) == E_INVALIDARG);
    expect({"ALLOW_UNORDERED_ACCESS"});
    CHECK(commit({D3D12_HEAP_TYPE_DEFAULT}, com::bufferDesc(0), buffer) == E_INVALIDARG);
    expect({"Width is 0"});
    CHECK(commit({D3D12_HEAP_TYPE_DEFAULT}, com::bufferDesc(UINT64_MAX - 8), buffer) == E_OUTOFMEMORY);
    expect({"out of memory"});
}

TEST_CASE_FIXTURE(Host, "placed resources share their heap's bytes, and keep it alive") {
    const D3D12_HEAP_DESC heapDesc{2 * 65536, {D3D12_HEAP_TYPE_UPLOAD}};
    ComPtr<ID3D12Heap> heap;
    REQUIRE(device->CreateHeap(&heapDesc, IID_PPV_ARGS(&heap)) == S_OK);
    const auto place = [&](uint64_t offset, uint64_t size, Buffer& result) {
        const auto desc = com::bufferDesc(size);
        return device->CreatePlacedResource(heap.Get(), offset, &desc, D3D12_RESOURCE_STATE_GENERIC_READ, nullptr,
                                            IID_PPV_ARGS(&result));
    };
    Buffer whole;
    Buffer tail;
    CHECK(place(65536, 65537, tail) == E_INVALIDARG);
    CHECK(place(256, 16, tail) == E_INVALIDARG);
    expect({"must lie inside the heap", "multiple of 65536"});
    REQUIRE(place(0, 2 * 65536, whole) == S_OK);
    REQUIRE(place(65536, 4, tail) == S_OK);
    heap.Reset();
    *reinterpret_cast<float*>(com::Mapping(whole.Get()).data() + 65536) = 3;
    CHECK(read(tail) == Floats{3});
}

TEST_CASE_FIXTURE(Host, "clears fill a view, or rectangles of it") {
    const Buffer buffer = bufferWith({9, 9, 9, 9, 9, 9, 9, 9});
    const auto heap = makeHeap(1);
    const auto staging = makeHeap(1, false);
    const auto cpu = com::cpuStartOf(heap.Get());
    const auto gpu = com::gpuStartOf(heap.Get());
    const auto view = [&](DXGI_FORMAT format, UINT64 first, UINT count) {
        D3D12_UNORDERED_ACCESS_VIEW_DESC desc{format, D3D12_UAV_DIMENSION_BUFFER};
        desc.Buffer = {first, count};
        device->CreateUnorderedAccessView(buffer.Get(), nullptr, &desc, com::cpuStartOf(staging.Get()));
        device->CopyDescriptorsSimple(1, cpu, com::cpuStartOf(staging.Get()), D3D12_DESCRIPTOR_HEAP_TYPE_CBV_SRV_UAV);
    };
    view(DXGI_FORMAT_R32_TYPELESS, 1, 3);
    const UINT bits[4] = {std::bit_cast<UINT>(1.0F)};
    list->ClearUnorderedAccessViewUint(gpu, cpu, buffer.Get(), bits, 0, nullptr);
    view(DXGI_FORMAT_R32G32_FLOAT, 1, 3);
    const FLOAT floats[4] = {2, 3};
    const D3D12_RECT rectangle{1, 0, 100, 1};
    list->ClearUnorderedAccessViewFloat(gpu, cpu, buffer.Get(), floats, 1, &rectangle);
    finish();
    CHECK(read(buffer) == Floats{9, 1, 1, 1, 2, 3, 2, 3});
}

TEST_CASE_FIXTURE(Host, "fences set events") {
    const Event event;
    const auto other = makeFence();
    REQUIRE(fence->SetEventOnCompletion(2, event.handle) == S_OK);
    queue->Signal(fence.Get(), 1);
    CHECK(!event.isSet());
    queue->Signal(fence.Get(), 3);
    CHECK(event.isSet());
    REQUIRE(fence->SetEventOnCompletion(3, event.handle) == S_OK);
    CHECK(event.isSet());

    ID3D12Fence* const fences[] = {fence.Get(), other.Get()};
    const UINT64 values[] = {3, 1};
    const auto device1 = com::query<ID3D12Device1>(device.Get());
    device1->SetEventOnMultipleFenceCompletion(fences, values, 2, D3D12_MULTIPLE_FENCE_WAIT_FLAG_ANY, event.handle);
    CHECK(event.isSet());
    device1->SetEventOnMultipleFenceCompletion(fences, values, 2, D3D12_MULTIPLE_FENCE_WAIT_FLAG_ALL, event.handle);
    CHECK(!event.isSet());
    other->Signal(1);
    CHECK(event.isSet());
}

TEST_CASE_FIXTURE(Host, "threads hand a value along a chain of queues") {
    constexpr UINT64 threadCount = 4;
    constexpr UINT64 rounds = 50;
    Floats initial(threadCount * rounds + 1);
    initial.front() = 42;
    const Buffer chain = bufferWith(initial);
    std::vector<std::thread> threads;
    for (UINT64 thread = 0; thread < threadCount; ++thread) {
        threads.emplace_back([&, thread] {
            Queue own(device, D3D12_COMMAND_LIST_TYPE_COPY);
            for (UINT64 link = thread; link < threadCount * rounds; link += threadCount) {
                own.list->CopyBufferRegion(chain.Get(), 4 * (link + 1), chain.Get(), 4 * link, 4);
                own.list->Close();
                own.queue->Wait(fence.Get(), link);
                own.execute();
                own.queue->Signal(fence.Get(), link + 1);
                own.list->Reset(own.allocator.Get(), nullptr);
            }
            own.wait();
        });
    }
    for (std::thread& thread : threads) {
        thread.join();
    }
    CHECK(read(chain) == Floats(initial.size(), 42));
}

TEST_CASE_FIXTURE(Host, "timestamps are taken when the list runs") {
    const D3D12_QUERY_HEAP_DESC desc{D3D12_QUERY_HEAP_TYPE_TIMESTAMP, 1};
    ComPtr<ID3D12QueryHeap> queries;
    REQUIRE(device->CreateQueryHeap(&desc, IID_PPV_ARGS(&queries)) == S_OK);
    const Buffer readback = com::createBuffer(device.Get(), D3D12_HEAP_TYPE_READBACK, 8);
    list->EndQuery(queries.Get(), D3D12_QUERY_TYPE_TIMESTAMP, 0);
    list->ResolveQueryData(queries.Get(), D3D12_QUERY_TYPE_TIMESTAMP, 0, 1, readback.Get(), 0);
    UINT64 before = 0;
    UINT64 after = 0;
    UINT64 cpu = 0;
    queue->GetClockCalibration(&before, &cpu);
    finish();
    queue->GetClockCalibration(&after, &cpu);
    const UINT64 taken = *reinterpret_cast<UINT64*>(com::Mapping(readback.Get()).data());
    CHECK((before <= taken && taken <= after));
}

TEST_CASE_FIXTURE(Host, "what needs a GPU fails with a message that names it") {
    Buffer texture;
    CHECK(commit({D3D12_HEAP_TYPE_DEFAULT}, CD3DX12_RESOURCE_DESC::Tex2D(DXGI_FORMAT_R8_UINT, 4, 4), texture) ==
          E_NOTIMPL);
    expect({"CreateCommittedResource", "a texture needs a real device", "DMLREF_ADAPTER"});
    void* signature = this;
    CHECK(device->CreateRootSignature(0, "", 0, __uuidof(ID3D12RootSignature), &signature) == E_NOTIMPL);
    CHECK(signature == nullptr);
    expect({"ID3D12Device::CreateRootSignature"});
    list->Dispatch(1, 1, 1);
    CHECK(list->Close() == E_NOTIMPL);
    expect({"ID3D12GraphicsCommandList::Dispatch"});
    device->CreateSampler(nullptr, {});
    expect({"ID3D12Device::CreateSampler", "removed"});
    CHECK(FAILED(device->GetDeviceRemovedReason()));
    CHECK(fence->GetCompletedValue() == UINT64_MAX);
}

TEST_CASE_FIXTURE(Host, "a bad copy fails Close, and a released source removes the device") {
    const Buffer buffer = makeBuffer(16);
    Buffer source = makeBuffer(16);
    list->CopyBufferRegion(buffer.Get(), 8, source.Get(), 0, UINT64_MAX - 4);
    CHECK(list->Close() == E_INVALIDARG);
    expect({"CopyBufferRegion", "must lie inside", "which has 16"});
    reset();
    source->SetName(L"staging");
    list->CopyResource(buffer.Get(), source.Get());
    CHECK(source.Detach()->Release() == 0);
    REQUIRE(list->Close() == S_OK);
    execute();
    expect({"resource \"staging\"", "was released"});
    CHECK(device->GetDeviceRemovedReason() == DXGI_ERROR_INVALID_CALL);
}

TEST_CASE_FIXTURE(Host, "an allocator serves one open list, and its Reset voids the lists recorded with it") {
    ComPtr<ID3D12GraphicsCommandList> second;
    CHECK(device->CreateCommandList(0, type, allocator.Get(), nullptr, IID_PPV_ARGS(&second)) == E_INVALIDARG);
    CHECK(allocator->Reset() == E_FAIL);
    expect({"in use by an open command list", "is recording into"});
    REQUIRE(list->Close() == S_OK);
    REQUIRE(allocator->Reset() == S_OK);
    execute();
    expect({"its allocator was reset"});
}

TEST_CASE("debug layer: work counts as done only when the program has seen a fence after it") {
    Rig rig(hostDevice());
    Buffer early = rig.makeBuffer(16);
    Buffer late = rig.makeBuffer(16);
    early->SetName(L"early");
    rig.dispatch(early, late);
    REQUIRE(rig.list->Close() == S_OK);
    rig.execute();
    rig.queue->Signal(rig.fence.Get(), rig.fenceValue + 1);
    // That value was signalled before the dispatch.
    rig.fence->SetEventOnCompletion(rig.fenceValue, nullptr);
    early.Reset();
    rig.expect({"resource \"early\" was released while in use"});
    // A GPU would still be busy at the first look.
    CHECK(rig.fence->GetCompletedValue() == rig.fenceValue);
    CHECK(rig.fence->GetCompletedValue() == rig.fenceValue + 1);
    late.Reset();
}

TEST_CASE_FIXTURE(Host, "private data is copied, and interfaces in it are held") {
    constexpr GUID key{1, 2, 3, {4}};
    char bytes[4] = "abc";
    UINT size = 2;
    CHECK(fence->GetPrivateData(key, &size, bytes) == DXGI_ERROR_NOT_FOUND);
    REQUIRE(fence->SetPrivateData(key, 4, "xyz") == S_OK);
    CHECK(fence->GetPrivateData(key, &size, bytes) == DXGI_ERROR_MORE_DATA);
    REQUIRE(size == 4);
    CHECK(fence->GetPrivateData(key, &size, bytes) == S_OK);
    CHECK(std::string(bytes) == "xyz");

    Buffer held = makeBuffer(4);
    REQUIRE(fence->SetPrivateDataInterface(key, held.Get()) == S_OK);
    CHECK(held->AddRef() == 3);
    fence.Reset();
    CHECK(held->Release() == 1);
}

TEST_CASE("an adapter is chosen by its name, or by a part that fits only one") {
    const std::string names[] = {"Radeon 7 Pro", "Radeon 7", "GeForce 5", "GeForce 5"};
    CHECK(d3d12::chooseAdapter(names, "radeon 7", "--adapter") == 1);
    CHECK(d3d12::chooseAdapter(names, "FORCE", "--adapter") == 2);
    CHECK_THROWS_WITH(d3d12::chooseAdapter(names, "Radeon", "--adapter"), doctest::Contains("ambiguous"));
    CHECK_THROWS_WITH(d3d12::chooseAdapter(names, "Arc", "--adapter"), doctest::Contains("\"Radeon 7 Pro\""));
}
