// What only a real device can show: the program's own shaders around DirectML work.
#include "rig.h"
#include "shader.h"

#include "d3d12/system/adapter.h"

#include <bit>

using namespace dmlref;
using namespace dmlref::test;

namespace {

/// The shader takes root constants and two root views, so its result is right only if all survive a cut.
struct Shader : Rig {
    Shader() : Rig(bridgeDevice()) {
        D3D12_ROOT_PARAMETER parameters[] = {{D3D12_ROOT_PARAMETER_TYPE_32BIT_CONSTANTS},
                                             {D3D12_ROOT_PARAMETER_TYPE_CBV},
                                             {D3D12_ROOT_PARAMETER_TYPE_UAV}};
        parameters[0].Constants = {0, 0, 4};
        parameters[1].Descriptor = {1, 0};
        parameters[2].Descriptor = {0, 0};
        const D3D12_ROOT_SIGNATURE_DESC desc{3, parameters};
        ComPtr<ID3DBlob> blob;
        const auto serialize = d3d12::systemD3d12("the test", "warp")
                                   .function<decltype(D3D12SerializeRootSignature)>("D3D12SerializeRootSignature");
        REQUIRE(serialize(&desc, D3D_ROOT_SIGNATURE_VERSION_1_0, &blob, nullptr) == S_OK);
        REQUIRE(device->CreateRootSignature(0, blob->GetBufferPointer(), blob->GetBufferSize(),
                                            IID_PPV_ARGS(&signature)) == S_OK);
        const Words code = scaleAndBiasShader();
        const D3D12_COMPUTE_PIPELINE_STATE_DESC state{signature.Get(), {code.data(), code.size() * sizeof code[0]}};
        REQUIRE(device->CreateComputePipelineState(&state, IID_PPV_ARGS(&pipeline)) == S_OK);
    }

    /// middle = middle * 2 * 5 + 0.5
    void setRootArguments() const {
        list->SetComputeRootSignature(signature.Get());
        const float constants[4] = {5, 0.5};
        list->SetComputeRoot32BitConstants(0, 4, constants, 0);
        list->SetComputeRootConstantBufferView(1, weights->GetGPUVirtualAddress());
        list->SetComputeRootUnorderedAccessView(2, middle->GetGPUVirtualAddress());
    }

    void runShader() const {
        uavBarrier();
        list->Dispatch(1, 1, 1);
        uavBarrier();
    }

    Buffer first = bufferWith({1, 2, 3, 4});
    Buffer middle = makeBuffer(16);
    Buffer last = makeBuffer(16);
    Buffer weights = makeUpload(Floats(64, 2));
    ComPtr<ID3D12RootSignature> signature;
    ComPtr<ID3D12PipelineState> pipeline;
};

} // namespace

TEST_CASE_FIXTURE(Shader, "a shader between two dispatches sees the first's output and feeds the second") {
    // All state is set before the first cut.
    list->SetPipelineState(pipeline.Get());
    setRootArguments();
    dispatch(first, middle);
    runShader();
    dispatch(middle, last);
    finish();
    CHECK(read(middle) == Floats{30.5, 50.5, 70.5, 90.5});
    CHECK(read(last) == Floats{62, 102, 142, 182});
}

TEST_CASE_FIXTURE(Shader, "state lasts over several cuts, may change between them, and the list runs twice") {
    REQUIRE(list->Close() == S_OK);
    REQUIRE(list->Reset(allocator.Get(), pipeline.Get()) == S_OK);
    setRootArguments();
    dispatch(first, middle);
    runShader();
    dispatch(middle, middle);
    // Setting the same signature again keeps its arguments.
    list->SetComputeRootSignature(signature.Get());
    list->SetComputeRoot32BitConstant(0, std::bit_cast<UINT>(-20.0F), 1);
    runShader();
    dispatch(middle, first);
    REQUIRE(list->Close() == S_OK);
    // One run takes x to 2 * (10 * (2 * (10 * (2 * x + 1) + 0.5) + 1) - 20) + 1 = 800 * x + 401.
    execute();
    execute();
    wait();
    CHECK(read(first) == Floats{961201, 1601201, 2241201, 2881201});
}

TEST_CASE_FIXTURE(Shader, "a dispatch under predication is refused") {
    list->SetPredication(weights.Get(), 0, D3D12_PREDICATION_OP_EQUAL_ZERO);
    dispatch(first, middle);
    expect({"predication", "cannot span a cut"});
    CHECK(dml->GetDeviceRemovedReason() == E_INVALIDARG);
}

TEST_CASE("a real device that was not wrapped is refused, with advice") {
    const auto real = d3d12::openSystemDevice("the test", "warp", D3D_FEATURE_LEVEL_11_0).device;
    Rig rig(bridgeDevice());
    ComPtr<IDMLDevice> dml;
    CHECK(DMLCreateDevice(real.Get(), DML_CREATE_DEVICE_FLAG_NONE, IID_PPV_ARGS(&dml)) == DXGI_ERROR_UNSUPPORTED);
    rig.expect({"dmlrefCreateBridgeDevice", "DMLREF_ADAPTER"});

    const Queue foreign(real);
    const Buffer buffer = rig.makeBuffer(16);
    const auto table = rig.makeTable(rig.step.Get());
    Rig::bind(table.Get(), buffer, buffer);
    rig.recorder->RecordDispatch(foreign.list.Get(), rig.step.Get(), table.Get());
    rig.expect({"commandList is an object of another device"});
    CHECK(rig.dml->GetDeviceRemovedReason() == E_INVALIDARG);
}

TEST_CASE("DMLREF_ADAPTER gives an unmodified program a real device") {
    const auto real = d3d12::openSystemDevice("the test", "warp", D3D_FEATURE_LEVEL_11_0);
    Messages messages;
    ComPtr<ID3D12Device> device;
    _putenv_s("DMLREF_ADAPTER", "no such adapter");
    CHECK(D3D12CreateDevice(nullptr, D3D_FEATURE_LEVEL_11_0, IID_PPV_ARGS(&device)) == E_INVALIDARG);
    messages.expect({"DMLREF_ADAPTER is \"no such adapter\"", real.adapterName.c_str()});

    _putenv_s("DMLREF_ADAPTER", real.adapterName.c_str());
    CHECK(D3D12CreateDevice(nullptr, D3D_FEATURE_LEVEL_11_0, IID_PPV_ARGS(&device)) == S_OK);
    const D3D12_ROOT_SIGNATURE_DESC desc{};
    ComPtr<ID3DBlob> blob;
    CHECK(D3D12SerializeRootSignature(&desc, D3D_ROOT_SIGNATURE_VERSION_1_0, &blob, nullptr) == S_OK);
    _putenv_s("DMLREF_ADAPTER", "");
    REQUIRE((device && blob));
    ComPtr<ID3D12RootSignature> signature;
    CHECK(device->CreateRootSignature(0, blob->GetBufferPointer(), blob->GetBufferSize(), IID_PPV_ARGS(&signature)) ==
          S_OK);
}
