#include "backends/session.h"

#include "com/buffers.h"
#include "com/struct_return.h"

#include <algorithm>
#include <chrono>

namespace dmlref::conformance {

using com::check;

namespace {

DML_BUFFER_BINDING wholeOf(ID3D12Resource* buffer) {
    return {buffer, 0, buffer == nullptr ? 0 : com::descOf(buffer).Width};
}

/// A device below level 11_0, such as an NPU, has no direct queue.
D3D12_COMMAND_LIST_TYPE queueTypeFor(ID3D12Device* device) {
    constexpr D3D_FEATURE_LEVEL graphics = D3D_FEATURE_LEVEL_11_0;
    D3D12_FEATURE_DATA_FEATURE_LEVELS levels{1, &graphics};
    const bool hasGraphics =
        SUCCEEDED(device->CheckFeatureSupport(D3D12_FEATURE_FEATURE_LEVELS, &levels, sizeof levels)) &&
        levels.MaxSupportedFeatureLevel >= graphics;
    return hasGraphics ? D3D12_COMMAND_LIST_TYPE_DIRECT : D3D12_COMMAND_LIST_TYPE_COMPUTE;
}

} // namespace

Session::Session(Devices devices) : devices_(std::move(devices)) {
    ID3D12Device* device = devices_.d3d12.Get();
    const D3D12_COMMAND_QUEUE_DESC queue{.Type = queueTypeFor(device)};
    check(device->CreateCommandQueue(&queue, IID_PPV_ARGS(&queue_)), "CreateCommandQueue");
    check(device->CreateCommandAllocator(queue.Type, IID_PPV_ARGS(&allocator_)), "CreateCommandAllocator");
    check(device->CreateCommandList(0, queue.Type, allocator_.Get(), nullptr, IID_PPV_ARGS(&list_)),
          "CreateCommandList");
    check(device->CreateFence(0, D3D12_FENCE_FLAG_NONE, IID_PPV_ARGS(&fence_)), "CreateFence");
    check(devices_.dml->CreateCommandRecorder(IID_PPV_ARGS(&recorder_)), "CreateCommandRecorder");
}

ComPtr<ID3D12Resource> Session::createBuffer(Index bytes, D3D12_HEAP_TYPE heap) {
    ComPtr<ID3D12Resource> buffer = com::createBuffer(devices_.d3d12.Get(), heap, bytes);
    inUse_.emplace_back(buffer.Get());
    return buffer;
}

void Session::transition(ID3D12Resource* buffer, D3D12_RESOURCE_STATES state) {
    inUse_.emplace_back(buffer);
    D3D12_RESOURCE_STATES& current = states_.try_emplace(buffer, D3D12_RESOURCE_STATE_COMMON).first->second;
    if (current != state) {
        D3D12_RESOURCE_BARRIER barrier{.Type = D3D12_RESOURCE_BARRIER_TYPE_TRANSITION};
        barrier.Transition = {buffer, D3D12_RESOURCE_BARRIER_ALL_SUBRESOURCES, current, state};
        list_->ResourceBarrier(1, &barrier);
        current = state;
    }
}

ComPtr<ID3D12Resource> Session::upload(Index bytes, FunctionRef<void(std::span<std::byte>)> fill) {
    const ComPtr<ID3D12Resource> staging = createBuffer(bytes, D3D12_HEAP_TYPE_UPLOAD);
    fill({com::Mapping(staging.Get()).data(), static_cast<std::size_t>(bytes)});
    ComPtr<ID3D12Resource> buffer = createBuffer(bytes);
    transition(buffer.Get(), D3D12_RESOURCE_STATE_COPY_DEST);
    list_->CopyBufferRegion(buffer.Get(), 0, staging.Get(), 0, bytes);
    return buffer;
}

void Session::download(ID3D12Resource* buffer, FunctionRef<void(std::span<const std::byte>)> read) {
    const UINT64 bytes = com::descOf(buffer).Width;
    const ComPtr<ID3D12Resource> staging = createBuffer(static_cast<Index>(bytes), D3D12_HEAP_TYPE_READBACK);
    transition(buffer, D3D12_RESOURCE_STATE_COPY_SOURCE);
    list_->CopyBufferRegion(staging.Get(), 0, buffer, 0, bytes);
    finish();
    read({com::Mapping(staging.Get()).data(), bytes});
}

/// Makes the buffers ready for DirectML. The result points into `bindings`.
std::vector<DML_BINDING_DESC> Session::prepare(const Bindings& bindings) {
    std::vector<DML_BINDING_DESC> descs;
    for (const DML_BUFFER_BINDING& binding : bindings) {
        if (binding.Buffer == nullptr) {
            descs.push_back({DML_BINDING_TYPE_NONE, nullptr});
        } else {
            transition(binding.Buffer, D3D12_RESOURCE_STATE_UNORDERED_ACCESS);
            descs.push_back({DML_BINDING_TYPE_BUFFER, &binding});
        }
    }
    return descs;
}

/// With descriptors and a temporary resource of its own.
ComPtr<IDMLBindingTable> Session::createTable(IDMLDispatchable* dispatchable) {
    const DML_BINDING_PROPERTIES properties = dispatchable->GetBindingProperties();
    const D3D12_DESCRIPTOR_HEAP_DESC heapDesc{D3D12_DESCRIPTOR_HEAP_TYPE_CBV_SRV_UAV,
                                              std::max(1U, properties.RequiredDescriptorCount),
                                              D3D12_DESCRIPTOR_HEAP_FLAG_SHADER_VISIBLE};
    ComPtr<ID3D12DescriptorHeap> heap;
    check(devices_.d3d12->CreateDescriptorHeap(&heapDesc, IID_PPV_ARGS(&heap)), "CreateDescriptorHeap");
    list_->SetDescriptorHeaps(1, heap.GetAddressOf());
    inUse_.emplace_back(heap.Get());
    inUse_.emplace_back(dispatchable);

    const DML_BINDING_TABLE_DESC tableDesc{dispatchable, com::cpuStartOf(heap.Get()), com::gpuStartOf(heap.Get()),
                                           heapDesc.NumDescriptors};
    ComPtr<IDMLBindingTable> table;
    check(devices_.dml->CreateBindingTable(&tableDesc, IID_PPV_ARGS(&table)), "CreateBindingTable");
    if (properties.TemporaryResourceSize > 0) {
        const ComPtr<ID3D12Resource> temporary = createBuffer(static_cast<Index>(properties.TemporaryResourceSize));
        table->BindTemporaryResource(prepare({wholeOf(temporary.Get())}).data());
    }
    return table;
}

void Session::record(IDMLDispatchable* dispatchable, IDMLBindingTable* table) {
    recorder_->RecordDispatch(list_.Get(), dispatchable, table);
    const D3D12_RESOURCE_BARRIER allBuffers{.Type = D3D12_RESOURCE_BARRIER_TYPE_UAV};
    list_->ResourceBarrier(1, &allBuffers);
}

Program Session::initialize(ComPtr<IDMLCompiledOperator> compiled, const Bindings& ownedInputs) {
    Program program{std::move(compiled)};
    inUse_.emplace_back(program.compiled.Get());
    ComPtr<IDMLOperatorInitializer> initializer;
    check(devices_.dml->CreateOperatorInitializer(1, program.compiled.GetAddressOf(), IID_PPV_ARGS(&initializer)),
          "CreateOperatorInitializer");
    const ComPtr<IDMLBindingTable> table = createTable(initializer.Get());
    if (std::any_of(ownedInputs.begin(), ownedInputs.end(),
                    [](const auto& input) { return input.Buffer != nullptr; })) {
        prepare(ownedInputs);
        const DML_BUFFER_ARRAY_BINDING array{static_cast<UINT>(ownedInputs.size()), ownedInputs.data()};
        const DML_BINDING_DESC desc{DML_BINDING_TYPE_BUFFER_ARRAY, &array};
        table->BindInputs(1, &desc);
    }
    if (const UINT64 bytes = program.compiled->GetBindingProperties().PersistentResourceSize; bytes > 0) {
        program.persistent = createBuffer(static_cast<Index>(bytes));
        table->BindOutputs(1, prepare({wholeOf(program.persistent.Get())}).data());
    }
    record(initializer.Get(), table.Get());
    return program;
}

void Session::dispatch(const Program& program, const Bindings& inputs, const Bindings& outputs, Index count) {
    const ComPtr<IDMLBindingTable> table = createTable(program.compiled.Get());
    table->BindInputs(static_cast<UINT>(inputs.size()), prepare(inputs).data());
    table->BindOutputs(static_cast<UINT>(outputs.size()), prepare(outputs).data());
    if (program.persistent.Get() != nullptr) {
        table->BindPersistentResource(prepare({wholeOf(program.persistent.Get())}).data());
    }
    for (Index done = 0; done < count; ++done) {
        record(program.compiled.Get(), table.Get());
    }
}

void Session::finish(FunctionRef<bool(double seconds)> again) {
    checkDevices();
    check(list_->Close(), "Close");
    ID3D12CommandList* const lists[] = {list_.Get()};
    std::chrono::duration<double> elapsed{};
    do {
        const auto start = std::chrono::steady_clock::now();
        queue_->ExecuteCommandLists(1, lists);
        check(queue_->Signal(fence_.Get(), ++fenceValue_), "Signal");
        check(fence_->SetEventOnCompletion(fenceValue_, nullptr), "SetEventOnCompletion"); // without an event, it waits
        elapsed = std::chrono::steady_clock::now() - start;
        checkDevices();
    } while (again(elapsed.count()));
    check(allocator_->Reset(), "Reset");
    check(list_->Reset(allocator_.Get(), nullptr), "Reset");
    states_.clear();
    inUse_.clear();
}

void Session::finish() {
    finish([](double) { return false; });
}

HRESULT Session::removedReason() const {
    const HRESULT reason = devices_.d3d12->GetDeviceRemovedReason();
    return FAILED(reason) ? reason : devices_.dml->GetDeviceRemovedReason();
}

void Session::checkDevices() const {
    if (const HRESULT reason = removedReason(); FAILED(reason)) {
        throw com::Error(DXGI_ERROR_DEVICE_REMOVED, "the device was removed with " + com::describe(reason));
    }
}

} // namespace dmlref::conformance
