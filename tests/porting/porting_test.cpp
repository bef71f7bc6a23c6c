// The calls with which Microsoft's samples start, through the headers that they include.
#include <Windows.h>
#include <dxgi1_6.h>
#include <wil/resource.h>
#include <wil/result.h>
#include <wrl/client.h>

#include <DirectML.h>
#include <doctest/doctest.h>

using Microsoft::WRL::ComPtr;

TEST_CASE("DXGI and DXCore list the host device, and DirectML starts on it") {
    ComPtr<IDXGIFactory6> factory;
    ComPtr<IDXGIAdapter1> adapter;
    THROW_IF_FAILED(CreateDXGIFactory1(IID_PPV_ARGS(&factory)));
    CHECK(factory->EnumAdapters1(1, &adapter) == DXGI_ERROR_NOT_FOUND);
    THROW_IF_FAILED(factory->EnumWarpAdapter(IID_PPV_ARGS(&adapter)));
    THROW_IF_FAILED(factory->EnumAdapterByGpuPreference(0, DXGI_GPU_PREFERENCE_UNSPECIFIED, IID_PPV_ARGS(&adapter)));
    DXGI_ADAPTER_DESC1 desc;
    THROW_IF_FAILED(adapter->GetDesc1(&desc));
    CHECK((std::wstring(desc.Description) == L"dmlref" && desc.Flags == DXGI_ADAPTER_FLAG_NONE));

    ComPtr<ID3D12Device> device;
    ComPtr<IDXGIAdapter3> same;
    DXGI_QUERY_VIDEO_MEMORY_INFO memory;
    THROW_IF_FAILED(D3D12CreateDevice(adapter.Get(), D3D_FEATURE_LEVEL_11_0, IID_PPV_ARGS(&device)));
    THROW_IF_FAILED(factory->EnumAdapterByLuid(device->GetAdapterLuid(), IID_PPV_ARGS(&same)));
    THROW_IF_FAILED(same->QueryVideoMemoryInfo(0, DXGI_MEMORY_SEGMENT_GROUP_LOCAL, &memory));
    CHECK((memory.Budget > 0 && memory.Budget <= desc.SharedSystemMemory));

    constexpr GUID machineLearning{0xb71b0d41, 0x1088, 0x422f, {0xa2, 0x7c, 0x02, 0x50, 0xb7, 0xd3, 0xa9, 0x88}};
    ComPtr<IDXCoreAdapterFactory> coreFactory;
    ComPtr<IDXCoreAdapterList> list;
    THROW_IF_FAILED(DXCoreCreateAdapterFactory(IID_PPV_ARGS(&coreFactory)));
    THROW_IF_FAILED(coreFactory->CreateAdapterList(1, &machineLearning, IID_PPV_ARGS(&list)));
    CHECK(list->GetAdapterCount() == 1);

    ComPtr<IDMLDevice1> dml;
    THROW_IF_FAILED(DMLCreateDevice(device.Get(), DML_CREATE_DEVICE_FLAG_DEBUG, IID_PPV_ARGS(&dml)));
    ComPtr<IDMLDebugDevice> debug;
    ComPtr<IDMLCommandRecorder> recorder;
    ComPtr<IDMLOperatorInitializer> initializer;
    ComPtr<IDMLDispatchable> dispatchable;
    ComPtr<IDMLPageable> pageable;
    ComPtr<IDMLDeviceChild> child;
    ComPtr<IDMLObject> object;
    THROW_IF_FAILED(dml->CreateOperatorInitializer(0, nullptr, IID_PPV_ARGS(&initializer)));
    for (const HRESULT code : {dml.As(&debug), initializer.As(&dispatchable), initializer.As(&pageable),
                               initializer.As(&child), initializer.As(&object)}) {
        CHECK(code == S_OK);
    }
    CHECK_THROWS_WITH(THROW_IF_FAILED(dml.As(&recorder)), "dml.As(&recorder): 0x80004002");
}

TEST_CASE("a program that draws gets through its start") {
    ComPtr<ID3D12Device> device;
    CHECK(D3D12CreateDevice(nullptr, D3D_FEATURE_LEVEL_11_0, __uuidof(ID3D12Device), nullptr) == S_FALSE);
    THROW_IF_FAILED(D3D12CreateDevice(nullptr, D3D_FEATURE_LEVEL_11_0, IID_PPV_ARGS(&device)));
    for (const auto type : {D3D12_DESCRIPTOR_HEAP_TYPE_RTV, D3D12_DESCRIPTOR_HEAP_TYPE_DSV}) {
        ComPtr<ID3D12DescriptorHeap> heap;
        D3D12_DESCRIPTOR_HEAP_DESC desc{type, 3};
        THROW_IF_FAILED(device->CreateDescriptorHeap(&desc, IID_PPV_ARGS(&heap)));
        CHECK((heap->GetDesc().Type == type && device->GetDescriptorHandleIncrementSize(type) > 0));
        desc.Flags = D3D12_DESCRIPTOR_HEAP_FLAG_SHADER_VISIBLE;
        CHECK(device->CreateDescriptorHeap(&desc, IID_PPV_ARGS(&heap)) == E_INVALIDARG);
    }
}

TEST_CASE("an event resets itself, unless it is reset by hand") {
    const wil::unique_handle automatic(CreateEvent(nullptr, FALSE, TRUE, nullptr));
    const wil::unique_handle manual(CreateEventEx(nullptr, nullptr, CREATE_EVENT_MANUAL_RESET, EVENT_ALL_ACCESS));
    THROW_LAST_ERROR_IF_NULL(manual);
    CHECK(WaitForSingleObject(automatic.get(), INFINITE) == WAIT_OBJECT_0);
    CHECK(WaitForSingleObject(automatic.get(), 0) == WAIT_TIMEOUT);

    ComPtr<ID3D12Device> device;
    ComPtr<ID3D12Fence> fence;
    THROW_IF_FAILED(D3D12CreateDevice(nullptr, D3D_FEATURE_LEVEL_11_0, IID_PPV_ARGS(&device)));
    THROW_IF_FAILED(device->CreateFence(0, D3D12_FENCE_FLAG_NONE, IID_PPV_ARGS(&fence)));
    THROW_IF_FAILED(fence->SetEventOnCompletion(1, manual.get()));
    CHECK(WaitForSingleObjectEx(manual.get(), 0, FALSE) == WAIT_TIMEOUT);
    fence->Signal(1);
    CHECK(WaitForSingleObject(manual.get(), 0) == WAIT_OBJECT_0);
    CHECK(WaitForSingleObject(manual.get(), 0) == WAIT_OBJECT_0);
    CHECK(ResetEvent(manual.get()));
    CHECK(WaitForSingleObject(manual.get(), 0) == WAIT_TIMEOUT);
    CHECK(WaitForSingleObject(nullptr, INFINITE) == WAIT_FAILED);
}

TEST_CASE("the performance counter is the queue's clock, and VirtualAlloc gives zeroed pages") {
    ComPtr<ID3D12Device> device;
    ComPtr<ID3D12CommandQueue> queue;
    const D3D12_COMMAND_QUEUE_DESC desc{};
    THROW_IF_FAILED(D3D12CreateDevice(nullptr, D3D_FEATURE_LEVEL_11_0, IID_PPV_ARGS(&device)));
    THROW_IF_FAILED(device->CreateCommandQueue(&desc, IID_PPV_ARGS(&queue)));
    LARGE_INTEGER before{};
    LARGE_INTEGER after{};
    UINT64 gpu = 0;
    UINT64 cpu = 0;
    QueryPerformanceCounter(&before);
    queue->GetClockCalibration(&gpu, &cpu);
    QueryPerformanceCounter(&after);
    CHECK((before.QuadPart <= static_cast<INT64>(cpu) && static_cast<INT64>(cpu) <= after.QuadPart));

    auto* pages = static_cast<byte*>(VirtualAlloc(nullptr, 5000, MEM_COMMIT | MEM_RESERVE, PAGE_READWRITE));
    CHECK((reinterpret_cast<uintptr_t>(pages) % 4096 == 0 && pages[4999] == 0));
    CHECK(VirtualFree(pages, 0, MEM_RELEASE));
    CHECK(VirtualAlloc(nullptr, 5000, MEM_RESERVE, PAGE_READWRITE) == nullptr);
}
