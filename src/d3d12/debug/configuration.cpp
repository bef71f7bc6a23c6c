// What a program sets up before it has a device. There is one runtime, and no shaders, so most settings do nothing.
#include "com/object.h"
#include "d3d12/debug/interfaces.h"
#include "d3d12/host/device.h"
#include "d3d12/shared/methods.h"

namespace dmlref::d3d12::debug {
namespace {

class Debug final : public com::Unknown<ID3D12Debug6, ID3D12Debug5, ID3D12Debug4, ID3D12Debug3, ID3D12Debug2,
                                        ID3D12Debug1, ID3D12Debug> {
public:
    using Api = ID3D12Debug6;

    DMLREF_METHOD(EnableDebugLayer, 0) { enableByDefault(true); }
    DMLREF_METHOD(DisableDebugLayer, 0) { enableByDefault(false); }
    DMLREF_METHOD(SetEnableGPUBasedValidation, 1) {}
    DMLREF_METHOD(SetEnableSynchronizedCommandQueueValidation, 1) {}
    DMLREF_METHOD(SetGPUBasedValidationFlags, 1) {}
    DMLREF_METHOD(SetEnableAutoName, 1) {}
    DMLREF_METHOD(SetForceLegacyBarrierValidation, 1) {}
};

class RemovalSettings final
    : public com::Unknown<ID3D12DeviceRemovedExtendedDataSettings2, ID3D12DeviceRemovedExtendedDataSettings1,
                          ID3D12DeviceRemovedExtendedDataSettings> {
public:
    using Api = ID3D12DeviceRemovedExtendedDataSettings2;

    DMLREF_METHOD(SetAutoBreadcrumbsEnablement, 1) {}
    DMLREF_METHOD(SetPageFaultEnablement, 1) {}
    DMLREF_METHOD(SetWatsonDumpEnablement, 1) {}
    DMLREF_METHOD(SetBreadcrumbContextEnablement, 1) {}
    DMLREF_METHOD(UseMarkersOnlyAutoBreadcrumbs, 1) {}
};

/// Its settings are the global ones.
class DeviceFactory final : public com::Unknown<ID3D12DeviceFactory> {
public:
    using Api = ID3D12DeviceFactory;

    DMLREF_METHOD(InitializeFromGlobalState, 0) { return S_OK; }
    DMLREF_METHOD(ApplyToGlobalState, 0) { return S_OK; }
    DMLREF_METHOD(GetFlags, 0) { return flags_; }
    DMLREF_METHOD(SetFlags, 1) {
        flags_ = argument0;
        return S_OK;
    }
    DMLREF_METHOD(GetConfigurationInterface, 3) { return getConfiguration(argument1, argument2); }
    DMLREF_METHOD(EnableExperimentalFeatures, 4) { return D3D12EnableExperimentalFeatures(DMLREF_ARGUMENTS(4)); }
    DMLREF_METHOD(CreateDevice, 4) {
        return com::create("ID3D12DeviceFactory::CreateDevice", argument2, argument3,
                           [&] { return host::createDevice(argument1); });
    }

private:
    std::atomic<D3D12_DEVICE_FACTORY_FLAGS> flags_ = D3D12_DEVICE_FACTORY_FLAG_NONE;
};

/// Whatever SDK a program names, it gets this library.
class SdkConfiguration final : public com::Unknown<ID3D12SDKConfiguration1, ID3D12SDKConfiguration> {
public:
    using Api = ID3D12SDKConfiguration1;

    DMLREF_METHOD(SetSDKVersion, 2) { return S_OK; }
    DMLREF_METHOD(FreeUnusedSDKs, 0) {}
    DMLREF_METHOD(CreateDeviceFactory, 4) {
        return com::create("ID3D12SDKConfiguration1::CreateDeviceFactory", argument2, argument3,
                           com::make<DeviceFactory>);
    }
};

template <typename... Classes>
HRESULT createFirstWith(REFIID iid, void** result) {
    return (SUCCEEDED(com::make<Classes>()->QueryInterface(iid, result)) || ...) ? S_OK : E_NOINTERFACE;
}

} // namespace

HRESULT getConfiguration(REFIID iid, void** result) noexcept {
    return com::guard("D3D12GetInterface", [&] {
        ComPtr<IUnknown> unwanted;
        const HRESULT code = createFirstWith<Debug, RemovalSettings, SdkConfiguration, DeviceFactory>(
            iid, result != nullptr ? result : reinterpret_cast<void**>(unwanted.GetAddressOf()));
        return code == S_OK && result == nullptr ? S_FALSE : code;
    });
}

} // namespace dmlref::d3d12::debug
