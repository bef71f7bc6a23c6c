#include "runtime/operators.h"

namespace dmlref::runtime {

IOwnChild& childOf(const Device& device, IUnknown* object, std::string_view field) {
    const ComPtr<IOwnChild> child = com::query<IOwnChild>(&com::dereference(object, field));
    require(child != nullptr && &child->device() == &device, field, "an object of another DirectML device",
            "objects of different devices never mix");
    return *child.Get();
}

std::shared_ptr<const Work> workOf(const Device& device, IUnknown* dispatchable, std::string_view field) {
    std::shared_ptr<const Work> work = childOf(device, dispatchable, field).work();
    require(work != nullptr, field, "another kind of object", "it must be a compiled operator or an initializer");
    return work;
}

CompiledOperator::CompiledOperator(Device& device, CheckedGraph graph, std::uint32_t flags)
    : Dispatchable(device, "compiled operator"),
      execution(std::make_shared<Execution>(device.context(), identity(), std::move(graph), flags)) {}

Initializer::Initializer(Device& device, UINT count, IDMLCompiledOperator* const* operators)
    : Dispatchable(device, "operator initializer") {
    retarget(count, operators);
}

HRESULT Initializer::Reset(UINT count, IDMLCompiledOperator* const* operators) noexcept {
    return device().guard("IDMLOperatorInitializer::Reset", [&] {
        retarget(count, operators);
        return S_OK;
    });
}

void Initializer::retarget(UINT count, IDMLCompiledOperator* const* operators) {
    require(operators != nullptr || count == 0, "operators", "null", "operatorCount is {}", count);
    std::vector<ComPtr<IDMLCompiledOperator>> references;
    std::vector<std::shared_ptr<const Execution>> targets;
    for (UINT index = 0; index < count; ++index) {
        targets.push_back(
            own<CompiledOperator>(device(), operators[index], fmt::format("operators[{}]", index)).execution);
        references.emplace_back(operators[index]);
    }
    initialization_ = std::make_shared<Initialization>(device().context(), identity(), std::move(targets));
    operators_ = std::move(references);
}

} // namespace dmlref::runtime
