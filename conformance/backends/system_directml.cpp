#include "backends/devices.h"

#include "com/errors.h"

#ifndef _WIN32
#include <dlfcn.h>
#endif

namespace dmlref::conformance {

Devices openDirectMl(const std::string& library, const std::string& adapter, [[maybe_unused]] bool debugLayer) {
    require(!library.empty(), "--library", "missing", "--backend directml needs the path of a DirectML library");
#ifdef _WIN32
    refuse("--adapter", adapter, "this build cannot open the system's Direct3D 12");
#else
    require(adapter.empty(), "--adapter", adapter, "on Linux, the library runs on dmlref's host device");
    void* module = dlopen(library.c_str(), RTLD_NOW | RTLD_LOCAL);
    void* create = module == nullptr ? nullptr : dlsym(module, "DMLCreateDevice");
    if (create == nullptr) {
        refuse("--library", library, "{}", dlerror());
    }
    Devices devices{.name = library};
    com::check(D3D12CreateDevice(nullptr, D3D_FEATURE_LEVEL_11_0, IID_PPV_ARGS(&devices.d3d12)), "D3D12CreateDevice");
    const auto flags = debugLayer ? DML_CREATE_DEVICE_FLAG_DEBUG : DML_CREATE_DEVICE_FLAG_NONE;
    com::check(
        reinterpret_cast<decltype(&DMLCreateDevice)>(create)(devices.d3d12.Get(), flags, IID_PPV_ARGS(&devices.dml)),
        "DMLCreateDevice");
    return devices;
#endif
}

} // namespace dmlref::conformance
