#pragma once

#include "runtime/child.h"
#include "runtime/work.h"

namespace dmlref::runtime {

class Operator final : public Child<IDMLOperator> {
public:
    Operator(Device& device, SharedOperator op) : Child(device, "operator"), op(std::move(op)) {}

    const SharedOperator op;
};

template <typename Interface>
class Dispatchable : public Child<Interface, IDMLDispatchable, IDMLPageable> {
public:
    using Dispatchable::Child::Child;

#ifdef __MINGW32__
    DML_BINDING_PROPERTIES* STDMETHODCALLTYPE GetBindingProperties(DML_BINDING_PROPERTIES* result) noexcept final {
        *result = this->work()->properties();
        return result;
    }
#else
    DML_BINDING_PROPERTIES STDMETHODCALLTYPE GetBindingProperties() noexcept final {
        return this->work()->properties();
    }
#endif
};

class CompiledOperator final : public Dispatchable<IDMLCompiledOperator> {
public:
    CompiledOperator(Device& device, CheckedGraph graph, std::uint32_t flags);

    std::shared_ptr<const Work> work() const override { return execution; }

    const std::shared_ptr<const Execution> execution;
};

class Initializer final : public Dispatchable<IDMLOperatorInitializer> {
public:
    Initializer(Device& device, UINT count, IDMLCompiledOperator* const* operators);

    std::shared_ptr<const Work> work() const override { return initialization_; }
    HRESULT STDMETHODCALLTYPE Reset(UINT count, IDMLCompiledOperator* const* operators) noexcept override;

private:
    void retarget(UINT count, IDMLCompiledOperator* const* operators);

    std::vector<ComPtr<IDMLCompiledOperator>> operators_;
    /// Replaced as a whole, so that what was recorded earlier keeps its own operators.
    std::shared_ptr<const Initialization> initialization_;
};

} // namespace dmlref::runtime
