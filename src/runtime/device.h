#pragma once

#include "com/object.h"
#include "interop/device.h"
#include "interop/extensions.h"
#include "runtime/context.h"
#include "runtime/graph.h"

#include <DirectML.h>

namespace dmlref::runtime {

class Device final : public com::Object<IDMLDevice1, IDMLDevice, IDMLObject, IDMLDebugDevice, interop::IExtensible> {
public:
    Device(ID3D12Device* parent, const Options& options);

    const std::shared_ptr<Context>& context() const { return context_; }
    const interop::Device& host() const { return host_; }

    /// Runs the body of a method that returns an HRESULT, unless the device is removed. Reports what it throws.
    HRESULT guard(const char* method, FunctionRef<HRESULT()> body) noexcept;

    HRESULT STDMETHODCALLTYPE CheckFeatureSupport(DML_FEATURE feature, UINT querySize, const void* query,
                                                  UINT answerSize, void* answer) noexcept override;
    HRESULT STDMETHODCALLTYPE CreateOperator(const DML_OPERATOR_DESC* desc, REFIID iid,
                                             void** result) noexcept override;
    HRESULT STDMETHODCALLTYPE CompileOperator(IDMLOperator* op, DML_EXECUTION_FLAGS flags, REFIID iid,
                                              void** result) noexcept override;
    HRESULT STDMETHODCALLTYPE CompileGraph(const DML_GRAPH_DESC* desc, DML_EXECUTION_FLAGS flags, REFIID iid,
                                           void** result) noexcept override;
    HRESULT STDMETHODCALLTYPE CreateOperatorInitializer(UINT count, IDMLCompiledOperator* const* operators, REFIID iid,
                                                        void** result) noexcept override;
    HRESULT STDMETHODCALLTYPE CreateCommandRecorder(REFIID iid, void** result) noexcept override;
    HRESULT STDMETHODCALLTYPE CreateBindingTable(const DML_BINDING_TABLE_DESC* desc, REFIID iid,
                                                 void** result) noexcept override;
    HRESULT STDMETHODCALLTYPE Evict(UINT count, IDMLPageable* const* objects) noexcept override;
    HRESULT STDMETHODCALLTYPE MakeResident(UINT count, IDMLPageable* const* objects) noexcept override;
    HRESULT STDMETHODCALLTYPE GetDeviceRemovedReason() noexcept override;
    HRESULT STDMETHODCALLTYPE GetParentDevice(REFIID iid, void** result) noexcept override;
    void STDMETHODCALLTYPE SetMuteDebugOutput(BOOL mute) noexcept override;
    void setExtensions(Extensions extensions) noexcept override { extensions_ = extensions; }

private:
    bool offers(REFIID iid) const noexcept override;
    HRESULT create(const char* method, REFIID iid, void** result, FunctionRef<ComPtr<IDMLObject>()> make) noexcept;
    ComPtr<IDMLObject> compile(CheckedGraph graph, std::uint32_t flags);
    HRESULT checkPageables(const char* method, UINT count, IDMLPageable* const* objects) noexcept;

    ComPtr<ID3D12Device> parent_;
    interop::Device host_;
    std::shared_ptr<Context> context_;
    std::atomic<Extensions> extensions_ = Extensions::Refused;
};

/// Gives the caller an interface of an object. With a null `result` a method only validates, and returns S_FALSE.
HRESULT handOut(IUnknown* object, REFIID iid, void** result);

} // namespace dmlref::runtime
