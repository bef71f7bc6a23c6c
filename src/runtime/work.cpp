#include "runtime/work.h"

#include "runtime/binding_rules.h"
#include "runtime/capture.h"
#include "runtime/index_check.h"

namespace dmlref::runtime {
namespace {

std::atomic<std::uint64_t> nextWorkId = 1;

} // namespace

Work::Work(std::shared_ptr<Context> context, std::shared_ptr<com::Identity> dispatchable)
    : context_(*context), id_(nextWorkId++) {
    identity = std::move(dispatchable);
    monitor = std::move(context);
}

DML_BINDING_PROPERTIES Work::properties() const {
    const auto used = std::count_if(ports_.begin(), ports_.end(), [](const Port& port) { return port.bytes != 0; });
    // Never 0: programs make a descriptor heap of this size, and Direct3D refuses an empty one.
    return {std::max(static_cast<UINT>(used), 1U), ports_[ports_.size() - 2].bytes, ports_.back().bytes};
}

void Work::check(const Bindings& bindings) const {
    if (!bindings.isChecked) {
        requireAllBound(ports_, bindings.ranges);
        checkSharing(bindings);
        bindings.isChecked = true;
    }
}

void Work::run(const interop::Bindings& bindings, std::span<std::byte* const> data) const noexcept {
    if (FAILED(context_.removedReason())) {
        return;
    }
    try {
        if (hasVolatileDescriptors()) {
            const auto* own = dynamic_cast<const Bindings*>(&bindings);
            if (own == nullptr || own->workId != id_) {
                throw InvalidArgument("its descriptors no longer hold its bindings: give each dispatch its own range");
            }
            check(*own);
        }
        context_.executor().run([&] { execute(data); });
    } catch (...) {
        context_.failWithCurrentException("dispatch", *identity);
    }
}

Execution::Execution(std::shared_ptr<Context> context, std::shared_ptr<com::Identity> dispatchable, CheckedGraph graph,
                     std::uint32_t flags)
    : Work(std::move(context), std::move(dispatchable)), program_(std::move(graph)), flags_(flags) {
    ports_.assign(program_.ports().begin(), program_.ports().end());
    inputCount_ = program_.inputCount();
}

bool Execution::hasVolatileDescriptors() const {
    return (flags_ & DML_EXECUTION_FLAG_DESCRIPTORS_VOLATILE) != 0;
}

void Execution::initialize(std::span<std::byte* const> inputs, std::byte* persistent) const {
    program_.initialize(inputs, persistent);
    isInitialized_ = true;
}

void Execution::checkSharing(const Bindings& bindings) const {
    requireNoOverlap(ports_, bindings.ranges,
                     [&](std::size_t input, std::size_t output) { return program_.runsInPlace(input, output); });
}

void Execution::execute(std::span<std::byte* const> data) const {
    if (!isInitialized_) {
        constexpr const char* rule = "an IDMLOperatorInitializer for it must be dispatched first";
        require(ports_.back().bytes == 0, program_.summary(), "not initialized", rule);
        // ONNX Runtime dispatches some operators uninitialized, so DirectML must run those that have no state.
        if (context_.isDebug()) {
            context_.warn(fmt::format("{}: {} is not initialized: {}, even if it has no persistent resource",
                                      identity->describe(), program_.summary(), rule));
        }
    }
    const auto inspectStep = [this](const ops::Operator& op, const std::string& label, std::span<const Memory> inputs,
                                    std::span<const Memory> outputs) { inspect(op, label, inputs, outputs); };
    const Program::Observer observer(inspectStep);
    program_.run(data, context_.isDebug() || context_.capture() != nullptr ? &observer : nullptr);
}

void Execution::inspect(const ops::Operator& op, const std::string& label, std::span<const Memory> inputs,
                        std::span<const Memory> outputs) const {
    const auto origin = [&] { return label.empty() ? identity->describe() : label + " of " + identity->describe(); };
    if (Capture* capture = context_.capture()) {
        capture->addDispatch(op, flags_, inputs, outputs, origin());
    }
    if (const std::string fault = context_.isDebug() ? findIndexOutOfRange(op.bind(inputs, outputs)) : "";
        !fault.empty()) {
        context_.warn(fmt::format("{}: DML_OPERATOR_{}: {}", origin(), op.desc().schema->name, fault));
    }
}

Initialization::Initialization(std::shared_ptr<Context> context, std::shared_ptr<com::Identity> dispatchable,
                               std::vector<std::shared_ptr<const Execution>> targets)
    : Work(std::move(context), std::move(dispatchable)), targets_(std::move(targets)) {
    std::vector<Port> outputs;
    inputArrays_.emplace();
    for (const auto& target : targets_) {
        const std::string suffix = fmt::format(" of operator {} ({})", outputs.size(), target->program().summary());
        for (Port port : target->program().initializerPorts()) {
            port.name += suffix;
            (port.role == Port::Role::Input ? ports_ : outputs).push_back(std::move(port));
        }
        inputArrays_->push_back(target->inputCount());
    }
    inputCount_ = ports_.size();
    ports_.insert(ports_.end(), outputs.begin(), outputs.end());
    ports_.push_back({"the temporary resource", Port::Role::Temporary});
    ports_.push_back({"the persistent resource", Port::Role::Persistent});
}

void Initialization::checkSharing(const Bindings& bindings) const {
    requireSeparateResources(ports_, bindings.ranges);
    requireNoOverlap(ports_, bindings.ranges, [](std::size_t, std::size_t) { return false; });
}

void Initialization::execute(std::span<std::byte* const> data) const {
    std::size_t input = 0;
    std::size_t output = inputCount_;
    for (const auto& target : targets_) {
        target->initialize(data.subspan(input, target->inputCount()), data[output++]);
        input += target->inputCount();
    }
}

} // namespace dmlref::runtime
