// The operating system's own Direct3D 12, whatever library of that name the process has loaded.
#pragma once

#include "com/platform.h"
#include "d3d12/system/library.h"

#include <optional>
#include <span>
#include <vector>

namespace dmlref::d3d12 {

/// Whether a value of DMLREF_ADAPTER or --adapter stands for the host device: it is empty, or "host".
bool namesHostDevice(std::string_view adapter);

/// The index of the name that equals `wanted` or, failing that, of the only one that contains it, in any letter case.
/// Among equal names it is the first. Otherwise throws InvalidArgument, naming `field` and listing the choices.
size_t chooseAdapter(std::span<const std::string> names, std::string_view wanted, std::string_view field);

struct Adapter {
    ComPtr<IUnknown> object;
    std::string name;
    bool hasGraphics = true;
};

/// Those that DXGI does not list, such as NPUs.
std::vector<Adapter> adaptersWithoutGraphics(IDXCoreAdapterFactory* factory);

struct SystemDevice {
    ComPtr<ID3D12Device> device;
    std::string adapterName;
};

/// With no `minimumLevel`, any level will do.
SystemDevice openDevice(decltype(&D3D12CreateDevice) createDevice, const Adapter& adapter,
                        std::optional<D3D_FEATURE_LEVEL> minimumLevel);

/// d3d12.dll of the system folder. These two throw on other systems than Windows.
const Library& systemD3d12(std::string_view field, std::string_view adapter);

/// `adapter` is "warp", a name for chooseAdapter, or empty for the first. `field` says in messages where it came from.
/// Adapters without graphics, such as NPUs, come after the others.
SystemDevice openSystemDevice(std::string_view field, std::string_view adapter,
                              std::optional<D3D_FEATURE_LEVEL> minimumLevel);

} // namespace dmlref::d3d12
