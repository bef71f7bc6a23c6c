#pragma once

#include "backends/devices.h"
#include "core/function_ref.h"
#include "core/graph.h"

#include <map>

namespace dmlref::conformance {

/// Throw com::Error with the HRESULT of the call that refused.
ComPtr<IDMLCompiledOperator> compile(IDMLDevice* device, const OperatorDesc& desc, std::uint32_t executionFlags);
ComPtr<IDMLCompiledOperator> compile(IDMLDevice* device, const Graph& graph, std::uint32_t executionFlags);

/// A compiled operator or graph that has been initialized.
struct Program {
    ComPtr<IDMLCompiledOperator> compiled;
    ComPtr<ID3D12Resource> persistent;
};

/// One per slot. A null Buffer leaves the slot unbound.
using Bindings = std::vector<DML_BUFFER_BINDING>;

/// A queue and a command list, used as a careful DirectML application would: it adds the barriers, and keeps all that
/// a list needs alive until the fence. Failures throw com::Error, after which the session must be replaced.
class Session {
public:
    explicit Session(Devices devices);

    const Devices& devices() const { return devices_; }

    /// A default-heap buffer, and a recorded copy into it of what `fill` writes.
    ComPtr<ID3D12Resource> upload(Index bytes, FunctionRef<void(std::span<std::byte>)> fill);
    /// Records the initializer. `ownedInputs` binds only the inputs that are OWNED_BY_DML.
    Program initialize(ComPtr<IDMLCompiledOperator> compiled, const Bindings& ownedInputs);
    /// Records `count` dispatches, each followed by a UAV barrier.
    void dispatch(const Program& program, const Bindings& inputs, const Bindings& outputs, Index count = 1);
    /// Runs what is recorded, and shows `read` the whole buffer.
    void download(ID3D12Resource* buffer, FunctionRef<void(std::span<const std::byte>)> read);

    /// Runs what is recorded and waits for it; then again for as long as `again` says so. It gets the seconds from
    /// ExecuteCommandLists to the fence.
    void finish(FunctionRef<bool(double seconds)> again);
    void finish();

    /// S_OK while neither device is removed.
    HRESULT removedReason() const;

private:
    void checkDevices() const;
    ComPtr<ID3D12Resource> createBuffer(Index bytes, D3D12_HEAP_TYPE heap = D3D12_HEAP_TYPE_DEFAULT);
    void transition(ID3D12Resource* buffer, D3D12_RESOURCE_STATES state);
    std::vector<DML_BINDING_DESC> prepare(const Bindings& bindings);
    ComPtr<IDMLBindingTable> createTable(IDMLDispatchable* dispatchable);
    void record(IDMLDispatchable* dispatchable, IDMLBindingTable* table);

    Devices devices_;
    std::vector<ComPtr<IUnknown>> inUse_;
    /// Within the open list. Every buffer decays to COMMON when a list has run.
    std::map<ID3D12Resource*, D3D12_RESOURCE_STATES> states_;
    ComPtr<ID3D12CommandQueue> queue_;
    ComPtr<ID3D12CommandAllocator> allocator_;
    ComPtr<ID3D12GraphicsCommandList> list_;
    ComPtr<ID3D12Fence> fence_;
    UINT64 fenceValue_ = 0;
    ComPtr<IDMLCommandRecorder> recorder_;
};

} // namespace dmlref::conformance
