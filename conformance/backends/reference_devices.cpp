#include "backends/devices.h"

#include "com/errors.h"
#include "ops/operator.h"

namespace dmlref::conformance {

Devices openReference(bool debugLayer) {
    Devices devices{.name = ops::describe(Executor(settingsFromEnvironment()).settings())};
    com::check(D3D12CreateDevice(nullptr, D3D_FEATURE_LEVEL_11_0, IID_PPV_ARGS(&devices.d3d12)), "D3D12CreateDevice");
    const auto flags = debugLayer ? DML_CREATE_DEVICE_FLAG_DEBUG : DML_CREATE_DEVICE_FLAG_NONE;
    com::check(DMLCreateDevice(devices.d3d12.Get(), flags, IID_PPV_ARGS(&devices.dml)), "DMLCreateDevice");
    com::check(devices.dml->QueryInterface(IID_PPV_ARGS(&devices.extensible)), "QueryInterface for the extensions");
    return devices;
}

} // namespace dmlref::conformance
