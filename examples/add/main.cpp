// Adds two tensors, the way any DirectML program does. Nothing here is particular to dmlref.
#ifdef _WIN32
#include <wrl/client.h>
#else
#include <wsl/winadapter.h>
#include <wsl/wrladapter.h>
#endif

#include <DirectML.h>
#include <dxguids/dxguids.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>

using Microsoft::WRL::ComPtr;

namespace {

void check(HRESULT result) {
    if (FAILED(result)) {
        std::fprintf(stderr, "failed with 0x%08X\n", static_cast<unsigned>(result));
        std::exit(1);
    }
}

ComPtr<ID3D12Resource> createBuffer(ID3D12Device* device, UINT64 bytes, D3D12_HEAP_TYPE type,
                                    D3D12_RESOURCE_STATES state) {
    const D3D12_HEAP_PROPERTIES heap{type};
    D3D12_RESOURCE_DESC desc{D3D12_RESOURCE_DIMENSION_BUFFER, 0, bytes, 1, 1, 1, DXGI_FORMAT_UNKNOWN, {1, 0}};
    desc.Layout = D3D12_TEXTURE_LAYOUT_ROW_MAJOR;
    desc.Flags =
        type == D3D12_HEAP_TYPE_DEFAULT ? D3D12_RESOURCE_FLAG_ALLOW_UNORDERED_ACCESS : D3D12_RESOURCE_FLAG_NONE;
    ComPtr<ID3D12Resource> buffer;
    check(device->CreateCommittedResource(&heap, D3D12_HEAP_FLAG_NONE, &desc, state, nullptr, IID_PPV_ARGS(&buffer)));
    return buffer;
}

void transition(ID3D12GraphicsCommandList* list, ID3D12Resource* buffer, D3D12_RESOURCE_STATES before,
                D3D12_RESOURCE_STATES after) {
    D3D12_RESOURCE_BARRIER barrier{D3D12_RESOURCE_BARRIER_TYPE_TRANSITION};
    barrier.Transition = {buffer, D3D12_RESOURCE_BARRIER_ALL_SUBRESOURCES, before, after};
    list->ResourceBarrier(1, &barrier);
}

} // namespace

int main() {
    ComPtr<ID3D12Device> d3d12;
    ComPtr<IDMLDevice> dml;
    ComPtr<ID3D12CommandQueue> queue;
    ComPtr<ID3D12CommandAllocator> allocator;
    ComPtr<ID3D12GraphicsCommandList> list;
    ComPtr<ID3D12Fence> fence;
    ComPtr<IDMLCommandRecorder> recorder;
    const D3D12_COMMAND_QUEUE_DESC queueDesc{D3D12_COMMAND_LIST_TYPE_DIRECT};
    check(D3D12CreateDevice(nullptr, D3D_FEATURE_LEVEL_11_0, IID_PPV_ARGS(&d3d12)));
    check(DMLCreateDevice(d3d12.Get(), DML_CREATE_DEVICE_FLAG_DEBUG, IID_PPV_ARGS(&dml)));
    check(d3d12->CreateCommandQueue(&queueDesc, IID_PPV_ARGS(&queue)));
    check(d3d12->CreateCommandAllocator(queueDesc.Type, IID_PPV_ARGS(&allocator)));
    check(d3d12->CreateCommandList(0, queueDesc.Type, allocator.Get(), nullptr, IID_PPV_ARGS(&list)));
    check(d3d12->CreateFence(0, D3D12_FENCE_FLAG_NONE, IID_PPV_ARGS(&fence)));
    check(dml->CreateCommandRecorder(IID_PPV_ARGS(&recorder)));

    // Describe and compile the operator.
    const UINT sizes[] = {1, 1, 2, 2};
    const UINT64 bytes = 4 * sizeof(float);
    const DML_BUFFER_TENSOR_DESC layout{
        DML_TENSOR_DATA_TYPE_FLOAT32, DML_TENSOR_FLAG_NONE, 4, sizes, nullptr, bytes, 0};
    const DML_TENSOR_DESC tensor{DML_TENSOR_TYPE_BUFFER, &layout};
    const DML_ELEMENT_WISE_ADD_OPERATOR_DESC add{&tensor, &tensor, &tensor};
    const DML_OPERATOR_DESC desc{DML_OPERATOR_ELEMENT_WISE_ADD, &add};
    ComPtr<IDMLOperator> op;
    ComPtr<IDMLCompiledOperator> compiled;
    ComPtr<IDMLOperatorInitializer> initializer;
    check(dml->CreateOperator(&desc, IID_PPV_ARGS(&op)));
    check(dml->CompileOperator(op.Get(), DML_EXECUTION_FLAG_NONE, IID_PPV_ARGS(&compiled)));
    check(dml->CreateOperatorInitializer(1, compiled.GetAddressOf(), IID_PPV_ARGS(&initializer)));

    // One buffer holds A, B and the sum, one after the other.
    const auto upload = createBuffer(d3d12.Get(), 2 * bytes, D3D12_HEAP_TYPE_UPLOAD, D3D12_RESOURCE_STATE_GENERIC_READ);
    const auto tensors = createBuffer(d3d12.Get(), 3 * bytes, D3D12_HEAP_TYPE_DEFAULT, D3D12_RESOURCE_STATE_COMMON);
    const auto readback = createBuffer(d3d12.Get(), bytes, D3D12_HEAP_TYPE_READBACK, D3D12_RESOURCE_STATE_COPY_DEST);
    const float inputs[] = {1, 2, 3, 4, 10, 20, 30, 40};
    void* mapped = nullptr;
    check(upload->Map(0, nullptr, &mapped));
    std::copy_n(inputs, 8, static_cast<float*>(mapped));
    upload->Unmap(0, nullptr);
    list->CopyBufferRegion(tensors.Get(), 0, upload.Get(), 0, 2 * bytes);
    transition(list.Get(), tensors.Get(), D3D12_RESOURCE_STATE_COPY_DEST, D3D12_RESOURCE_STATE_UNORDERED_ACCESS);

    // Each dispatch gets descriptors of its own, and the scratch memory that it asks for.
    ComPtr<ID3D12DescriptorHeap> heaps[2];
    ComPtr<ID3D12Resource> scratch[2];
    const auto createTable = [&](int index, IDMLDispatchable* dispatchable) {
        const DML_BINDING_PROPERTIES needs = dispatchable->GetBindingProperties();
        const D3D12_DESCRIPTOR_HEAP_DESC heapDesc{D3D12_DESCRIPTOR_HEAP_TYPE_CBV_SRV_UAV,
                                                  std::max(needs.RequiredDescriptorCount, 1U),
                                                  D3D12_DESCRIPTOR_HEAP_FLAG_SHADER_VISIBLE};
        check(d3d12->CreateDescriptorHeap(&heapDesc, IID_PPV_ARGS(&heaps[index])));
        const DML_BINDING_TABLE_DESC tableDesc{dispatchable, heaps[index]->GetCPUDescriptorHandleForHeapStart(),
                                               heaps[index]->GetGPUDescriptorHandleForHeapStart(),
                                               heapDesc.NumDescriptors};
        ComPtr<IDMLBindingTable> table;
        check(dml->CreateBindingTable(&tableDesc, IID_PPV_ARGS(&table)));
        if (needs.TemporaryResourceSize != 0) {
            scratch[index] = createBuffer(d3d12.Get(), needs.TemporaryResourceSize, D3D12_HEAP_TYPE_DEFAULT,
                                          D3D12_RESOURCE_STATE_COMMON);
            const DML_BUFFER_BINDING range{scratch[index].Get(), 0, needs.TemporaryResourceSize};
            const DML_BINDING_DESC binding{DML_BINDING_TYPE_BUFFER, &range};
            table->BindTemporaryResource(&binding);
        }
        return table;
    };

    // Initialize once, then execute.
    const ComPtr<IDMLBindingTable> initializerTable = createTable(0, initializer.Get());
    const ComPtr<IDMLBindingTable> table = createTable(1, compiled.Get());
    ComPtr<ID3D12Resource> persistent;
    if (const UINT64 size = compiled->GetBindingProperties().PersistentResourceSize; size != 0) {
        persistent = createBuffer(d3d12.Get(), size, D3D12_HEAP_TYPE_DEFAULT, D3D12_RESOURCE_STATE_COMMON);
        const DML_BUFFER_BINDING range{persistent.Get(), 0, size};
        const DML_BINDING_DESC binding{DML_BINDING_TYPE_BUFFER, &range};
        initializerTable->BindOutputs(1, &binding);
        table->BindPersistentResource(&binding);
    }
    list->SetDescriptorHeaps(1, heaps[0].GetAddressOf());
    recorder->RecordDispatch(list.Get(), initializer.Get(), initializerTable.Get());
    const D3D12_RESOURCE_BARRIER allWrites{D3D12_RESOURCE_BARRIER_TYPE_UAV};
    list->ResourceBarrier(1, &allWrites);

    const DML_BUFFER_BINDING ranges[] = {
        {tensors.Get(), 0, bytes}, {tensors.Get(), bytes, bytes}, {tensors.Get(), 2 * bytes, bytes}};
    const DML_BINDING_DESC bindings[] = {{DML_BINDING_TYPE_BUFFER, &ranges[0]},
                                         {DML_BINDING_TYPE_BUFFER, &ranges[1]},
                                         {DML_BINDING_TYPE_BUFFER, &ranges[2]}};
    table->BindInputs(2, &bindings[0]);
    table->BindOutputs(1, &bindings[2]);
    list->SetDescriptorHeaps(1, heaps[1].GetAddressOf());
    recorder->RecordDispatch(list.Get(), compiled.Get(), table.Get());
    transition(list.Get(), tensors.Get(), D3D12_RESOURCE_STATE_UNORDERED_ACCESS, D3D12_RESOURCE_STATE_COPY_SOURCE);
    list->CopyBufferRegion(readback.Get(), 0, tensors.Get(), 2 * bytes, bytes);

    check(list->Close());
    ID3D12CommandList* const lists[] = {list.Get()};
    queue->ExecuteCommandLists(1, lists);
    check(queue->Signal(fence.Get(), 1));
    check(fence->SetEventOnCompletion(1, nullptr)); // without an event, it waits
    check(dml->GetDeviceRemovedReason());

    check(readback->Map(0, nullptr, &mapped));
    const auto* sum = static_cast<const float*>(mapped);
    std::printf("%g %g %g %g\n", sum[0], sum[1], sum[2], sum[3]);
    readback->Unmap(0, nullptr);
}
