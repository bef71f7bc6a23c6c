#include "d3d12/system/adapter.h"

#include "com/errors.h"
#include "com/identity.h"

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

Library loadFromSystemFolder(const char* name) {
    wchar_t folder[MAX_PATH] = {};
    GetSystemDirectoryW(folder, MAX_PATH);
    return Library(com::toUtf8(folder) + '\\' + name);
}

std::string nameOf(IDXGIAdapter1* adapter) {
    DXGI_ADAPTER_DESC1 desc{};
    com::check(adapter->GetDesc1(&desc), "IDXGIAdapter1::GetDesc1");
    return com::toUtf8(desc.Description);
}

ComPtr<IDXGIAdapter1> findAdapter(std::string_view field, std::string_view wanted) {
    static const Library dxgi = loadFromSystemFolder("dxgi.dll");
    ComPtr<IDXGIFactory4> factory;
    com::check(dxgi.function<decltype(CreateDXGIFactory1)>("CreateDXGIFactory1")(IID_PPV_ARGS(factory.GetAddressOf())),
               "the system's CreateDXGIFactory1");
    ComPtr<IDXGIAdapter1> adapter;
    if (lowerCase(wanted) == "warp") {
        const HRESULT code = factory->EnumWarpAdapter(IID_PPV_ARGS(adapter.GetAddressOf()));
        if (code != E_NOTIMPL) {
            com::check(code, "IDXGIFactory4::EnumWarpAdapter");
            return adapter;
        }
        com::check(factory->EnumAdapters1(0, adapter.GetAddressOf()), "IDXGIFactory1::EnumAdapters1");
        com::report(field, "Wine has no WARP, so " + quote(nameOf(adapter.Get())) + " stands in for it");
        return adapter;
    }
    std::vector<ComPtr<IDXGIAdapter1>> adapters;
    std::vector<std::string> names;
    while (SUCCEEDED(factory->EnumAdapters1(static_cast<UINT>(adapters.size()), adapter.ReleaseAndGetAddressOf()))) {
        adapters.push_back(adapter);
        names.push_back(nameOf(adapter.Get()));
    }
    if (adapters.empty()) {
        throw com::Error(DXGI_ERROR_UNSUPPORTED, "the system has no adapter (Wine needs a display for one)");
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

#ifdef _WIN32

const Library& systemD3d12(std::string_view, std::string_view) {
    static const Library library = loadFromSystemFolder("d3d12.dll");
    if (library.find("dmlrefCreateBridgeDevice") != nullptr) {
        throw com::Error(DXGI_ERROR_UNSUPPORTED, "the system folder's d3d12.dll is dmlref's: it has no real device");
    }
    return library;
}

SystemDevice openSystemDevice(std::string_view field, std::string_view adapter, D3D_FEATURE_LEVEL minimumLevel) {
    const auto createDevice = systemD3d12(field, adapter).function<decltype(D3D12CreateDevice)>("D3D12CreateDevice");
    const ComPtr<IDXGIAdapter1> found = findAdapter(field, adapter);
    SystemDevice result{nullptr, nameOf(found.Get())};
    com::check(createDevice(found.Get(), minimumLevel, IID_PPV_ARGS(result.device.GetAddressOf())),
               "the system's D3D12CreateDevice on " + quote(result.adapterName));
    return result;
}

#else

const Library& systemD3d12(std::string_view field, std::string_view adapter) {
    refuseRealAdapter(field, adapter);
}

SystemDevice openSystemDevice(std::string_view field, std::string_view adapter, D3D_FEATURE_LEVEL) {
    refuseRealAdapter(field, adapter);
}

#endif

} // namespace dmlref::d3d12
