// DXGI: the adapter that DXCore lists, through DXGI's interfaces. It has no outputs and no swap chains.
#include "adapter/adapter.h"
#include "d3d12/host/adapter.h"

#include <algorithm>
#include <cstring>

#ifdef _WIN32
#include <dxgi1_6.h>
#else
#include <dmlref/porting.h>
#endif

namespace dmlref::adapter {
namespace {

#ifdef _WIN32
HRESULT unsupported(const char* method) {
    com::report(method, "dmlref's dxgi.dll only lists an adapter; a program that draws needs the system's");
    return DXGI_ERROR_UNSUPPORTED;
}
#endif

template <typename... Interfaces>
class DxgiObject : public com::Unknown<Interfaces..., IDXGIObject> {
public:
    HRESULT GetPrivateData(REFGUID key, UINT* size, void* data) override { return data_.get(key, size, data); }
    HRESULT SetPrivateData(REFGUID key, UINT size, const void* data) override { return data_.set(key, size, data); }
    HRESULT SetPrivateDataInterface(REFGUID key, const IUnknown* object) override {
        return data_.setInterface(key, object);
    }

private:
    com::PrivateData data_{"DXGI object", this};
};

class Adapter final : public DxgiObject<IDXGIAdapter4, IDXGIAdapter3, IDXGIAdapter2, IDXGIAdapter1, IDXGIAdapter> {
public:
    explicit Adapter(IDXGIFactory* factory) : factory_(factory) {
        ComPtr<IDXCoreAdapterFactory> coreFactory;
        com::check(DXCoreCreateAdapterFactory(coreFactory.GetAddressOf()), "DXCoreCreateAdapterFactory");
        com::check(coreFactory->GetAdapterByLuid(d3d12::hostAdapterLuid, core_.GetAddressOf()),
                   "GetAdapterByLuid (is dmlref's dxcore library beside its dxgi?)");
    }

    HRESULT GetParent(REFIID iid, void** result) override { return factory_->QueryInterface(iid, result); }

    HRESULT GetDesc(DXGI_ADAPTER_DESC* desc) override { return describe(desc); }
    HRESULT GetDesc1(DXGI_ADAPTER_DESC1* desc) override { return describe(desc); }
    HRESULT GetDesc2(DXGI_ADAPTER_DESC2* desc) override { return describe(desc); }
    HRESULT GetDesc3(DXGI_ADAPTER_DESC3* desc) override { return describe(desc); }

    /// Programs ask about IDXGIDevice to learn the driver's version.
    HRESULT CheckInterfaceSupport(REFGUID iid, LARGE_INTEGER* version) override {
        if (iid != __uuidof(IDXGIDevice)) {
            return DXGI_ERROR_UNSUPPORTED;
        }
        return version == nullptr ? S_OK : core_->GetProperty(DXCoreAdapterProperty::DriverVersion, version);
    }

    HRESULT EnumOutputs(UINT, IDXGIOutput** output) override {
        if (output == nullptr) {
            return E_INVALIDARG;
        }
        *output = nullptr;
        return DXGI_ERROR_NOT_FOUND;
    }

    HRESULT QueryVideoMemoryInfo(UINT node, DXGI_MEMORY_SEGMENT_GROUP group,
                                 DXGI_QUERY_VIDEO_MEMORY_INFO* info) override {
        if (node != 0 || info == nullptr) {
            return E_INVALIDARG;
        }
        // The two structs have the same fields. An integrated adapter has local memory only.
        *info = {};
        const DXCoreAdapterMemoryBudgetNodeSegmentGroup local{0, DXCoreSegmentGroup::Local};
        return group == DXGI_MEMORY_SEGMENT_GROUP_LOCAL
                   ? core_->QueryState(DXCoreAdapterState::AdapterMemoryBudget, &local, info)
                   : S_OK;
    }
    HRESULT SetVideoMemoryReservation(UINT, DXGI_MEMORY_SEGMENT_GROUP, UINT64) override { return S_OK; }

    // These events never happen.
#ifdef _WIN32
    HRESULT RegisterHardwareContentProtectionTeardownStatusEvent(HANDLE, DWORD*) override {
        return S_OK;
    }
    void UnregisterHardwareContentProtectionTeardownStatus(DWORD) override {}
#endif
    HRESULT RegisterVideoMemoryBudgetChangeNotificationEvent(HANDLE, DWORD*) override {
        return S_OK;
    }
    void UnregisterVideoMemoryBudgetChangeNotification(DWORD) override {}

private:
    template <typename Desc>
    HRESULT describe(Desc* desc) {
        if (desc == nullptr) {
            return E_INVALIDARG;
        }
        *desc = {};
        char name[std::size(Desc{}.Description)] = {};
        core_->GetProperty(DXCoreAdapterProperty::DriverDescription, &name);
        std::ranges::copy(name, desc->Description);
        core_->GetProperty(DXCoreAdapterProperty::SharedSystemMemory, &desc->SharedSystemMemory);
        return core_->GetProperty(DXCoreAdapterProperty::InstanceLuid, &desc->AdapterLuid);
    }

    ComPtr<IDXGIFactory> factory_;
    ComPtr<IDXCoreAdapter> core_;
};

class Factory final : public DxgiObject<IDXGIFactory7, IDXGIFactory6, IDXGIFactory5, IDXGIFactory4, IDXGIFactory3,
                                        IDXGIFactory2, IDXGIFactory1, IDXGIFactory> {
public:
    explicit Factory(UINT flags) : flags_(flags) {}

    HRESULT GetParent(REFIID, void** result) override {
        if (result != nullptr) {
            *result = nullptr;
        }
        return E_NOINTERFACE;
    }
    UINT GetCreationFlags() override { return flags_; }

    HRESULT EnumAdapters(UINT index, IDXGIAdapter** result) override {
        return createIf<Adapter>(index == 0, "EnumAdapters", IID_PPV_ARGS(result), this);
    }
    HRESULT EnumAdapters1(UINT index, IDXGIAdapter1** result) override {
        return createIf<Adapter>(index == 0, "EnumAdapters1", IID_PPV_ARGS(result), this);
    }
    HRESULT EnumAdapterByGpuPreference(UINT index, DXGI_GPU_PREFERENCE, REFIID iid, void** result) override {
        return createIf<Adapter>(index == 0, "EnumAdapterByGpuPreference", iid, result, this);
    }
    HRESULT EnumAdapterByLuid(LUID luid, REFIID iid, void** result) override {
        return createIf<Adapter>(isSameLuid(luid, d3d12::hostAdapterLuid), "EnumAdapterByLuid", iid, result, this);
    }
    HRESULT EnumWarpAdapter(REFIID iid, void** result) override {
        return createIf<Adapter>(true, "EnumWarpAdapter", iid, result, this);
    }

    // The list of adapters never changes.
    BOOL IsCurrent() override { return TRUE; }
    HRESULT RegisterAdaptersChangedEvent(HANDLE, DWORD*) override { return S_OK; }
    HRESULT UnregisterAdaptersChangedEvent(DWORD) override { return S_OK; }

#ifdef _WIN32
    // The rest is about display.
    BOOL IsWindowedStereoEnabled() override {
        return FALSE;
    }
    HRESULT CheckFeatureSupport(DXGI_FEATURE, void*, UINT) override {
        return DXGI_ERROR_UNSUPPORTED;
    }
    HRESULT MakeWindowAssociation(HWND, UINT) override {
        return unsupported(__func__);
    }
    HRESULT GetWindowAssociation(HWND*) override {
        return unsupported(__func__);
    }
    HRESULT CreateSoftwareAdapter(HMODULE, IDXGIAdapter**) override {
        return unsupported(__func__);
    }
    HRESULT GetSharedResourceAdapterLuid(HANDLE, LUID*) override {
        return unsupported(__func__);
    }
    HRESULT CreateSwapChain(IUnknown*, DXGI_SWAP_CHAIN_DESC*, IDXGISwapChain**) override {
        return unsupported(__func__);
    }
    HRESULT CreateSwapChainForHwnd(IUnknown*, HWND, const DXGI_SWAP_CHAIN_DESC1*,
                                   const DXGI_SWAP_CHAIN_FULLSCREEN_DESC*, IDXGIOutput*, IDXGISwapChain1**) override {
        return unsupported(__func__);
    }
    HRESULT CreateSwapChainForCoreWindow(IUnknown*, IUnknown*, const DXGI_SWAP_CHAIN_DESC1*, IDXGIOutput*,
                                         IDXGISwapChain1**) override {
        return unsupported(__func__);
    }
    HRESULT CreateSwapChainForComposition(IUnknown*, const DXGI_SWAP_CHAIN_DESC1*, IDXGIOutput*,
                                          IDXGISwapChain1**) override {
        return unsupported(__func__);
    }
    HRESULT RegisterStereoStatusWindow(HWND, UINT, DWORD*) override {
        return unsupported(__func__);
    }
    HRESULT RegisterStereoStatusEvent(HANDLE, DWORD*) override {
        return unsupported(__func__);
    }
    HRESULT RegisterOcclusionStatusWindow(HWND, UINT, DWORD*) override {
        return unsupported(__func__);
    }
    HRESULT RegisterOcclusionStatusEvent(HANDLE, DWORD*) override {
        return unsupported(__func__);
    }
    void UnregisterStereoStatus(DWORD) override {}
    void UnregisterOcclusionStatus(DWORD) override {}
#endif

private:
    UINT flags_;
};

} // namespace

DMLREF_EXPORT HRESULT WINAPI CreateDXGIFactory2(UINT flags, REFIID iid, void** result) {
    return com::create("CreateDXGIFactory", iid, result, [&] { return com::make<Factory>(flags); });
}

DMLREF_EXPORT HRESULT WINAPI CreateDXGIFactory1(REFIID iid, void** result) {
    return ::CreateDXGIFactory2(0, iid, result);
}

DMLREF_EXPORT HRESULT WINAPI CreateDXGIFactory(REFIID iid, void** result) {
    return ::CreateDXGIFactory2(0, iid, result);
}

DMLREF_EXPORT HRESULT WINAPI DXGIDeclareAdapterRemovalSupport() {
    return S_OK;
}

/// Answers as Windows does when its Graphics Tools are not installed.
DMLREF_EXPORT HRESULT WINAPI DXGIGetDebugInterface1(UINT, REFIID, void** result) {
    if (result != nullptr) {
        *result = nullptr;
    }
    return E_NOINTERFACE;
}

} // namespace dmlref::adapter
