#include "program.h"

#include "d3d12/system/adapter.h"

#include <dmlref/bridge.h>

#include <cstring>
#include <utility>

namespace dmlref::test {

using com::check;

ComPtr<ID3D12Device> hostDevice() {
    ComPtr<ID3D12Device> device;
    check(D3D12CreateDevice(nullptr, D3D_FEATURE_LEVEL_11_0, IID_PPV_ARGS(&device)), "D3D12CreateDevice");
    return device;
}

ComPtr<ID3D12Device> bridgeDevice() {
#ifdef _WIN32
    static const auto real = d3d12::openSystemDevice("the test", "warp", D3D_FEATURE_LEVEL_11_0).device.Detach();
#else
    const auto host = hostDevice();
    ID3D12Device* real = host.Get();
#endif
    ComPtr<ID3D12Device> device;
    check(dmlrefCreateBridgeDevice(real, IID_PPV_ARGS(&device)), "dmlrefCreateBridgeDevice");
    return device;
}

Queue::Queue(ComPtr<ID3D12Device> parent, D3D12_COMMAND_LIST_TYPE listType)
    : device(std::move(parent)), fence(makeFence()), type(listType) {
    const D3D12_COMMAND_QUEUE_DESC desc{type};
    check(device->CreateCommandQueue(&desc, IID_PPV_ARGS(&queue)), "CreateCommandQueue");
    check(device->CreateCommandAllocator(type, IID_PPV_ARGS(&allocator)), "CreateCommandAllocator");
    check(device->CreateCommandList(0, type, allocator.Get(), nullptr, IID_PPV_ARGS(&list)), "CreateCommandList");
}

ComPtr<ID3D12Fence> Queue::makeFence() const {
    ComPtr<ID3D12Fence> made;
    check(device->CreateFence(0, D3D12_FENCE_FLAG_NONE, IID_PPV_ARGS(&made)), "CreateFence");
    return made;
}

ComPtr<ID3D12DescriptorHeap> Queue::makeHeap(UINT count, bool isVisible) const {
    const D3D12_DESCRIPTOR_HEAP_DESC desc{D3D12_DESCRIPTOR_HEAP_TYPE_CBV_SRV_UAV, count,
                                          isVisible ? D3D12_DESCRIPTOR_HEAP_FLAG_SHADER_VISIBLE
                                                    : D3D12_DESCRIPTOR_HEAP_FLAG_NONE};
    ComPtr<ID3D12DescriptorHeap> heap;
    check(device->CreateDescriptorHeap(&desc, IID_PPV_ARGS(&heap)), "CreateDescriptorHeap");
    return heap;
}

Buffer Queue::makeUpload(const Floats& values) const {
    Buffer upload = com::createBuffer(device.Get(), D3D12_HEAP_TYPE_UPLOAD, values.size() * sizeof(float));
    std::memcpy(com::Mapping(upload.Get()).data(), values.data(), values.size() * sizeof(float));
    return upload;
}

Buffer Queue::bufferWith(const Floats& values) const {
    const Buffer upload = makeUpload(values);
    Buffer buffer = makeBuffer(values.size() * sizeof(float));
    Queue other(device);
    other.list->CopyResource(buffer.Get(), upload.Get());
    other.finish();
    return buffer;
}

Floats Queue::read(const Buffer& buffer) const {
    const uint64_t size = com::descOf(buffer.Get()).Width;
    const Buffer readback = com::createBuffer(device.Get(), D3D12_HEAP_TYPE_READBACK, size);
    Queue other(device);
    other.list->CopyResource(readback.Get(), buffer.Get());
    other.finish();
    Floats values(size / sizeof(float));
    std::memcpy(values.data(), com::Mapping(readback.Get()).data(), size);
    return values;
}

void Queue::uavBarrier(const Buffer& buffer) const {
    D3D12_RESOURCE_BARRIER barrier{D3D12_RESOURCE_BARRIER_TYPE_UAV};
    barrier.UAV.pResource = buffer.Get();
    list->ResourceBarrier(1, &barrier);
}

void Queue::transition(const Buffer& buffer, D3D12_RESOURCE_STATES before, D3D12_RESOURCE_STATES after) const {
    D3D12_RESOURCE_BARRIER barrier{D3D12_RESOURCE_BARRIER_TYPE_TRANSITION};
    barrier.Transition = {buffer.Get(), D3D12_RESOURCE_BARRIER_ALL_SUBRESOURCES, before, after};
    list->ResourceBarrier(1, &barrier);
}

void Queue::execute() const {
    ID3D12CommandList* lists[] = {list.Get()};
    queue->ExecuteCommandLists(1, lists);
}

void Queue::wait() {
    check(queue->Signal(fence.Get(), ++fenceValue), "Signal");
    check(fence->SetEventOnCompletion(fenceValue, nullptr), "SetEventOnCompletion");
}

void Queue::reset() const {
    check(allocator->Reset(), "the allocator's Reset");
    check(list->Reset(allocator.Get(), nullptr), "the list's Reset");
}

void Queue::finish() {
    check(list->Close(), "Close");
    execute();
    wait();
    reset();
}

Program::Program(ComPtr<ID3D12Device> parent, DML_CREATE_DEVICE_FLAGS flags)
    : Queue(std::move(parent)), heap(makeHeap(4096)) {
    check(DMLCreateDevice(device.Get(), flags, IID_PPV_ARGS(&dml)), "DMLCreateDevice");
    check(dml->CreateCommandRecorder(IID_PPV_ARGS(&recorder)), "CreateCommandRecorder");
    step = compile(DML_EXECUTION_FLAG_NONE);
}

ComPtr<IDMLCompiledOperator> Program::compile(DML_EXECUTION_FLAGS flags, UINT outputStride) {
    const UINT size = 4;
    const DML_BUFFER_TENSOR_DESC packed{DML_TENSOR_DATA_TYPE_FLOAT32, DML_TENSOR_FLAG_NONE, 1, &size, nullptr, 16};
    DML_BUFFER_TENSOR_DESC strided = packed;
    strided.Strides = &outputStride;
    strided.TotalTensorSizeInBytes *= outputStride;
    const DML_TENSOR_DESC input{DML_TENSOR_TYPE_BUFFER, &packed};
    const DML_TENSOR_DESC output{DML_TENSOR_TYPE_BUFFER, &strided};
    const DML_SCALE_BIAS scaleBias{2, 1};
    const DML_ELEMENT_WISE_IDENTITY_OPERATOR_DESC identity{&input, &output, &scaleBias};
    const DML_OPERATOR_DESC desc{DML_OPERATOR_ELEMENT_WISE_IDENTITY, &identity};

    ComPtr<IDMLOperator> created;
    ComPtr<IDMLCompiledOperator> compiled;
    ComPtr<IDMLOperatorInitializer> initializer;
    check(dml->CreateOperator(&desc, IID_PPV_ARGS(&created)), "CreateOperator");
    check(dml->CompileOperator(created.Get(), flags, IID_PPV_ARGS(&compiled)), "CompileOperator");
    compiled->SetName(L"step");
    check(dml->CreateOperatorInitializer(1, compiled.GetAddressOf(), IID_PPV_ARGS(&initializer)),
          "CreateOperatorInitializer");
    const auto table = makeTable(initializer.Get());
    persistents[compiled.Get()] = bindNew(compiled->GetBindingProperties().PersistentResourceSize,
                                          [&](const DML_BINDING_DESC& binding) { table->BindOutputs(1, &binding); });
    record(initializer.Get(), table.Get());
    finish();
    return compiled;
}

ComPtr<IDMLBindingTable> Program::makeTable(IDMLDispatchable* dispatchable, ID3D12DescriptorHeap* staging) {
    const UINT count = dispatchable->GetBindingProperties().RequiredDescriptorCount;
    const size_t offset = size_t{std::exchange(nextDescriptor, nextDescriptor + count)} *
                          device->GetDescriptorHandleIncrementSize(D3D12_DESCRIPTOR_HEAP_TYPE_CBV_SRV_UAV);
    const DML_BINDING_TABLE_DESC desc{dispatchable,
                                      {com::cpuStartOf(staging != nullptr ? staging : heap.Get()).ptr + offset},
                                      {com::gpuStartOf(heap.Get()).ptr + offset},
                                      count};
    ComPtr<IDMLBindingTable> table;
    check(dml->CreateBindingTable(&desc, IID_PPV_ARGS(&table)), "CreateBindingTable");
    bindNew(dispatchable->GetBindingProperties().TemporaryResourceSize,
            [&](const DML_BINDING_DESC& binding) { table->BindTemporaryResource(&binding); });
    if (ID3D12Resource* persistent = persistents[dispatchable]) {
        bindWhole(persistent, [&](const DML_BINDING_DESC& binding) { table->BindPersistentResource(&binding); });
    }
    return table;
}

void Program::bindWhole(ID3D12Resource* buffer, Binder bind) {
    const DML_BUFFER_BINDING range{buffer, 0, com::descOf(buffer).Width};
    bind({DML_BINDING_TYPE_BUFFER, &range});
}

ID3D12Resource* Program::bindNew(uint64_t size, Binder bind) {
    if (size == 0) {
        return nullptr;
    }
    bindWhole(kept.emplace_back(makeBuffer(size)).Get(), bind);
    return kept.back().Get();
}

void Program::bind(IDMLBindingTable* table, Place input, Place output, uint64_t outputSize) {
    const DML_BUFFER_BINDING ranges[] = {{input.resource, input.offset, 16},
                                         {output.resource, output.offset, outputSize}};
    const DML_BINDING_DESC descs[] = {{DML_BINDING_TYPE_BUFFER, &ranges[0]}, {DML_BINDING_TYPE_BUFFER, &ranges[1]}};
    table->BindInputs(1, &descs[0]);
    table->BindOutputs(1, &descs[1]);
}

void Program::record(IDMLDispatchable* dispatchable, IDMLBindingTable* table) const {
    list->SetDescriptorHeaps(1, heap.GetAddressOf());
    recorder->RecordDispatch(list.Get(), dispatchable, table);
}

void Program::dispatch(Place input, Place output) {
    const auto table = makeTable(step.Get());
    bind(table.Get(), input, output);
    record(step.Get(), table.Get());
}

} // namespace dmlref::test
