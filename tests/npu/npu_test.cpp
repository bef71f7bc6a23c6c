// What --backend directml does with an adapter that has no graphics, on mocks of such an adapter and its device.
#include "backends/devices.h"
#include "backends/directml_backend.h"
#include "com/object.h"
#include "d3d12/shared/methods.h"
#include "d3d12/system/adapter.h"

#include <doctest/doctest.h>

#include <cstring>

namespace dmlref::d3d12 {
namespace {

constexpr auto genericLevel = static_cast<D3D_FEATURE_LEVEL>(0x100);

/// A machine's only adapter, which is its own list and factory. It has D3D12_CORE_COMPUTE or only D3D12_GENERIC_ML.
class Npu final : public com::Unknown<IDXCoreAdapterFactory, IDXCoreAdapterList, IDXCoreAdapter> {
public:
    explicit Npu(D3D_FEATURE_LEVEL level) : level(level) {}

    HRESULT CreateAdapterList(uint32_t, const GUID* attribute, REFIID iid, void** result) override {
        isListed_ = IsAttributeSupported(*attribute);
        return QueryInterface(iid, result);
    }
    uint32_t GetAdapterCount() override { return isListed_ ? 1 : 0; }
    HRESULT GetAdapter(uint32_t, REFIID iid, void** result) override { return QueryInterface(iid, result); }
    bool IsAttributeSupported(REFGUID attribute) override {
        return attribute.Data1 == (level == genericLevel ? 0xb71b0d41 : 0x248e2800);
    }
    HRESULT GetPropertySize(DXCoreAdapterProperty, size_t* size) override {
        *size = sizeof name_;
        return S_OK;
    }
    HRESULT GetProperty(DXCoreAdapterProperty property, size_t size, void* buffer) override {
        std::memcpy(buffer, name_, size);
        return property == DXCoreAdapterProperty::DriverDescription ? S_OK : E_INVALIDARG;
    }

    // clang-format off
#define UNUSED(Result, Name, ...) Result Name(__VA_ARGS__) override { FAIL_CHECK(#Name " was called"); return {}; }
    UNUSED(bool, IsValid) UNUSED(bool, IsStale) UNUSED(HRESULT, GetFactory, REFIID, void**)
    UNUSED(bool, IsPropertySupported, DXCoreAdapterProperty) UNUSED(bool, IsQueryStateSupported, DXCoreAdapterState)
    UNUSED(HRESULT, QueryState, DXCoreAdapterState, size_t, const void*, size_t, void*)
    UNUSED(bool, IsSetStateSupported, DXCoreAdapterState)
    UNUSED(HRESULT, SetState, DXCoreAdapterState, size_t, const void*, size_t, const void*)
    UNUSED(HRESULT, Sort, uint32_t, const DXCoreAdapterPreference*)
    UNUSED(bool, IsAdapterPreferenceSupported, DXCoreAdapterPreference)
    UNUSED(HRESULT, GetAdapterByLuid, const LUID&, REFIID, void**)
    UNUSED(bool, IsNotificationTypeSupported, DXCoreNotificationType)
    UNUSED(HRESULT, RegisterEventNotification, IUnknown*, DXCoreNotificationType, PFN_DXCORE_NOTIFICATION_CALLBACK,
           void*, uint32_t*)
    UNUSED(HRESULT, UnregisterEventNotification, uint32_t)
    const D3D_FEATURE_LEVEL level;
    // clang-format on

private:
    static constexpr char name_[] = "Neural Engine 3";
    bool isListed_ = false;
};

/// The host device without its graphics.
class ComputeOnlyDevice final : public com::Object<ID3D12Device, ID3D12Object> {
public:
    using Api = ID3D12Device;

    ComputeOnlyDevice() : Object("compute-only device") {
        com::check(D3D12CreateDevice(nullptr, D3D_FEATURE_LEVEL_1_0_CORE, IID_PPV_ARGS(&host)), "D3D12CreateDevice");
    }

    HRESULT CheckFeatureSupport(D3D12_FEATURE, void*, UINT) override { return DXGI_ERROR_UNSUPPORTED; }
    HRESULT CreateCommandQueue(const D3D12_COMMAND_QUEUE_DESC* desc, REFIID iid, void** result) override {
        return desc->Type == D3D12_COMMAND_LIST_TYPE_DIRECT ? E_INVALIDARG
                                                            : host->CreateCommandQueue(desc, iid, result);
    }

    // clang-format off
#define PASS_ON(Name, count) DMLREF_METHOD(Name, count) { return host->Name(DMLREF_ARGUMENTS(count)); }
    PASS_ON(GetNodeCount, 0) PASS_ON(CreateCommandAllocator, 3) PASS_ON(CreateGraphicsPipelineState, 3)
    PASS_ON(CreateComputePipelineState, 3) PASS_ON(CreateCommandList, 6) PASS_ON(CreateDescriptorHeap, 3)
    PASS_ON(GetDescriptorHandleIncrementSize, 1) PASS_ON(CreateRootSignature, 5) PASS_ON(CreateConstantBufferView, 2)
    PASS_ON(CreateShaderResourceView, 3) PASS_ON(CreateUnorderedAccessView, 4) PASS_ON(CreateRenderTargetView, 3)
    PASS_ON(CreateDepthStencilView, 3) PASS_ON(CreateSampler, 2) PASS_ON(CopyDescriptors, 7)
    PASS_ON(CopyDescriptorsSimple, 4) PASS_ON(GetResourceAllocationInfo, 3) PASS_ON(GetCustomHeapProperties, 2)
    PASS_ON(CreateCommittedResource, 7) PASS_ON(CreateHeap, 3) PASS_ON(CreatePlacedResource, 7)
    PASS_ON(CreateReservedResource, 5) PASS_ON(CreateSharedHandle, 5) PASS_ON(OpenSharedHandle, 3)
    PASS_ON(OpenSharedHandleByName, 3) PASS_ON(MakeResident, 2) PASS_ON(Evict, 2) PASS_ON(CreateFence, 4)
    PASS_ON(GetDeviceRemovedReason, 0) PASS_ON(GetCopyableFootprints, 8) PASS_ON(CreateQueryHeap, 3)
    PASS_ON(SetStablePowerState, 1) PASS_ON(CreateCommandSignature, 4) PASS_ON(GetResourceTiling, 7)
    PASS_ON(GetAdapterLuid, 0)
    ComPtr<ID3D12Device> host;
    // clang-format on
};

HRESULT createOnNpu(IUnknown* adapter, D3D_FEATURE_LEVEL minimumLevel, REFIID iid, void** result) {
    const bool isReached = minimumLevel <= static_cast<Npu*>(com::query<IDXCoreAdapter>(adapter).Get())->level;
    return isReached ? com::make<ComputeOnlyDevice>()->QueryInterface(iid, result) : DXGI_ERROR_UNSUPPORTED;
}

format::Case negation() {
    const TensorDesc tensor = TensorDesc::of(DataType::Float32, {1});
    format::Case testCase{.name = "negation", .desc = OperatorDesc(OperatorType::ElementWiseNegate)};
    (*testCase.desc)["InputTensor"].tensors = (*testCase.desc)["OutputTensor"].tensors = {tensor};
    testCase.inputs["InputTensor"] = format::Buffer::of(tensor);
    testCase.inputs["InputTensor"].set(0, Scalar::of(tensor.type, 2.5));
    return testCase;
}

TEST_CASE("an adapter with graphics is left to DXGI") {
    ComPtr<IDXCoreAdapterFactory> factory;
    REQUIRE(DXCoreCreateAdapterFactory(IID_PPV_ARGS(&factory)) == S_OK);
    CHECK(adaptersWithoutGraphics(factory.Get()).empty());
}

TEST_CASE("an NPU is found through DXCore, opened at its level, and runs a case on a compute queue") {
    for (const D3D_FEATURE_LEVEL level : {D3D_FEATURE_LEVEL_1_0_CORE, genericLevel}) {
        const std::vector<Adapter> adapters = adaptersWithoutGraphics(com::make<Npu>(level).Get());
        REQUIRE(adapters.size() == 1);
        CHECK_THROWS_WITH(openDevice(createOnNpu, adapters[0], D3D_FEATURE_LEVEL_11_0),
                          doctest::Contains("\"Neural Engine 3\""));

        const auto open = [&] {
            conformance::Devices devices{.d3d12 = openDevice(createOnNpu, adapters[0], std::nullopt).device};
            ID3D12Device* host = static_cast<ComputeOnlyDevice*>(devices.d3d12.Get())->host.Get();
            com::check(DMLCreateDevice(host, DML_CREATE_DEVICE_FLAG_DEBUG, IID_PPV_ARGS(&devices.dml)), "the device");
            return devices;
        };
        const format::Result result = conformance::DirectMlBackend::make(open, false, 1024, "")->run(negation());
        REQUIRE(result.message == "");
        CHECK(result.outputs.at("OutputTensor").at(0).as<double>() == -2.5);
    }
}

} // namespace
} // namespace dmlref::d3d12
