#include "backends/devices.h"

#include "com/errors.h"
#include "d3d12/system/adapter.h"

#include <dmlref/bridge.h>

namespace dmlref::conformance {
namespace {

#ifdef _WIN32
constexpr bool defaultsToHost = false;
#else
constexpr bool defaultsToHost = true;
#endif

d3d12::SystemDevice openAdapter(const std::string& adapter, bool needsBridge) {
    constexpr auto level = D3D_FEATURE_LEVEL_11_0;
    if (adapter.empty() ? defaultsToHost : d3d12::namesHostDevice(adapter)) {
        d3d12::SystemDevice host{nullptr, "dmlref's host device"};
        com::check(D3D12CreateDevice(nullptr, level, IID_PPV_ARGS(&host.device)), "D3D12CreateDevice");
        return host;
    }
    d3d12::SystemDevice real = d3d12::openSystemDevice("--adapter", adapter, level);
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
    const d3d12::SystemDevice opened = openAdapter(adapter, isDmlref);

    Devices devices{.d3d12 = opened.device, .name = fmt::format("{} on {}", library, opened.adapterName)};
    const auto flags = debugLayer ? DML_CREATE_DEVICE_FLAG_DEBUG : DML_CREATE_DEVICE_FLAG_NONE;
    com::check(createDevice(devices.d3d12.Get(), flags, IID_PPV_ARGS(&devices.dml)), "DMLCreateDevice of " + library);
    return devices;
}

} // namespace dmlref::conformance
