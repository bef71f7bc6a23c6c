#include "runtime/binding_table.h"

#include "runtime/binding_rules.h"
#include "runtime/raw_value.h"

#include <algorithm>

namespace dmlref::runtime {
namespace {

/// A range without a buffer, with what the messages of libd3d12 call it.
interop::Range unbound(const Work& work, std::size_t port) {
    switch (work.ports()[port].role) {
    case Port::Role::Input:
        return {.role = "input", .index = static_cast<int>(port)};
    case Port::Role::Output:
        return {.use = interop::Use::Write, .role = "output", .index = static_cast<int>(port - work.inputCount())};
    case Port::Role::Temporary:
        return {.use = interop::Use::Scratch, .role = "temporary resource"};
    default:
        return {.role = "persistent resource"};
    }
}

/// Whether there are bindings: a count of 0 unbinds everything.
bool hasBindings(UINT count, const void* bindings, std::size_t expected, const char* field, const char* rule) {
    require(count == 0 || count == expected, field, count, "it must be {}: {}", expected, rule);
    require(count == 0 || bindings != nullptr, "the array of bindings", "null", "{} is {}", field, count);
    return count != 0;
}

/// What a binding of that type points to; null for DML_BINDING_TYPE_NONE.
template <typename Desc>
const Desc* contentsOf(const DML_BINDING_DESC& binding, std::uint32_t type, const std::string& name) {
    const std::uint32_t actual = rawValue(binding.Type);
    if (actual == DML_BINDING_TYPE_NONE) {
        return nullptr;
    }
    if (actual != type) {
        refuse("the binding Type of " + name, actual, "it must be DML_BINDING_TYPE_{} or DML_BINDING_TYPE_NONE",
               type == DML_BINDING_TYPE_BUFFER ? "BUFFER" : "BUFFER_ARRAY");
    }
    if (binding.Desc == nullptr) {
        refuse("the binding Desc of " + name, "null", "only DML_BINDING_TYPE_NONE has none");
    }
    return static_cast<const Desc*>(binding.Desc);
}

} // namespace

BindingTable::BindingTable(Device& device, const DML_BINDING_TABLE_DESC* desc) : Child(device, "binding table") {
    retarget(desc);
}

HRESULT BindingTable::Reset(const DML_BINDING_TABLE_DESC* desc) noexcept {
    return device().guard("IDMLBindingTable::Reset", [&] {
        retarget(desc);
        return S_OK;
    });
}

void BindingTable::retarget(const DML_BINDING_TABLE_DESC* desc) {
    if (desc == nullptr) {
        dispatchable_.Reset();
        work_.reset();
        bindings_.reset();
        descriptors_ = {};
        return;
    }
    std::shared_ptr<const Work> work = workOf(device(), desc->Dispatchable, "Dispatchable");
    const UINT needed = work->properties().RequiredDescriptorCount;
    require(desc->SizeInDescriptors >= needed, "SizeInDescriptors", desc->SizeInDescriptors,
            "it must be at least the dispatchable's RequiredDescriptorCount, which is {}", needed);
    auto bindings = std::make_shared<Bindings>();
    bindings->workId = work->id();
    bindings->ranges.reserve(work->ports().size());
    for (std::size_t port = 0; port < work->ports().size(); ++port) {
        bindings->ranges.push_back(unbound(*work, port));
    }
    descriptors_ = device().host().findDescriptors(desc->CPUDescriptorHandle, desc->GPUDescriptorHandle, needed);
    desc_ = *desc;
    dispatchable_ = com::query<IOwnChild>(desc->Dispatchable);
    work_ = std::move(work);
    bindings_ = std::move(bindings);
}

void BindingTable::refresh() {
    require(dispatchable_ != nullptr, "the binding table", "empty", "Reset must give it a dispatchable first");
    if (dispatchable_->work() != work_) {
        retarget(&desc_);
    }
}

interop::Dispatch BindingTable::dispatchOf(const std::shared_ptr<const Work>& work) {
    if (work != work_) {
        refresh();
    }
    if (work != work_) {
        refuse(identity()->describe(), "for " + work_->identity->describe(), "it must be for the dispatchable");
    }
    if (work_->hasVolatileDescriptors()) {
        return {work_, descriptors_.read, nullptr};
    }
    work_->check(*bindings_);
    // The program has until the submission to copy the descriptors to where a GPU reads them.
    const bool bindsAnything = std::any_of(bindings_->ranges.begin(), bindings_->ranges.end(),
                                           [](const interop::Range& range) { return range.buffer != nullptr; });
    return {work_, descriptors_.read, descriptors_.isSplit() && bindsAnything ? nullptr : bindings_};
}

void BindingTable::change(const char* method, FunctionRef<void(Ranges&)> edit) noexcept {
    if (FAILED(device().GetDeviceRemovedReason())) {
        return;
    }
    try {
        refresh();
        auto changed = std::make_shared<Bindings>();
        changed->workId = bindings_->workId;
        changed->ranges = bindings_->ranges;
        edit(changed->ranges);
        bindings_ = std::move(changed);
        descriptors_.written.store(bindings_);
    } catch (...) {
        device().context()->failWithCurrentException(method, work_ != nullptr ? *work_->identity : *identity());
    }
}

void BindingTable::BindInputs(UINT count, const DML_BINDING_DESC* bindings) noexcept {
    change("BindInputs", [&](Ranges& ranges) {
        if (work_->inputArrays()) {
            bindArrays(ranges, count, bindings);
        } else {
            bindEach(ranges, 0, work_->inputCount(), count, bindings);
        }
    });
}

void BindingTable::BindOutputs(UINT count, const DML_BINDING_DESC* bindings) noexcept {
    change("BindOutputs",
           [&](Ranges& ranges) { bindEach(ranges, work_->inputCount(), work_->outputCount(), count, bindings); });
}

void BindingTable::BindTemporaryResource(const DML_BINDING_DESC* binding) noexcept {
    change("BindTemporaryResource", [&](Ranges& ranges) { bind(ranges, ranges.size() - 2, binding); });
}

void BindingTable::BindPersistentResource(const DML_BINDING_DESC* binding) noexcept {
    change("BindPersistentResource", [&](Ranges& ranges) { bind(ranges, ranges.size() - 1, binding); });
}

void BindingTable::bindEach(Ranges& ranges, std::size_t first, std::size_t expected, UINT count,
                            const DML_BINDING_DESC* bindings) const {
    const char* rule = work_->inputArrays() ? "one persistent resource per operator"
                                            : "one binding per tensor, absent optional ones included";
    const bool hasAny = hasBindings(count, bindings, expected, "bindingCount", rule);
    for (std::size_t index = 0; index < expected; ++index) {
        bind(ranges, first + index, hasAny ? &bindings[index] : nullptr);
    }
}

void BindingTable::bindArrays(Ranges& ranges, UINT count, const DML_BINDING_DESC* bindings) const {
    const std::vector<std::size_t>& lengths = *work_->inputArrays();
    const bool hasAny = hasBindings(count, bindings, lengths.size(), "bindingCount", "one buffer array per operator");
    std::size_t port = 0;
    for (std::size_t target = 0; target < lengths.size(); ++target) {
        const std::string name = fmt::format("operator {}", target);
        const auto* array =
            hasAny ? contentsOf<DML_BUFFER_ARRAY_BINDING>(bindings[target], DML_BINDING_TYPE_BUFFER_ARRAY, name)
                   : nullptr;
        const bool hasEntries =
            array != nullptr && hasBindings(array->BindingCount, array->Bindings, lengths[target],
                                            ("BindingCount of " + name).c_str(), "one entry per input, owned or not");
        for (std::size_t input = 0; input < lengths[target]; ++input) {
            bind(ranges, port++, hasEntries ? array->Bindings[input] : DML_BUFFER_BINDING{});
        }
    }
}

void BindingTable::bind(Ranges& ranges, std::size_t port, const DML_BINDING_DESC* binding) const {
    const std::string& name = work_->ports()[port].name;
    const auto* buffer =
        binding == nullptr ? nullptr : contentsOf<DML_BUFFER_BINDING>(*binding, DML_BINDING_TYPE_BUFFER, name);
    bind(ranges, port, buffer == nullptr ? DML_BUFFER_BINDING{} : *buffer);
}

void BindingTable::bind(Ranges& ranges, std::size_t index, const DML_BUFFER_BINDING& binding) const {
    const Port& port = work_->ports()[index];
    interop::Range& range = ranges[index] = unbound(*work_, index);
    if (binding.Buffer != nullptr && port.whyUnbound != nullptr) {
        refuse(port.name, "bound", "{}", port.whyUnbound);
    }
    if (binding.Buffer != nullptr && port.bytes != 0) {
        range.buffer = device().host().findBuffer(binding.Buffer);
        requireFit(port, binding, *range.buffer, work_->inputArrays() && port.role == Port::Role::Input);
        range.offset = binding.Offset;
        range.size = port.bytes;
        range.surelyRead = port.surelyRead;
    }
}

void CommandRecorder::RecordDispatch(ID3D12CommandList* list, IDMLDispatchable* dispatchable,
                                     IDMLBindingTable* table) noexcept {
    std::shared_ptr<const Work> work;
    try {
        if (SUCCEEDED(device().GetDeviceRemovedReason())) {
            work = workOf(device(), dispatchable, "dispatchable");
            device().host().record(list, own<BindingTable>(device(), table, "bindings").dispatchOf(work));
        }
    } catch (...) {
        device().context()->failWithCurrentException("RecordDispatch", work != nullptr ? *work->identity : *identity());
    }
}

} // namespace dmlref::runtime
