// What programs other than ONNX Runtime expect of the drop-in DLLs, which must be beside this one.
#include "adapter/adapter.h"

#include <DirectML.h>

#include <cstdio>
#include <cstdlib>
#include <string_view>

#include <dxgi1_6.h>

namespace {

using dmlref::ComPtr;
using dmlref::adapter::isSameLuid;

#define EXPECT(condition) expect(condition, #condition, __LINE__)

void expect(bool holds, const char* condition, int line) {
    if (!holds) {
        std::fprintf(stderr, "%s:%d: expected %s\n", __FILE__, line, condition);
        std::exit(1);
    }
}

template <typename Function>
Function* entryPoint(const char* library, const char* name, int ordinal = 0) {
    const HMODULE module = LoadLibraryA(library);
    const FARPROC address = GetProcAddress(module, name);
    EXPECT(address != nullptr);
    EXPECT(ordinal == 0 || GetProcAddress(module, MAKEINTRESOURCEA(ordinal)) == address);
    return reinterpret_cast<Function*>(reinterpret_cast<void*>(address));
}

ComPtr<IDXGIAdapter1> onlyDxgiAdapter() {
    ComPtr<IDXGIFactory6> factory;
    const auto create = entryPoint<decltype(CreateDXGIFactory1)>("dxgi.dll", "CreateDXGIFactory1");
    EXPECT(create(IID_PPV_ARGS(&factory)) == S_OK);
    ComPtr<IDXGIAdapter1> adapter;
    EXPECT(factory->EnumAdapters1(1, &adapter) == DXGI_ERROR_NOT_FOUND);
    EXPECT(factory->EnumAdapterByLuid(LUID{1, 2}, IID_PPV_ARGS(&adapter)) == DXGI_ERROR_NOT_FOUND);
    EXPECT(factory->EnumWarpAdapter(IID_PPV_ARGS(&adapter)) == S_OK);
    EXPECT(factory->EnumAdapters1(0, &adapter) == S_OK);
    return adapter;
}

void checkDxgiAdapter(IDXGIAdapter1* adapter, const LUID& luid) {
    DXGI_ADAPTER_DESC1 desc;
    EXPECT(adapter->GetDesc1(&desc) == S_OK);
    EXPECT(std::wstring_view(desc.Description) == L"dmlref");
    EXPECT(desc.Flags == DXGI_ADAPTER_FLAG_NONE);
    EXPECT(isSameLuid(desc.AdapterLuid, luid));

    ComPtr<IDXGIAdapter3> adapter3;
    DXGI_QUERY_VIDEO_MEMORY_INFO memory;
    EXPECT(adapter->QueryInterface(IID_PPV_ARGS(&adapter3)) == S_OK);
    EXPECT(adapter3->QueryVideoMemoryInfo(0, DXGI_MEMORY_SEGMENT_GROUP_LOCAL, &memory) == S_OK);
    EXPECT(memory.Budget > 0 && memory.Budget <= desc.SharedSystemMemory);
}

void checkDxcoreAdapter(const LUID& luid) {
    ComPtr<IDXCoreAdapterFactory> factory;
    const auto create = entryPoint<HRESULT(REFIID, void**)>("dxcore.dll", "DXCoreCreateAdapterFactory");
    EXPECT(create(IID_PPV_ARGS(&factory)) == S_OK);

    ComPtr<IDXCoreAdapterList> list;
    ComPtr<IDXCoreAdapter> adapter;
    const GUID noAttribute{};
    EXPECT(factory->CreateAdapterList(1, &noAttribute, list.GetAddressOf()) == S_OK);
    EXPECT(list->GetAdapterCount() == 0);
    EXPECT(list->GetAdapter(0, adapter.GetAddressOf()) == E_INVALIDARG);
    EXPECT(factory->GetAdapterByLuid(luid, adapter.GetAddressOf()) == S_OK);

    size_t size = 0;
    char name[7];
    EXPECT(adapter->GetPropertySize(DXCoreAdapterProperty::DriverDescription, &size) == S_OK && size == sizeof name);
    EXPECT(adapter->GetProperty(DXCoreAdapterProperty::DriverDescription, size - 1, name) == E_INVALIDARG);
    EXPECT(adapter->GetProperty(DXCoreAdapterProperty::DriverDescription, size, name) == S_OK);
    EXPECT(std::string_view(name) == "dmlref");
}

} // namespace

int main() {
    const ComPtr<IDXGIAdapter1> adapter = onlyDxgiAdapter();
    ComPtr<ID3D12Device> device;
    entryPoint<decltype(D3D12GetDebugInterface)>("d3d12.dll", "D3D12GetDebugInterface", 102);
    const auto createDevice = entryPoint<decltype(D3D12CreateDevice)>("d3d12.dll", "D3D12CreateDevice", 101);
    EXPECT(createDevice(adapter.Get(), D3D_FEATURE_LEVEL_11_0, IID_PPV_ARGS(&device)) == S_OK);
    LUID luid;
    device->GetAdapterLuid(&luid);
    checkDxgiAdapter(adapter.Get(), luid);
    checkDxcoreAdapter(luid);

    ComPtr<IDMLDevice> directml;
    const auto createDirectml = entryPoint<decltype(DMLCreateDevice)>("DirectML.dll", "DMLCreateDevice", 1);
    EXPECT(createDirectml(device.Get(), DML_CREATE_DEVICE_FLAG_NONE, IID_PPV_ARGS(&directml)) == S_OK);
    FreeLibrary(GetModuleHandleA("DirectML.dll"));
    EXPECT(GetModuleHandleA("DirectML.dll") != nullptr);
    EXPECT(directml->GetDeviceRemovedReason() == S_OK);
    std::puts("The drop-in DLLs have their ordinals, and list the host device.");
}
