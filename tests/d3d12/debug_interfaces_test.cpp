// The interfaces that programs ask for when they start, and with which they collect messages.
#include "rig.h"

#include "d3d12/bridge/features.h"

#include <dmlref/messages.h>

using namespace dmlref;
using namespace dmlref::test;

namespace {

struct Debugged : Rig {
    Debugged() : Rig(hostDevice()) {}

    /// One message of each library.
    void makeTwoMistakes() {
        ComPtr<IDMLOperator> op;
        CHECK(dml->CreateOperator(nullptr, IID_PPV_ARGS(&op)) == E_INVALIDARG);
        REQUIRE(list->Close() == S_OK);
        execute();
        reset();
        wait();
    }

    /// Checks the header's length too.
    std::string textOf(UINT64 index, D3D12_MESSAGE_ID id) const {
        SIZE_T size = 0;
        REQUIRE(messages->GetMessage(index, nullptr, &size) == S_OK);
        std::vector<D3D12_MESSAGE> memory(size / sizeof(D3D12_MESSAGE) + 1);
        REQUIRE(messages->GetMessage(index, memory.data(), &size) == S_OK);
        CHECK(memory[0].ID == id);
        return {memory[0].pDescription, memory[0].DescriptionByteLength - 1};
    }

    ComPtr<ID3D12InfoQueue1> messages = com::query<ID3D12InfoQueue1>(device.Get());
};

template <typename T>
ComPtr<T> debugInterface() {
    ComPtr<T> result;
    REQUIRE(D3D12GetDebugInterface(IID_PPV_ARGS(&result)) == S_OK);
    return result;
}

} // namespace

TEST_CASE("a program that names an SDK gets a device from its factory") {
    constexpr GUID configurationClass{0x7cda6aca, 0xa03e, 0x49c8, {0x94, 0x58, 0x03, 0x34, 0xd2, 0x0e, 0x07, 0xce}};
    ComPtr<ID3D12SDKConfiguration1> configuration;
    ComPtr<ID3D12DeviceFactory> factory;
    ComPtr<ID3D12Device9> device;
    REQUIRE(D3D12GetInterface(configurationClass, IID_PPV_ARGS(&configuration)) == S_OK);
    REQUIRE(configuration->CreateDeviceFactory(611, "./D3D12/", IID_PPV_ARGS(&factory)) == S_OK);
    CHECK(factory->ApplyToGlobalState() == S_OK);
    REQUIRE(factory->CreateDevice(nullptr, D3D_FEATURE_LEVEL_1_0_CORE, IID_PPV_ARGS(&device)) == S_OK);

    Messages silence;
    CHECK(device->ShaderCacheControl(D3D12_SHADER_CACHE_KIND_FLAG_APPLICATION_MANAGED,
                                     D3D12_SHADER_CACHE_CONTROL_FLAG_CLEAR) == S_OK);
    CHECK(device->SetBackgroundProcessingMode(D3D12_BACKGROUND_PROCESSING_MODE_DISABLE_BACKGROUND_WORK,
                                              D3D12_MEASUREMENTS_ACTION_KEEP_ALL, nullptr, nullptr) == S_OK);
    D3D12_FEATURE_DATA_D3D12_OPTIONS12 options;
    CHECK(device->CheckFeatureSupport(D3D12_FEATURE_D3D12_OPTIONS12, &options, sizeof options) == E_INVALIDARG);
    CHECK(D3D12GetInterface(configurationClass, IID_PPV_ARGS(&device)) == E_NOINTERFACE);
}

TEST_CASE("EnableDebugLayer turns the layer on for later devices") {
    CHECK(!com::query<ID3D12InfoQueue>(hostDevice().Get()));
    debugInterface<ID3D12Debug3>()->SetEnableGPUBasedValidation(TRUE);
    debugInterface<ID3D12Debug1>()->EnableDebugLayer();
    const auto device = hostDevice();
    debugInterface<ID3D12Debug4>()->DisableDebugLayer();
    CHECK(!com::query<ID3D12DebugDevice>(hostDevice().Get()));
    const auto messages = com::query<ID3D12InfoQueue>(device.Get());
    REQUIRE(messages);
    CHECK(com::query<IUnknown>(messages.Get()).Get() == com::query<IUnknown>(device.Get()).Get());
}

TEST_CASE_FIXTURE(Debugged, "the info queue stores and filters the messages of both libraries") {
    makeTwoMistakes();
    expect({"CreateOperator", "[allocator-reset]"});
    REQUIRE(messages->GetNumStoredMessages() == 2);
    CHECK(textOf(0, D3D12_MESSAGE_ID_UNKNOWN).starts_with("dmlref: CreateOperator: "));
    CHECK(textOf(1, D3D12_MESSAGE_ID_COMMAND_ALLOCATOR_SYNC).ends_with("[allocator-reset]"));

    D3D12_MESSAGE_ID unknown = D3D12_MESSAGE_ID_UNKNOWN;
    D3D12_INFO_QUEUE_FILTER filter{.DenyList = {.NumIDs = 1, .pIDList = &unknown}};
    REQUIRE(messages->PushRetrievalFilter(&filter) == S_OK);
    CHECK(messages->GetNumStoredMessagesAllowedByRetrievalFilter() == 1);
    CHECK(textOf(0, D3D12_MESSAGE_ID_COMMAND_ALLOCATOR_SYNC).ends_with("[allocator-reset]"));
    D3D12_INFO_QUEUE_FILTER copy[2];
    SIZE_T size = sizeof copy;
    REQUIRE(messages->GetRetrievalFilter(copy, &size) == S_OK);
    CHECK((size == sizeof filter + 4 && copy->DenyList.NumIDs == 1 && copy->DenyList.pIDList[0] == unknown));
    messages->PopRetrievalFilter();

    REQUIRE(messages->AddStorageFilterEntries(&filter) == S_OK);
    REQUIRE(messages->SetMessageCountLimit(2) == S_OK);
    messages->SetMuteDebugOutput(TRUE);
    makeTwoMistakes();
    CHECK(messages->GetNumMessagesDeniedByStorageFilter() == 1);
    CHECK(messages->GetNumMessagesDiscardedByMessageCountLimit() == 1);
    CHECK(messages->GetNumStoredMessages() == 2);
}

TEST_CASE_FIXTURE(Debugged, "a callback and the message handler each hear both libraries") {
    std::string called;
    std::string handled;
    DWORD cookie = 0;
    const auto callback = [](D3D12_MESSAGE_CATEGORY, D3D12_MESSAGE_SEVERITY severity, D3D12_MESSAGE_ID, LPCSTR text,
                             void* all) {
        CHECK(severity == D3D12_MESSAGE_SEVERITY_ERROR);
        *static_cast<std::string*>(all) += text;
    };
    REQUIRE(messages->RegisterMessageCallback(callback, D3D12_MESSAGE_CALLBACK_FLAG_NONE, &called, &cookie) == S_OK);
    dmlrefSetMessageHandler(
        [](void* all, const char* where, const char* text) {
            *static_cast<std::string*>(all) += fmt::format("dmlref: {}: {}", where, text);
        },
        &handled);
    makeTwoMistakes();
    dmlrefSetMessageHandler(nullptr, nullptr);
    CHECK(messages->UnregisterMessageCallback(cookie) == S_OK);
    CHECK((called.starts_with("dmlref: CreateOperator") && called.ends_with("[allocator-reset]")));
    CHECK(handled == called);
}

TEST_CASE_FIXTURE(Debugged, "the debug device names the objects that are alive") {
    const Buffer leak = makeBuffer(4);
    leak->SetName(L"leak");
    const auto debugDevice = com::query<ID3D12DebugDevice>(device.Get());
    CHECK(debugDevice->ReportLiveDeviceObjects(D3D12_RLDO_DETAIL) == S_OK);
    expect({"resource \"leak\" is alive"});
}

TEST_CASE("DRED has data once the device is removed") {
    debugInterface<ID3D12DeviceRemovedExtendedDataSettings1>()->SetPageFaultEnablement(D3D12_DRED_ENABLEMENT_FORCED_ON);
    const auto device = com::query<ID3D12Device5>(hostDevice().Get());
    const auto data = com::query<ID3D12DeviceRemovedExtendedData1>(device.Get());
    D3D12_DRED_PAGE_FAULT_OUTPUT fault{1};
    CHECK(FAILED(data->GetPageFaultAllocationOutput(&fault)));
    device->RemoveDevice();
    CHECK(data->GetPageFaultAllocationOutput(&fault) == S_OK);
    CHECK(fault.PageFaultVA == 0);
}

TEST_CASE("the bridge hides features whose interfaces it does not wrap") {
    const auto answer = [] { return S_OK; };
    D3D12_FEATURE_DATA_D3D12_OPTIONS12 barriers{D3D12_TRI_STATE_TRUE, TRUE, TRUE};
    CHECK(d3d12::bridge::checkWrappedFeature(D3D12_FEATURE_D3D12_OPTIONS12, &barriers, sizeof barriers, answer) ==
          S_OK);
    CHECK((!barriers.EnhancedBarriersSupported && !barriers.RelaxedFormatCastingSupported));
    CHECK(barriers.MSPrimitivesPipelineStatisticIncludesCulledPrimitives == D3D12_TRI_STATE_TRUE);
    D3D12_FEATURE_DATA_D3D12_OPTIONS14 stencil{TRUE, TRUE, TRUE};
    d3d12::bridge::checkWrappedFeature(D3D12_FEATURE_D3D12_OPTIONS14, &stencil, sizeof stencil, answer);
    CHECK((!stencil.IndependentFrontAndBackStencilRefMaskSupported && stencil.WriteableMSAATexturesSupported));
}
