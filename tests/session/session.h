// Drives DirectML through its public API, for tests and fuzzers. A call that fails unexpectedly throws com::Error.
#pragma once

#include "com/object.h"
#include "core/desc.h"

#include <DirectML.h>

#include <optional>

namespace dmlref::test {

using Floats = std::vector<float>;
using Resource = ComPtr<ID3D12Resource>;
using Compiled = ComPtr<IDMLCompiledOperator>;
using Table = ComPtr<IDMLBindingTable>;

/// A buffer binding; without a resource, DML_BINDING_TYPE_NONE.
struct Range : DML_BUFFER_BINDING {
    Range() : DML_BUFFER_BINDING{} {}
    Range(const Resource& resource, UINT64 offset, UINT64 size) : DML_BUFFER_BINDING{resource.Get(), offset, size} {}
    /// All of it.
    Range(const Resource& resource) : Range(resource, 0, resource == nullptr ? 0 : resource->GetDesc().Width) {}

    DML_BINDING_DESC desc() const;
};
using Ranges = std::vector<Range>;

void bindInputs(const Table& table, const Ranges& ranges);
void bindOutputs(const Table& table, const Ranges& ranges);
/// For an initializer of one operator.
void bindOwnedInputs(const Table& table, const Ranges& ranges);

/// Every buffer of a Session can be mapped.
std::byte* dataOf(const Resource& resource);
Floats floatsOf(const Resource& resource);

TensorDesc floatTensor(std::vector<Index> sizes, bool isOwned = false);
/// With these tensor fields, in order; the other fields are zero.
OperatorDesc descOf(OperatorType type, const std::vector<std::optional<TensorDesc>>& tensors);
/// ELEMENT_WISE_ADD of two vectors.
OperatorDesc addDesc(Index length = 4, bool isBOwned = false);

/// What the libraries have said since the last call, one line per message.
std::string takeMessages();

/// Sets an environment variable for its own lifetime.
class ScopedVariable {
public:
    ScopedVariable(const char* name, const std::string& value);
    ~ScopedVariable();

private:
    const char* name_;
    std::string former_;
};

/// A queue with one open list, on a new device or on that of another session.
class Session {
public:
    explicit Session(DML_CREATE_DEVICE_FLAGS flags = DML_CREATE_DEVICE_FLAG_DEBUG);
    explicit Session(const ComPtr<IDMLDevice1>& device);

    /// Zeros, or a copy of `data`. The session keeps it alive unless `isKept` is false.
    Resource buffer(UINT64 bytes, const void* data = nullptr, bool isKept = true);
    Resource bufferOf(const Floats& values) { return buffer(values.size() * sizeof(float), values.data()); }
    Resource buffer(const D3D12_HEAP_PROPERTIES& heap, UINT64 bytes, D3D12_RESOURCE_FLAGS flags);
    void releaseBuffers() { resources_.clear(); }

    HRESULT tryCreate(const OperatorDesc& desc, ComPtr<IDMLOperator>& result);
    ComPtr<IDMLOperator> create(const OperatorDesc& desc);
    Compiled compile(const OperatorDesc& desc, DML_EXECUTION_FLAGS flags = DML_EXECUTION_FLAG_NONE);
    ComPtr<IDMLOperatorInitializer> initializerOf(const Compiled& op);
    /// Runs an initializer, and returns the persistent resource, if there is one.
    Resource initialize(const Compiled& op, const Ranges& ownedInputs = {});
    /// Compiled and initialized.
    Compiled prepare(const OperatorDesc& desc, DML_EXECUTION_FLAGS flags = DML_EXECUTION_FLAG_NONE);

    /// With descriptors that no other table has.
    DML_BINDING_TABLE_DESC tableDesc(IDMLDispatchable* dispatchable);
    /// With a temporary resource bound, if one is needed, and the persistent one of an operator that owns no input.
    Table table(IDMLDispatchable* dispatchable);
    Table table(const Compiled& op, const Ranges& inputs, const Ranges& outputs, const Range& persistent = {});

    void record(IDMLDispatchable* dispatchable, const Table& table);
    void record(const Compiled& op, const Ranges& inputs, const Ranges& outputs, const Range& persistent = {});
    void barrier();

    /// Closes the list, if it is open, and executes it.
    void submit();
    void wait();
    /// Submits, waits, and opens the list anew. Returns GetDeviceRemovedReason.
    HRESULT flush();
    HRESULT run(const Compiled& op, const Ranges& inputs, const Ranges& outputs, const Range& persistent = {});

    ComPtr<ID3D12Device> d3d12;
    ComPtr<IDMLDevice1> dml;
    ComPtr<ID3D12CommandQueue> queue;
    ComPtr<ID3D12GraphicsCommandList> list;
    ComPtr<ID3D12DescriptorHeap> heap;
    ComPtr<IDMLCommandRecorder> recorder;

private:
    void createQueue();

    ComPtr<ID3D12CommandAllocator> allocator_;
    ComPtr<ID3D12Fence> fence_;
    UINT64 fenceValue_ = 0;
    UINT usedDescriptors_ = 0;
    bool isOpen_ = true;
    std::vector<Resource> resources_;
};

} // namespace dmlref::test
