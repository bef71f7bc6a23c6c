// A small Direct3D 12 program, on the host device or over the bridge.
#pragma once

#include "com/buffers.h"
#include "com/object.h"
#include "com/struct_return.h"
#include "core/function_ref.h"

#include <DirectML.h>

#include <map>
#include <vector>

namespace dmlref::test {

using Floats = std::vector<float>;
using Buffer = ComPtr<ID3D12Resource>;

ComPtr<ID3D12Device> hostDevice();
/// The system's device on Windows; elsewhere the host device stands in for a real one.
ComPtr<ID3D12Device> bridgeDevice();

/// A queue with an open list.
struct Queue {
    explicit Queue(ComPtr<ID3D12Device> device, D3D12_COMMAND_LIST_TYPE type = D3D12_COMMAND_LIST_TYPE_DIRECT);

    ComPtr<ID3D12Fence> makeFence() const;
    ComPtr<ID3D12DescriptorHeap> makeHeap(UINT count, bool isVisible = true) const;
    Buffer makeBuffer(uint64_t size) const { return com::createBuffer(device.Get(), D3D12_HEAP_TYPE_DEFAULT, size); }
    Buffer makeUpload(const Floats& values) const;
    /// These use a queue of their own, and wait for it.
    Buffer bufferWith(const Floats& values) const;
    Floats read(const Buffer& buffer) const;

    void uavBarrier(const Buffer& buffer = nullptr) const;
    void transition(const Buffer& buffer, D3D12_RESOURCE_STATES before, D3D12_RESOURCE_STATES after) const;

    void execute() const;
    void wait();
    void reset() const;
    /// Close, execute, wait and reset.
    void finish();

    ComPtr<ID3D12Device> device;
    ComPtr<ID3D12CommandQueue> queue;
    ComPtr<ID3D12CommandAllocator> allocator;
    ComPtr<ID3D12GraphicsCommandList> list;
    ComPtr<ID3D12Fence> fence;
    uint64_t fenceValue = 0;
    D3D12_COMMAND_LIST_TYPE type;
};

/// Four floats of a buffer.
struct Place {
    Place(const Buffer& buffer, uint64_t offset = 0) : resource(buffer.Get()), offset(offset) {}
    ID3D12Resource* resource;
    uint64_t offset;
};

/// A queue with an initialized operator, output = 2 * input + 1.
struct Program : Queue {
    Program(ComPtr<ID3D12Device> device, DML_CREATE_DEVICE_FLAGS flags);

    /// The operator, initialized. `outputStride` is in elements.
    ComPtr<IDMLCompiledOperator> compile(DML_EXECUTION_FLAGS flags, UINT outputStride = 1);
    /// Over descriptors that no table has had yet, with its temporary and persistent resources bound. The CPU handle
    /// is in `staging`, if there is one.
    ComPtr<IDMLBindingTable> makeTable(IDMLDispatchable* dispatchable, ID3D12DescriptorHeap* staging = nullptr);
    using Binder = FunctionRef<void(const DML_BINDING_DESC&)>;
    static void bindWhole(ID3D12Resource* buffer, Binder bind);
    /// A new buffer in `kept`, unless the size is 0.
    ID3D12Resource* bindNew(uint64_t size, Binder bind);
    static void bind(IDMLBindingTable* table, Place input, Place output, uint64_t outputSize = 16);
    void record(IDMLDispatchable* dispatchable, IDMLBindingTable* table) const;
    /// Its table is gone when it returns.
    void dispatch(Place input, Place output);

    ComPtr<IDMLDevice> dml;
    ComPtr<IDMLCommandRecorder> recorder;
    ComPtr<ID3D12DescriptorHeap> heap;
    UINT nextDescriptor = 0;
    std::vector<Buffer> kept;
    std::map<IDMLDispatchable*, ID3D12Resource*> persistents;
    ComPtr<IDMLCompiledOperator> step;
};

} // namespace dmlref::test
