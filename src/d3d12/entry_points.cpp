// The exports of libd3d12. With DMLREF_ADAPTER they stand for the system's; without it, for the host device.
#include "com/object.h"
#include "core/settings.h"
#include "d3d12/bridge/device.h"
#include "d3d12/debug/interfaces.h"
#include "d3d12/host/device.h"
#include "d3d12/system/adapter.h"

#include <dmlref/bridge.h>

using namespace dmlref;
using namespace dmlref::d3d12;

namespace {

constexpr const char* adapterVariable = "DMLREF_ADAPTER";

/// Passes a call on to the system's library, if an adapter is chosen; otherwise `onHost` answers it.
template <typename Function, typename OnHost, typename... Args>
HRESULT forward(const char* name, const OnHost& onHost, Args... args) {
    return com::guard(name, [&]() -> HRESULT {
        const std::string adapter = environmentVariable(adapterVariable);
        return namesHostDevice(adapter) ? onHost()
                                        : systemD3d12(adapterVariable, adapter).function<Function>(name)(args...);
    });
}

template <typename... Outputs>
auto refusal(Outputs**... outputs) {
    return [=]() -> HRESULT {
        ((outputs != nullptr ? void(*outputs = nullptr) : void()), ...);
        host::refuseGpuOnly("this function");
    };
}

} // namespace

#define FORWARD(Name, onHost, ...) forward<decltype(Name)>(#Name, onHost, __VA_ARGS__)

DMLREF_EXPORT HRESULT WINAPI D3D12CreateDevice(IUnknown*, D3D_FEATURE_LEVEL minimumLevel, REFIID iid, void** result) {
    return com::create("D3D12CreateDevice", iid, result, [&] {
        const std::string adapter = environmentVariable(adapterVariable);
        if (!namesHostDevice(adapter)) {
            return bridge::createDevice(openSystemDevice(adapterVariable, adapter, minimumLevel).device.Get());
        }
        return host::createDevice(minimumLevel);
    });
}

DMLREF_EXPORT HRESULT WINAPI dmlrefCreateBridgeDevice(ID3D12Device* realDevice, REFIID iid, void** result) {
    return com::create("dmlrefCreateBridgeDevice", iid, result,
                       [&] { return bridge::createDevice(&com::dereference(realDevice, "realDevice")); });
}

DMLREF_EXPORT HRESULT WINAPI D3D12GetDebugInterface(REFIID iid, void** result) {
    const auto onHost = [&] { return debug::getConfiguration(iid, result); };
    return FORWARD(D3D12GetDebugInterface, onHost, iid, result);
}

DMLREF_EXPORT HRESULT WINAPI D3D12GetInterface(REFCLSID classId, REFIID iid, void** result) {
    const auto onHost = [&] { return debug::getConfiguration(iid, result); };
    return FORWARD(D3D12GetInterface, onHost, classId, iid, result);
}

DMLREF_EXPORT HRESULT WINAPI D3D12EnableExperimentalFeatures(UINT count, const IID* features, void* configurations,
                                                             UINT* sizes) {
    return FORWARD(D3D12EnableExperimentalFeatures, refusal(), count, features, configurations, sizes);
}

DMLREF_EXPORT HRESULT WINAPI D3D12SerializeRootSignature(const D3D12_ROOT_SIGNATURE_DESC* desc,
                                                         D3D_ROOT_SIGNATURE_VERSION version, ID3DBlob** blob,
                                                         ID3DBlob** errors) {
    return FORWARD(D3D12SerializeRootSignature, refusal(blob, errors), desc, version, blob, errors);
}

DMLREF_EXPORT HRESULT WINAPI D3D12SerializeVersionedRootSignature(const D3D12_VERSIONED_ROOT_SIGNATURE_DESC* desc,
                                                                  ID3DBlob** blob, ID3DBlob** errors) {
    return FORWARD(D3D12SerializeVersionedRootSignature, refusal(blob, errors), desc, blob, errors);
}

DMLREF_EXPORT HRESULT WINAPI D3D12CreateRootSignatureDeserializer(LPCVOID data, SIZE_T size, REFIID iid,
                                                                  void** result) {
    return FORWARD(D3D12CreateRootSignatureDeserializer, refusal(result), data, size, iid, result);
}

DMLREF_EXPORT HRESULT WINAPI D3D12CreateVersionedRootSignatureDeserializer(LPCVOID data, SIZE_T size, REFIID iid,
                                                                           void** result) {
    return FORWARD(D3D12CreateVersionedRootSignatureDeserializer, refusal(result), data, size, iid, result);
}
