#include "session/session.h"

#include "api/desc_conversion.h"
#include "core/settings.h"

#include <dmlref/messages.h>

#include <cstring>

namespace dmlref::test {
namespace {

using com::check;

constexpr UINT descriptorCount = 4096;
/// Under this key an operator without owned inputs keeps the persistent resource that the debug layer asks for.
constexpr GUID persistentKey{1};

// A fixed array, so that a message can arrive while allocations fail.
thread_local char messages[1 << 14];

void keepMessage(void*, const char* where, const char* message) {
    const std::size_t used = std::strlen(messages);
    std::snprintf(messages + used, sizeof(messages) - used, "%s: %s\n", where, message);
}

std::vector<DML_BINDING_DESC> descsOf(const Ranges& ranges) {
    std::vector<DML_BINDING_DESC> descs;
    for (const Range& range : ranges) {
        descs.push_back(range.desc());
    }
    return descs;
}

} // namespace

DML_BINDING_DESC Range::desc() const {
    return Buffer == nullptr ? DML_BINDING_DESC{} : DML_BINDING_DESC{DML_BINDING_TYPE_BUFFER, this};
}

void bindInputs(const Table& table, const Ranges& ranges) {
    table->BindInputs(static_cast<UINT>(ranges.size()), descsOf(ranges).data());
}

void bindOutputs(const Table& table, const Ranges& ranges) {
    table->BindOutputs(static_cast<UINT>(ranges.size()), descsOf(ranges).data());
}

void bindOwnedInputs(const Table& table, const Ranges& ranges) {
    const std::vector<DML_BUFFER_BINDING> entries(ranges.begin(), ranges.end());
    const DML_BUFFER_ARRAY_BINDING array{static_cast<UINT>(entries.size()), entries.data()};
    const DML_BINDING_DESC binding{DML_BINDING_TYPE_BUFFER_ARRAY, &array};
    table->BindInputs(1, &binding);
}

std::byte* dataOf(const Resource& resource) {
    void* data = nullptr;
    check(resource->Map(0, nullptr, &data), "Map");
    return static_cast<std::byte*>(data);
}

Floats floatsOf(const Resource& resource) {
    const auto* values = reinterpret_cast<const float*>(dataOf(resource));
    return {values, values + resource->GetDesc().Width / sizeof(float)};
}

TensorDesc floatTensor(std::vector<Index> sizes, bool isOwned) {
    TensorDesc tensor = TensorDesc::of(DataType::Float32, std::move(sizes));
    tensor.flags = isOwned ? TensorDesc::ownedByDmlFlag : 0;
    return tensor;
}

OperatorDesc descOf(OperatorType type, const std::vector<std::optional<TensorDesc>>& tensors) {
    OperatorDesc desc(type);
    auto next = tensors.begin();
    for (std::size_t field = 0; field < desc.fields.size() && next != tensors.end(); ++field) {
        if (!desc.schema->fields[field].isTensor()) {
            continue;
        }
        if (const std::optional<TensorDesc>& tensor = *next++) {
            desc.fields[field].tensors = {*tensor};
        }
    }
    return desc;
}

OperatorDesc addDesc(Index length, bool isBOwned) {
    return descOf(OperatorType::ElementWiseAdd,
                  {floatTensor({length}), floatTensor({length}, isBOwned), floatTensor({length})});
}

std::string takeMessages() {
    std::string taken = messages;
    messages[0] = '\0';
    return taken;
}

ScopedVariable::ScopedVariable(const char* name, const std::string& value)
    : name_(name), former_(environmentVariable(name)) {
    setenv(name, value.c_str(), 1);
}

ScopedVariable::~ScopedVariable() {
    setenv(name_, former_.c_str(), 1); // empty counts as unset
}

Session::Session(DML_CREATE_DEVICE_FLAGS flags) {
    dmlrefSetMessageHandler(keepMessage, nullptr);
    messages[0] = '\0';
    check(D3D12CreateDevice(nullptr, D3D_FEATURE_LEVEL_11_0, IID_PPV_ARGS(&d3d12)), "D3D12CreateDevice");
    check(DMLCreateDevice(d3d12.Get(), flags, IID_PPV_ARGS(&dml)), "DMLCreateDevice");
    createQueue();
}

Session::Session(const ComPtr<IDMLDevice1>& device) : dml(device) {
    check(dml->GetParentDevice(IID_PPV_ARGS(&d3d12)), "GetParentDevice");
    createQueue();
}

void Session::createQueue() {
    const D3D12_COMMAND_QUEUE_DESC queueDesc{D3D12_COMMAND_LIST_TYPE_COMPUTE};
    const D3D12_DESCRIPTOR_HEAP_DESC heapDesc{D3D12_DESCRIPTOR_HEAP_TYPE_CBV_SRV_UAV, descriptorCount,
                                              D3D12_DESCRIPTOR_HEAP_FLAG_SHADER_VISIBLE};
    check(d3d12->CreateCommandQueue(&queueDesc, IID_PPV_ARGS(&queue)), "CreateCommandQueue");
    check(d3d12->CreateCommandAllocator(queueDesc.Type, IID_PPV_ARGS(&allocator_)), "CreateCommandAllocator");
    check(d3d12->CreateCommandList(0, queueDesc.Type, allocator_.Get(), nullptr, IID_PPV_ARGS(&list)),
          "CreateCommandList");
    check(d3d12->CreateFence(0, D3D12_FENCE_FLAG_NONE, IID_PPV_ARGS(&fence_)), "CreateFence");
    check(d3d12->CreateDescriptorHeap(&heapDesc, IID_PPV_ARGS(&heap)), "CreateDescriptorHeap");
    check(dml->CreateCommandRecorder(IID_PPV_ARGS(&recorder)), "CreateCommandRecorder");
    list->SetDescriptorHeaps(1, heap.GetAddressOf());
}

Resource Session::buffer(const D3D12_HEAP_PROPERTIES& properties, UINT64 bytes, D3D12_RESOURCE_FLAGS flags) {
    const D3D12_RESOURCE_DESC desc{D3D12_RESOURCE_DIMENSION_BUFFER, 0,    bytes, 1, 1, 1, DXGI_FORMAT_UNKNOWN, {1, 0},
                                   D3D12_TEXTURE_LAYOUT_ROW_MAJOR,  flags};
    const D3D12_RESOURCE_STATES state = properties.Type == D3D12_HEAP_TYPE_UPLOAD ? D3D12_RESOURCE_STATE_GENERIC_READ
                                        : properties.Type == D3D12_HEAP_TYPE_READBACK ? D3D12_RESOURCE_STATE_COPY_DEST
                                                                                      : D3D12_RESOURCE_STATE_COMMON;
    Resource resource;
    check(d3d12->CreateCommittedResource(&properties, D3D12_HEAP_FLAG_NONE, &desc, state, nullptr,
                                         IID_PPV_ARGS(&resource)),
          "CreateCommittedResource");
    return resource;
}

Resource Session::buffer(UINT64 bytes, const void* data, bool isKept) {
    const Resource resource = buffer({D3D12_HEAP_TYPE_CUSTOM, D3D12_CPU_PAGE_PROPERTY_WRITE_BACK, D3D12_MEMORY_POOL_L0},
                                     bytes, D3D12_RESOURCE_FLAG_ALLOW_UNORDERED_ACCESS);
    if (data != nullptr) {
        std::memcpy(dataOf(resource), data, bytes);
    }
    if (isKept) {
        resources_.push_back(resource);
    }
    return resource;
}

HRESULT Session::tryCreate(const OperatorDesc& desc, ComPtr<IDMLOperator>& result) {
    return dml->CreateOperator(ApiDesc(desc).get(), IID_PPV_ARGS(&result));
}

ComPtr<IDMLOperator> Session::create(const OperatorDesc& desc) {
    ComPtr<IDMLOperator> op;
    if (const HRESULT result = tryCreate(desc, op); FAILED(result)) {
        throw com::Error(result, takeMessages());
    }
    return op;
}

Compiled Session::compile(const OperatorDesc& desc, DML_EXECUTION_FLAGS flags) {
    Compiled op;
    check(dml->CompileOperator(create(desc).Get(), flags, IID_PPV_ARGS(&op)), "CompileOperator");
    return op;
}

ComPtr<IDMLOperatorInitializer> Session::initializerOf(const Compiled& op) {
    ComPtr<IDMLOperatorInitializer> initializer;
    check(dml->CreateOperatorInitializer(1, op.GetAddressOf(), IID_PPV_ARGS(&initializer)),
          "CreateOperatorInitializer");
    return initializer;
}

Resource Session::initialize(const Compiled& op, const Ranges& ownedInputs) {
    const UINT64 bytes = op->GetBindingProperties().PersistentResourceSize;
    const Resource persistent = bytes == 0 ? Resource() : buffer(bytes);
    const ComPtr<IDMLOperatorInitializer> initializer = initializerOf(op);
    const Table bindings = table(initializer.Get());
    bindOwnedInputs(bindings, ownedInputs);
    bindOutputs(bindings, {persistent});
    record(initializer.Get(), bindings);
    check(flush(), "the initializer");
    if (ownedInputs.empty()) {
        check(op->SetPrivateDataInterface(persistentKey, persistent.Get()), "SetPrivateDataInterface");
    }
    return persistent;
}

Compiled Session::prepare(const OperatorDesc& desc, DML_EXECUTION_FLAGS flags) {
    Compiled op = compile(desc, flags);
    initialize(op);
    return op;
}

DML_BINDING_TABLE_DESC Session::tableDesc(IDMLDispatchable* dispatchable) {
    const UINT count = dispatchable->GetBindingProperties().RequiredDescriptorCount;
    const UINT first = usedDescriptors_ + count > descriptorCount ? 0 : usedDescriptors_;
    usedDescriptors_ = first + count;
    const UINT offset = first * d3d12->GetDescriptorHandleIncrementSize(D3D12_DESCRIPTOR_HEAP_TYPE_CBV_SRV_UAV);
    return {dispatchable,
            {heap->GetCPUDescriptorHandleForHeapStart().ptr + offset},
            {heap->GetGPUDescriptorHandleForHeapStart().ptr + offset},
            count};
}

Table Session::table(IDMLDispatchable* dispatchable) {
    const DML_BINDING_TABLE_DESC desc = tableDesc(dispatchable);
    Table bindings;
    check(dml->CreateBindingTable(&desc, IID_PPV_ARGS(&bindings)), "CreateBindingTable");
    if (const UINT64 bytes = dispatchable->GetBindingProperties().TemporaryResourceSize; bytes != 0) {
        const Range temporary(buffer(bytes));
        const DML_BINDING_DESC binding = temporary.desc();
        bindings->BindTemporaryResource(&binding);
    }
    Resource kept;
    if (UINT size = sizeof(void*); SUCCEEDED(dispatchable->GetPrivateData(persistentKey, &size, kept.GetAddressOf()))) {
        const Range persistent(kept);
        const DML_BINDING_DESC binding = persistent.desc();
        bindings->BindPersistentResource(&binding);
    }
    return bindings;
}

Table Session::table(const Compiled& op, const Ranges& inputs, const Ranges& outputs, const Range& persistent) {
    Table bindings = table(op.Get());
    bindInputs(bindings, inputs);
    bindOutputs(bindings, outputs);
    if (persistent.Buffer != nullptr) {
        const DML_BINDING_DESC binding = persistent.desc();

        bindings->BindPersistentResource(&binding);
    }
    return bindings;
}

void Session::record(IDMLDispatchable* dispatchable, const Table& table) {
    recorder->RecordDispatch(list.Get(), dispatchable, table.Get());
}

void Session::record(const Compiled& op, const Ranges& inputs, const Ranges& outputs, const Range& persistent) {
    record(op.Get(), table(op, inputs, outputs, persistent));
}

void Session::barrier() {
    const D3D12_RESOURCE_BARRIER everything{D3D12_RESOURCE_BARRIER_TYPE_UAV};
    list->ResourceBarrier(1, &everything);
}

void Session::submit() {
    if (std::exchange(isOpen_, false)) {
        check(list->Close(), "Close");
    }
    ID3D12CommandList* const lists[] = {list.Get()};
    queue->ExecuteCommandLists(1, lists);
}

void Session::wait() {
    check(queue->Signal(fence_.Get(), ++fenceValue_), "Signal");
    check(fence_->SetEventOnCompletion(fenceValue_, nullptr), "SetEventOnCompletion");
}

HRESULT Session::flush() {
    submit();
    wait();
    check(allocator_->Reset(), "Reset");
    check(list->Reset(allocator_.Get(), nullptr), "Reset");
    list->SetDescriptorHeaps(1, heap.GetAddressOf());
    isOpen_ = true;
    return dml->GetDeviceRemovedReason();
}

HRESULT Session::run(const Compiled& op, const Ranges& inputs, const Ranges& outputs, const Range& persistent) {
    record(op, inputs, outputs, persistent);
    return flush();
}

} // namespace dmlref::test
