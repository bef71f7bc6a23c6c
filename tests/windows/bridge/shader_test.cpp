// What only a real device can show: the program's own shaders around DirectML work.
#include "rig.h"

#include "d3d12/system/adapter.h"

#include <d3dcompiler.h>

#include <bit>

using namespace dmlref;
using namespace dmlref::test;

namespace {

// Each kind of root argument takes part, so the result is right only if all of them survive a cut.
constexpr std::string_view source = R"(
    cbuffer Constants : register(b0) { float scale; float bias; };
    cbuffer Weights : register(b1) { float weight; };
    RWBuffer<float> values : register(u0);
    [numthreads(1, 1, 1)]
    void main(uint3 id : SV_DispatchThreadID) { values[id.x] = values[id.x] * scale * weight + bias; }
)";

const d3d12::Library& systemLibrary() {
    return d3d12::systemD3d12("the test", "warp");
}

ComPtr<ID3DBlob> compileShader() {
    const FARPROC address = GetProcAddress(LoadLibraryW(L"d3dcompiler_47.dll"), "D3DCompile");
    REQUIRE(address != nullptr);
    const auto compile = reinterpret_cast<decltype(&D3DCompile)>(reinterpret_cast<void*>(address));
    ComPtr<ID3DBlob> code;
    ComPtr<ID3DBlob> errors;
    const HRESULT result =
        compile(source.data(), source.size(), "shader", nullptr, nullptr, "main", "cs_5_0", 0, 0, &code, &errors);
    REQUIRE_MESSAGE(result == S_OK, std::string(errors ? static_cast<const char*>(errors->GetBufferPointer()) : ""));
    return code;
}

/// The shader's table is the heap's last descriptor, a view of `middle`.
struct Shader : Rig {
    Shader() : Rig(bridgeDevice()) {
        const D3D12_DESCRIPTOR_RANGE range{D3D12_DESCRIPTOR_RANGE_TYPE_UAV, 1};
        D3D12_ROOT_PARAMETER parameters[3] = {{D3D12_ROOT_PARAMETER_TYPE_32BIT_CONSTANTS},
                                              {D3D12_ROOT_PARAMETER_TYPE_CBV},
                                              {D3D12_ROOT_PARAMETER_TYPE_DESCRIPTOR_TABLE}};
        parameters[0].Constants = {0, 0, 2};
        parameters[1].Descriptor = {1, 0};
        parameters[2].DescriptorTable = {1, &range};
        const D3D12_ROOT_SIGNATURE_DESC desc{3, parameters};
        ComPtr<ID3DBlob> blob;
        const auto serialize =
            systemLibrary().function<decltype(D3D12SerializeRootSignature)>("D3D12SerializeRootSignature");
        REQUIRE(serialize(&desc, D3D_ROOT_SIGNATURE_VERSION_1_0, &blob, nullptr) == S_OK);
        REQUIRE(device->CreateRootSignature(0, blob->GetBufferPointer(), blob->GetBufferSize(),
                                            IID_PPV_ARGS(&signature)) == S_OK);
        const auto code = compileShader();
        const D3D12_COMPUTE_PIPELINE_STATE_DESC state{signature.Get(),
                                                      {code->GetBufferPointer(), code->GetBufferSize()}};
        REQUIRE(device->CreateComputePipelineState(&state, IID_PPV_ARGS(&pipeline)) == S_OK);

        const size_t offset = 4095 * device->GetDescriptorHandleIncrementSize(D3D12_DESCRIPTOR_HEAP_TYPE_CBV_SRV_UAV);
        D3D12_UNORDERED_ACCESS_VIEW_DESC view{DXGI_FORMAT_R32_FLOAT, D3D12_UAV_DIMENSION_BUFFER};
        view.Buffer.NumElements = 4;
        device->CreateUnorderedAccessView(middle.Get(), nullptr, &view, {com::cpuStartOf(heap.Get()).ptr + offset});
        table = {com::gpuStartOf(heap.Get()).ptr + offset};
    }

    /// All but the pipeline state: values = values * 5 * 2 + 0.5.
    void setRootArguments() const {
        list->SetDescriptorHeaps(1, heap.GetAddressOf());
        list->SetComputeRootSignature(signature.Get());
        const float constants[] = {5, 0.5};
        list->SetComputeRoot32BitConstants(0, 2, constants, 0);
        list->SetComputeRootConstantBufferView(1, weights->GetGPUVirtualAddress());
        list->SetComputeRootDescriptorTable(2, table);
    }

    void runShader() const {
        uavBarrier();
        list->Dispatch(4, 1, 1);
        uavBarrier();
    }

    Buffer first = bufferWith({1, 2, 3, 4});
    Buffer middle = makeBuffer(16);
    Buffer last = makeBuffer(16);
    Buffer weights = makeUpload(Floats(64, 2));
    ComPtr<ID3D12RootSignature> signature;
    ComPtr<ID3D12PipelineState> pipeline;
    D3D12_GPU_DESCRIPTOR_HANDLE table{};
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
