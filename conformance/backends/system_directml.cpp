#include "backends/devices.h"

#include "com/object.h"
#include "command/terminal.h"
#include "d3d12/system/adapter.h"

#include <dmlref/bridge.h>

namespace dmlref::conformance {
namespace {

#ifdef _WIN32
constexpr bool defaultsToHost = false;
#else
constexpr bool defaultsToHost = true;
#endif

/// Real DirectML says why it refuses only through the info queue of Direct3D's debug layer.
ComPtr<ID3D12Debug> enableDebugLayer(decltype(&D3D12GetDebugInterface) getInterface) {
    ComPtr<ID3D12Debug> debug;
    if (SUCCEEDED(getInterface(IID_PPV_ARGS(&debug)))) {
        debug->EnableDebugLayer();
    } else {
        warn("--debug-layer: Direct3D 12 has no debug layer here; on Windows, install the Graphics Tools");
    }
    return debug;
}

d3d12::SystemDevice openHostDevice(bool debugLayer) {
    d3d12::SystemDevice host{nullptr, "dmlref's host device"};
    const ComPtr<ID3D12Debug> debug = debugLayer ? enableDebugLayer(D3D12GetDebugInterface) : nullptr;
    const HRESULT code = D3D12CreateDevice(nullptr, D3D_FEATURE_LEVEL_11_0, IID_PPV_ARGS(&host.device));
    // The reference gets its device from the same library.
    if (const auto switchable = com::query<ID3D12Debug4>(debug.Get())) {
        switchable->DisableDebugLayer();
    }
    com::check(code, "D3D12CreateDevice");
    return host;
}

d3d12::SystemDevice openAdapter(const std::string& adapter, bool needsBridge, bool debugLayer) {
    if (adapter.empty() ? defaultsToHost : d3d12::namesHostDevice(adapter)) {
        return openHostDevice(debugLayer);
    }
    // Once only: enabling the layer removes the devices that exist.
    if (static bool isEnabled = false; debugLayer && !std::exchange(isEnabled, true)) {
        enableDebugLayer(d3d12::systemD3d12("--adapter", adapter)
                             .function<decltype(D3D12GetDebugInterface)>("D3D12GetDebugInterface"));
    }
    d3d12::SystemDevice real = d3d12::openSystemDevice("--adapter", adapter, std::nullopt);
    if (!needsBridge) {
        return real;
    }
    d3d12::SystemDevice bridged{nullptr, real.adapterName + ", through dmlref's bridge"};
    com::check(dmlrefCreateBridgeDevice(real.device.Get(), IID_PPV_ARGS(&bridged.device)), "dmlrefCreateBridgeDevice");
    return bridged;
}

} // namespace

Devices openDirectMl(const std::string& library, const std::string& adapter, bool debugLayer) {
    require(!library.empty(), "--library", "missing", "--backend directml needs the path of a DirectML library");
    const d3d12::Library loaded(library);
    const auto createDevice = loaded.function<decltype(DMLCreateDevice)>("DMLCreateDevice");
    // Any other library gets the real device itself, with nothing of dmlref's in between.
    const bool isDmlref = loaded.find("dmlrefSetMessageHandler") != nullptr;
    const d3d12::SystemDevice opened = openAdapter(adapter, isDmlref, debugLayer);

    Devices devices{.d3d12 = opened.device, .name = fmt::format("{} on {}", library, opened.adapterName)};
    const auto flags = debugLayer ? DML_CREATE_DEVICE_FLAG_DEBUG : DML_CREATE_DEVICE_FLAG_NONE;
    com::check(createDevice(devices.d3d12.Get(), flags, IID_PPV_ARGS(&devices.dml)), "DMLCreateDevice of " + library);
    return devices;
}

std::vector<std::string> takeDebugMessages(ID3D12Device* device) {
    std::vector<std::string> texts;
    const auto queue = com::query<ID3D12InfoQueue>(device);
    if (!queue) {
        return texts;
    }
    for (UINT64 index = 0; index < queue->GetNumStoredMessagesAllowedByRetrievalFilter(); ++index) {
        SIZE_T size = 0;
        queue->GetMessage(index, nullptr, &size);
        std::vector<D3D12_MESSAGE> memory(size / sizeof(D3D12_MESSAGE) + 1);
        const D3D12_MESSAGE& message = memory[0];
        // dmlref's own come through its message handler.
        if (SUCCEEDED(queue->GetMessage(index, memory.data(), &size)) &&
            message.Severity <= D3D12_MESSAGE_SEVERITY_WARNING &&
            !std::string_view(message.pDescription).starts_with("dmlref: ")) {
            texts.emplace_back(message.pDescription);
        }
    }
    queue->ClearStoredMessages();
    return texts;
}

} // namespace dmlref::conformance
