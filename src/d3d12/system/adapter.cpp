#include "d3d12/system/adapter.h"

#include "com/errors.h"
#include "com/identity.h"
#include "core/console.h"

#ifdef _WIN32
#include <dxgi1_4.h>
#endif

#include <algorithm>
#include <cctype>
#include <vector>

namespace dmlref::d3d12 {
namespace {

std::string lowerCase(std::string_view text) {
    std::string lower(text);
    std::transform(lower.begin(), lower.end(), lower.begin(), [](unsigned char c) { return std::tolower(c); });
    return lower;
}

std::string quote(std::string_view text) {
    return fmt::format("\"{}\"", text);
}

#ifdef _WIN32

std::string inSystemFolder(const char* name) {
    wchar_t folder[MAX_PATH] = {};
    GetSystemDirectoryW(folder, MAX_PATH);
    return com::toUtf8(folder) + '\\' + name;
}

Adapter adapterOf(IDXGIAdapter1* adapter) {
    DXGI_ADAPTER_DESC1 desc{};
    com::check(adapter->GetDesc1(&desc), "IDXGIAdapter1::GetDesc1");
    return {adapter, com::toUtf8(desc.Description)};
}

/// Wine and Windows before version 2004 have no DXCore.
std::vector<Adapter> systemAdaptersWithoutGraphics() {
    if (GetFileAttributesW(toWide(inSystemFolder("dxcore.dll")).c_str()) == INVALID_FILE_ATTRIBUTES) {
        return {};
    }
    static const Library dxcore(inSystemFolder("dxcore.dll"));
    ComPtr<IDXCoreAdapterFactory> factory;
    com::check(
        dxcore.function<HRESULT(REFIID, void**)>("DXCoreCreateAdapterFactory")(IID_PPV_ARGS(factory.GetAddressOf())),
        "the system's DXCoreCreateAdapterFactory");
    return adaptersWithoutGraphics(factory.Get());
}

Adapter findAdapter(std::string_view field, std::string_view wanted) {
    static const Library dxgi(inSystemFolder("dxgi.dll"));
    ComPtr<IDXGIFactory4> factory;
    com::check(dxgi.function<decltype(CreateDXGIFactory1)>("CreateDXGIFactory1")(IID_PPV_ARGS(factory.GetAddressOf())),
               "the system's CreateDXGIFactory1");
    ComPtr<IDXGIAdapter1> adapter;
    if (lowerCase(wanted) == "warp") {
        const HRESULT code = factory->EnumWarpAdapter(IID_PPV_ARGS(adapter.GetAddressOf()));
        if (code != E_NOTIMPL) {
            com::check(code, "IDXGIFactory4::EnumWarpAdapter");
            return adapterOf(adapter.Get());
        }
        com::check(factory->EnumAdapters1(0, adapter.GetAddressOf()), "IDXGIFactory1::EnumAdapters1");
        Adapter first = adapterOf(adapter.Get());
        com::report(field, "Wine has no WARP, so " + quote(first.name) + " stands in for it");
        return first;
    }
    std::vector<Adapter> adapters;
    while (SUCCEEDED(factory->EnumAdapters1(static_cast<UINT>(adapters.size()), adapter.ReleaseAndGetAddressOf()))) {
        adapters.push_back(adapterOf(adapter.Get()));
    }
    for (Adapter& other : systemAdaptersWithoutGraphics()) {
        adapters.push_back(std::move(other));
    }
    if (adapters.empty()) {
        throw com::Error(DXGI_ERROR_UNSUPPORTED, "the system has no adapter (Wine needs a display for one)");
    }
    std::vector<std::string> names;
    for (const Adapter& each : adapters) {
        names.push_back(each.name);
    }
    return adapters[wanted.empty() ? 0 : chooseAdapter(names, wanted, field)];
}

#else

[[noreturn]] void refuseRealAdapter(std::string_view field, std::string_view adapter) {
    refuse(field, quote(adapter), "real adapters are opened only on Windows; here it must be host");
}

#endif

} // namespace

bool namesHostDevice(std::string_view adapter) {
    return adapter.empty() || lowerCase(adapter) == "host";
}

size_t chooseAdapter(std::span<const std::string> names, std::string_view wanted, std::string_view field) {
    std::vector<size_t> matches;
    std::string choices;
    for (size_t i = 0; i < names.size(); ++i) {
        const std::string name = lowerCase(names[i]);
        if (name == lowerCase(wanted)) {
            return i;
        }
        if (name.find(lowerCase(wanted)) != std::string::npos) {
            matches.push_back(i);
        }
        choices += ", " + quote(names[i]);
    }
    const auto differs = [&](size_t i) { return names[i] != names[matches.front()]; };
    require(!matches.empty() && std::none_of(matches.begin(), matches.end(), differs), field, quote(wanted),
            "{}; the choices are host, warp{}",
            matches.empty() ? "no adapter's name has that in it" : "it is ambiguous", choices);
    return matches.front();
}

std::vector<Adapter> adaptersWithoutGraphics(IDXCoreAdapterFactory* factory) {
    constexpr GUID graphics{0x0c9ece4d, 0x2f6e, 0x4f01, {0x8c, 0x96, 0xe8, 0x9e, 0x33, 0x1b, 0x47, 0xb1}};
    constexpr GUID compute{0x248e2800, 0xa793, 0x4724, {0xab, 0xaa, 0x23, 0xa6, 0xde, 0x1b, 0xe0, 0x90}};
    constexpr GUID machineLearning{0xb71b0d41, 0x1088, 0x422f, {0xa2, 0x7c, 0x02, 0x50, 0xb7, 0xd3, 0xa9, 0x88}};
    std::vector<Adapter> adapters;
    // An adapter with both attributes comes twice, and chooseAdapter takes the first of equal names.
    for (const GUID& attribute : {machineLearning, compute}) {
        ComPtr<IDXCoreAdapterList> list;
        com::check(factory->CreateAdapterList(1, &attribute, list.GetAddressOf()), "CreateAdapterList");
        for (uint32_t index = 0; index < list->GetAdapterCount(); ++index) {
            ComPtr<IDXCoreAdapter> adapter;
            size_t size = 0;
            com::check(list->GetAdapter(index, adapter.GetAddressOf()), "IDXCoreAdapterList::GetAdapter");
            com::check(adapter->GetPropertySize(DXCoreAdapterProperty::DriverDescription, &size), "GetPropertySize");
            std::vector<char> name(size + 1);
            com::check(adapter->GetProperty(DXCoreAdapterProperty::DriverDescription, size, name.data()),
                       "GetProperty");
            if (!adapter->IsAttributeSupported(graphics)) {
                adapters.push_back({adapter.Get(), name.data(), false});
            }
        }
    }
    return adapters;
}

SystemDevice openDevice(decltype(&D3D12CreateDevice) createDevice, const Adapter& adapter,
                        std::optional<D3D_FEATURE_LEVEL> minimumLevel) {
    SystemDevice result{nullptr, adapter.name};
    const auto createAt = [&](D3D_FEATURE_LEVEL level) {
        return createDevice(adapter.object.Get(), level, IID_PPV_ARGS(result.device.GetAddressOf()));
    };
    HRESULT code =
        createAt(minimumLevel.value_or(adapter.hasGraphics ? D3D_FEATURE_LEVEL_11_0 : D3D_FEATURE_LEVEL_1_0_CORE));
    if (FAILED(code) && !minimumLevel && !adapter.hasGraphics) {
        // 1_0_GENERIC, which runtimes that have it give to adapters without shaders.
        code = createAt(static_cast<D3D_FEATURE_LEVEL>(0x100));
    }
    com::check(code, "the system's D3D12CreateDevice on " + quote(result.adapterName));
    return result;
}

#ifdef _WIN32

const Library& systemD3d12(std::string_view, std::string_view) {
    static const Library library(inSystemFolder("d3d12.dll"));
    if (library.find("dmlrefCreateBridgeDevice") != nullptr) {
        throw com::Error(DXGI_ERROR_UNSUPPORTED, "the system folder's d3d12.dll is dmlref's: it has no real device");
    }
    return library;
}

SystemDevice openSystemDevice(std::string_view field, std::string_view adapter,
                              std::optional<D3D_FEATURE_LEVEL> minimumLevel) {
    const auto createDevice = systemD3d12(field, adapter).function<decltype(D3D12CreateDevice)>("D3D12CreateDevice");
    return openDevice(createDevice, findAdapter(field, adapter), minimumLevel);
}

#else

const Library& systemD3d12(std::string_view field, std::string_view adapter) {
    refuseRealAdapter(field, adapter);
}

SystemDevice openSystemDevice(std::string_view field, std::string_view adapter, std::optional<D3D_FEATURE_LEVEL>) {
    refuseRealAdapter(field, adapter);
}

#endif

} // namespace dmlref::d3d12
