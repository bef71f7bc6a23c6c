#pragma once

#include "runtime/operators.h"

namespace dmlref::runtime {

class BindingTable final : public Child<IDMLBindingTable> {
public:
    BindingTable(Device& device, const DML_BINDING_TABLE_DESC* desc);

    /// Throws InvalidArgument unless the table is for this work and, if that reads them now, holds its
    /// bindings.
    interop::Dispatch dispatchOf(const std::shared_ptr<const Work>& work);

    void STDMETHODCALLTYPE BindInputs(UINT count, const DML_BINDING_DESC* bindings) noexcept override;
    void STDMETHODCALLTYPE BindOutputs(UINT count, const DML_BINDING_DESC* bindings) noexcept override;
    void STDMETHODCALLTYPE BindTemporaryResource(const DML_BINDING_DESC* binding) noexcept override;
    void STDMETHODCALLTYPE BindPersistentResource(const DML_BINDING_DESC* binding) noexcept override;
    HRESULT STDMETHODCALLTYPE Reset(const DML_BINDING_TABLE_DESC* desc) noexcept override;

private:
    using Ranges = std::vector<interop::Range>;

    void retarget(const DML_BINDING_TABLE_DESC* desc);
    /// Follows an initializer that was reset since the table was.
    void refresh();
    /// Stores a copy of the bindings, as `edit` has changed it.
    void change(const char* method, FunctionRef<void(Ranges&)> edit) noexcept;
    void bindEach(Ranges& ranges, std::size_t first, std::size_t expected, UINT count,
                  const DML_BINDING_DESC* bindings) const;
    void bindArrays(Ranges& ranges, UINT count, const DML_BINDING_DESC* bindings) const;
    void bind(Ranges& ranges, std::size_t port, const DML_BINDING_DESC* binding) const;
    void bind(Ranges& ranges, std::size_t port, const DML_BUFFER_BINDING& binding) const;

    DML_BINDING_TABLE_DESC desc_{};
    /// These are null while the table is empty.
    ComPtr<IOwnChild> dispatchable_;
    std::shared_ptr<const Work> work_;
    std::shared_ptr<const Bindings> bindings_;
    interop::DescriptorTable descriptors_;
};

class CommandRecorder final : public Child<IDMLCommandRecorder> {
public:
    explicit CommandRecorder(Device& device) : Child(device, "command recorder") {}

    void STDMETHODCALLTYPE RecordDispatch(ID3D12CommandList* list, IDMLDispatchable* dispatchable,
                                          IDMLBindingTable* table) noexcept override;
};

} // namespace dmlref::runtime
