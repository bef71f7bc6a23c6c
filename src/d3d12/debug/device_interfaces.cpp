// ID3D12DebugDevice, and the data of a removed device (DRED).
#include "d3d12/debug/interfaces.h"
#include "d3d12/debug/tear_off.h"

#include <cstring>

namespace dmlref::d3d12::debug {
namespace {

template <typename... Interfaces>
bool isOneOf(REFIID iid) {
    return ((iid == __uuidof(Interfaces)) || ...);
}

bool isInfoQueue(REFIID iid) {
    return isOneOf<ID3D12InfoQueue, ID3D12InfoQueue1>(iid);
}

bool isRemovalData(REFIID iid) {
    return isOneOf<ID3D12DeviceRemovedExtendedData, ID3D12DeviceRemovedExtendedData1, ID3D12DeviceRemovedExtendedData2>(
        iid);
}

/// Its parameters tune checks of shaders, so none can be changed from zero.
class DebugDevice final : public TearOff<ID3D12DebugDevice2, ID3D12DebugDevice1, ID3D12DebugDevice> {
public:
    DebugDevice(ID3D12Device* device, std::shared_ptr<Layer> layer) : TearOff(device), layer_(std::move(layer)) {}

    HRESULT STDMETHODCALLTYPE ReportLiveDeviceObjects(D3D12_RLDO_FLAGS flags) noexcept override {
        constexpr const char* method = "ID3D12DebugDevice::ReportLiveDeviceObjects";
        return com::guard(method, [&] {
            const auto tell = [&](const std::string& text) { com::report({method, text.c_str(), {}, false}); };
            const auto children = layer_->livingChildren();
            if ((flags & D3D12_RLDO_DETAIL) != 0) {
                for (const auto& child : children) {
                    tell(child->describe() + " is alive");
                }
            } else if (!children.empty()) {
                tell(fmt::format("objects that are alive: {}", children.size()));
            }
        });
    }

    HRESULT STDMETHODCALLTYPE SetFeatureMask(D3D12_DEBUG_FEATURE) noexcept override { return S_OK; }
    D3D12_DEBUG_FEATURE STDMETHODCALLTYPE GetFeatureMask() noexcept override { return D3D12_DEBUG_FEATURE_NONE; }

    HRESULT STDMETHODCALLTYPE SetDebugParameter(D3D12_DEBUG_DEVICE_PARAMETER_TYPE, const void*,
                                                UINT) noexcept override {
        return S_OK;
    }

    HRESULT STDMETHODCALLTYPE GetDebugParameter(D3D12_DEBUG_DEVICE_PARAMETER_TYPE, void* data,
                                                UINT size) noexcept override {
        return com::guard("ID3D12DebugDevice1::GetDebugParameter",
                          [&] { std::memset(&com::dereference(static_cast<char*>(data), "pData"), 0, size); });
    }

private:
    std::shared_ptr<Layer> layer_;
};

/// The host device neither hangs nor has page faults, so there is no list in progress to tell of.
class RemovalData final : public TearOff<ID3D12DeviceRemovedExtendedData2, ID3D12DeviceRemovedExtendedData1,
                                         ID3D12DeviceRemovedExtendedData> {
public:
    using TearOff::TearOff;

    // clang-format off
#define EMPTY(Name, Output) HRESULT STDMETHODCALLTYPE Name(Output* output) noexcept override { return clear(output); }
    EMPTY(GetAutoBreadcrumbsOutput, D3D12_DRED_AUTO_BREADCRUMBS_OUTPUT)
    EMPTY(GetAutoBreadcrumbsOutput1, D3D12_DRED_AUTO_BREADCRUMBS_OUTPUT1)
    EMPTY(GetPageFaultAllocationOutput, D3D12_DRED_PAGE_FAULT_OUTPUT)
    EMPTY(GetPageFaultAllocationOutput1, D3D12_DRED_PAGE_FAULT_OUTPUT1)
    EMPTY(GetPageFaultAllocationOutput2, D3D12_DRED_PAGE_FAULT_OUTPUT2)
#undef EMPTY
    // clang-format on

    D3D12_DRED_DEVICE_STATE STDMETHODCALLTYPE GetDeviceState() noexcept override {
        return isRemoved() ? D3D12_DRED_DEVICE_STATE_FAULT : D3D12_DRED_DEVICE_STATE_UNKNOWN;
    }

private:
    bool isRemoved() const {
        return FAILED(device_->GetDeviceRemovedReason());
    }

    template <typename Output>
    HRESULT clear(Output* output) const {
        constexpr auto notCurrentlyAvailable = static_cast<HRESULT>(0x887A0022);
        if (output == nullptr) {
            return E_INVALIDARG;
        }
        *output = {};
        return isRemoved() ? S_OK : notCurrentlyAvailable;
    }
};

} // namespace

bool isDeviceInterface(REFIID iid) {
    return isInfoQueue(iid) || isRemovalData(iid) ||
           isOneOf<ID3D12DebugDevice, ID3D12DebugDevice1, ID3D12DebugDevice2>(iid);
}

HRESULT queryDevice(ID3D12Device* device, const std::shared_ptr<Layer>& layer,
                    const std::shared_ptr<MessageStore>& store, REFIID iid, void** result) noexcept {
    if (result == nullptr) {
        return E_POINTER;
    }
    *result = nullptr;
    if (!isRemovalData(iid) && !layer->isOn()) {
        return E_NOINTERFACE;
    }
    return com::create("ID3D12Device::QueryInterface", iid, result, [&]() -> ComPtr<IUnknown> {
        if (isRemovalData(iid)) {
            return com::make<RemovalData>(device).Get();
        }
        if (isInfoQueue(iid)) {
            return makeInfoQueue(device, store);
        }
        return static_cast<ID3D12DebugDevice2*>(com::make<DebugDevice>(device, layer).Get());
    });
}

} // namespace dmlref::d3d12::debug
