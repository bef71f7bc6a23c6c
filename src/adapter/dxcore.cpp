// DXCore: lists one adapter, the host device. It claims to be hardware, since clients refuse software adapters.
#include "adapter/adapter.h"
#include "d3d12/host/adapter.h"

#include <algorithm>
#include <cstring>
#include <optional>
#include <span>

#ifndef _WIN32
#include <unistd.h>
#endif

namespace dmlref::adapter {
namespace {

/// D3D12_GRAPHICS, D3D12_CORE_COMPUTE and D3D12_GENERIC_ML. Without the first, clients take an adapter for an NPU.
constexpr GUID attributes[] = {
    {0x0c9ece4d, 0x2f6e, 0x4f01, {0x8c, 0x96, 0xe8, 0x9e, 0x33, 0x1b, 0x47, 0xb1}},
    {0x248e2800, 0xa793, 0x4724, {0xab, 0xaa, 0x23, 0xa6, 0xde, 0x1b, 0xe0, 0x90}},
    {0xb71b0d41, 0x1088, 0x422f, {0xa2, 0x7c, 0x02, 0x50, 0xb7, 0xd3, 0xa9, 0x88}},
};

bool hasAttribute(const GUID& attribute) {
    return std::ranges::find(attributes, attribute) != std::end(attributes);
}

struct HostMemory {
    uint64_t total;
    uint64_t available;
};

HostMemory hostMemory() {
#ifdef _WIN32
    MEMORYSTATUSEX status{.dwLength = sizeof status};
    GlobalMemoryStatusEx(&status);
    return {status.ullTotalPhys, status.ullAvailPhys};
#else
    const uint64_t page = sysconf(_SC_PAGESIZE);
    return {sysconf(_SC_PHYS_PAGES) * page, sysconf(_SC_AVPHYS_PAGES) * page};
#endif
}

template <typename T>
std::string bytesOf(const T& value) {
    return {reinterpret_cast<const char*>(&value), sizeof value};
}

std::optional<std::string> propertyBytes(DXCoreAdapterProperty property) {
    using enum DXCoreAdapterProperty;
    switch (property) {
    case InstanceLuid:
        return bytesOf(d3d12::hostAdapterLuid);
    case DriverDescription:
        return bytesOf("dmlref");
    case HardwareID:
        return bytesOf(DXCoreHardwareID{});
    case HardwareIDParts:
        return bytesOf(DXCoreHardwareIDParts{});
    case DriverVersion:
    case DedicatedAdapterMemory:
    case DedicatedSystemMemory:
        return bytesOf(uint64_t{0});
    case SharedSystemMemory:
        return bytesOf(hostMemory().total);
    case IsHardware:
    case IsIntegrated:
    case AcgCompatible:
        return bytesOf(true);
    case IsDetachable:
        return bytesOf(false);
    default:
        return std::nullopt;
    }
}

HRESULT copyOut(const std::optional<std::string>& bytes, size_t capacity, void* buffer) {
    if (buffer == nullptr) {
        return E_POINTER;
    }
    if (!bytes) {
        return DXGI_ERROR_UNSUPPORTED;
    }
    if (capacity < bytes->size()) {
        return E_INVALIDARG;
    }
    std::memcpy(buffer, bytes->data(), bytes->size());
    return S_OK;
}

class Adapter final : public com::Unknown<IDXCoreAdapter> {
public:
    explicit Adapter(IDXCoreAdapterFactory* factory) : factory_(factory) {}

    bool IsValid() override { return true; }
    bool IsAttributeSupported(REFGUID attribute) override { return hasAttribute(attribute); }
    HRESULT GetFactory(REFIID iid, void** result) override { return factory_->QueryInterface(iid, result); }

    bool IsPropertySupported(DXCoreAdapterProperty property) override { return propertyBytes(property).has_value(); }
    HRESULT GetProperty(DXCoreAdapterProperty property, size_t capacity, void* buffer) override {
        return copyOut(propertyBytes(property), capacity, buffer);
    }
    HRESULT GetPropertySize(DXCoreAdapterProperty property, size_t* size) override {
        const auto bytes = propertyBytes(property);
        return copyOut(bytes ? std::optional(bytesOf(bytes->size())) : std::nullopt, sizeof *size, size);
    }

    bool IsQueryStateSupported(DXCoreAdapterState state) override {
        return state <= DXCoreAdapterState::AdapterMemoryBudget;
    }
    HRESULT QueryState(DXCoreAdapterState state, size_t, const void*, size_t capacity, void* buffer) override {
        if (state == DXCoreAdapterState::AdapterMemoryBudget) {
            return copyOut(bytesOf(DXCoreAdapterMemoryBudget{.budget = hostMemory().available}), capacity, buffer);
        }
        return IsQueryStateSupported(state) ? copyOut(bytesOf(false), capacity, buffer) : DXGI_ERROR_UNSUPPORTED;
    }
    bool IsSetStateSupported(DXCoreAdapterState) override { return false; }
    HRESULT SetState(DXCoreAdapterState, size_t, const void*, size_t, const void*) override {
        return DXGI_ERROR_UNSUPPORTED;
    }

private:
    ComPtr<IDXCoreAdapterFactory> factory_;
};

class AdapterList final : public com::Unknown<IDXCoreAdapterList> {
public:
    AdapterList(IDXCoreAdapterFactory* factory, uint32_t count) : factory_(factory), count_(count) {}

    uint32_t GetAdapterCount() override { return count_; }
    HRESULT GetAdapter(uint32_t index, REFIID iid, void** result) override {
        const HRESULT code = createIf<Adapter>(index < count_, "GetAdapter", iid, result, factory_.Get());
        return code == DXGI_ERROR_NOT_FOUND ? E_INVALIDARG : code;
    }
    bool IsStale() override { return false; }
    HRESULT GetFactory(REFIID iid, void** result) override { return factory_->QueryInterface(iid, result); }
    HRESULT Sort(uint32_t count, const DXCoreAdapterPreference* preferences) override {
        return count == 0 || preferences == nullptr ? E_INVALIDARG : S_OK;
    }
    bool IsAdapterPreferenceSupported(DXCoreAdapterPreference preference) override {
        return preference <= DXCoreAdapterPreference::HighPerformance;
    }

private:
    ComPtr<IDXCoreAdapterFactory> factory_;
    uint32_t count_;
};

class Factory final : public com::Unknown<IDXCoreAdapterFactory> {
public:
    HRESULT CreateAdapterList(uint32_t count, const GUID* filter, REFIID iid, void** result) override {
        return com::create("CreateAdapterList", iid, result, [&] {
            require(count > 0, "numAttributes", count, "at least one attribute is required");
            const std::span wanted(&com::dereference(filter, "filterAttributes"), count);
            return com::make<AdapterList>(this, std::ranges::all_of(wanted, hasAttribute) ? 1 : 0);
        });
    }
    HRESULT GetAdapterByLuid(const LUID& luid, REFIID iid, void** result) override {
        const HRESULT code =
            createIf<Adapter>(isSameLuid(luid, d3d12::hostAdapterLuid), "GetAdapterByLuid", iid, result, this);
        return code == DXGI_ERROR_NOT_FOUND ? E_INVALIDARG : code;
    }

    // The adapter never changes, so there is nothing to be told of.
    bool IsNotificationTypeSupported(DXCoreNotificationType) override { return false; }
    HRESULT RegisterEventNotification(IUnknown*, DXCoreNotificationType, PFN_DXCORE_NOTIFICATION_CALLBACK, void*,
                                      uint32_t*) override {
        return DXGI_ERROR_INVALID_CALL;
    }
    HRESULT UnregisterEventNotification(uint32_t) override { return E_INVALIDARG; }
};

} // namespace

DMLREF_EXPORT HRESULT WINAPI DXCoreCreateAdapterFactory(REFIID iid, void** result) {
    return com::create("DXCoreCreateAdapterFactory", iid, result, [] { return com::make<Factory>(); });
}

} // namespace dmlref::adapter
