#include "runtime/work.h"

#include "runtime/binding_rules.h"
#include "runtime/capture.h"
#include "runtime/footprint.h"
#include "runtime/index_check.h"

#include <unordered_set>

namespace dmlref::runtime {
namespace {

using com::Finding;

std::atomic<std::uint64_t> nextWorkId = 1;

std::string summaryOf(const std::vector<std::shared_ptr<const Execution>>& targets) {
    if (targets.empty()) {
        return "";
    }
    const std::string first = "for " + targets.front()->program().summary();
    return targets.size() == 1 ? first : fmt::format("{} and {} more", first, targets.size() - 1);
}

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

void Work::askFor(Port& port) const {
    if (port.bytes == 0 && context_.looksFor(Finding::UnboundResource)) {
        port.bytes = port.alignment = DML_TEMPORARY_BUFFER_ALIGNMENT;
        port.isOnlyAskedFor = true;
    }
}

void Work::check(const Bindings& bindings) const {
    if (!bindings.isChecked) {
        requireAllBound(ports_, bindings.ranges);
        checkSharing(bindings);
        for (std::size_t port = 0; port < ports_.size(); ++port) {
            if (ports_[port].isOnlyAskedFor && bindings.ranges[port].buffer == nullptr) {
                context_.warn(Finding::UnboundResource,
                              fmt::format("{}: {} is not bound: GetBindingProperties asks for {} bytes, as a GPU may "
                                          "for any operator",
                                          identity->describe(), ports_[port].name, ports_[port].bytes));
            }
        }
        bindings.isChecked = true;
    }
}

void Work::run(const interop::Bindings& bindings, std::span<std::byte* const> data) const noexcept {
    if (FAILED(context_.removedReason())) {
        return;
    }
    try {
        const auto* own = dynamic_cast<const Bindings*>(&bindings);
        if (own == nullptr || own->workId != id_) {
            throw InvalidArgument("its descriptors do not hold its bindings: give each dispatch its own range");
        }
        check(*own);
        context_.executor().run([&] { execute(*own, data); });
    } catch (...) {
        context_.failWithCurrentException("dispatch", *identity);
    }
}

Execution::Execution(std::shared_ptr<Context> context, std::shared_ptr<com::Identity> dispatchable, CheckedGraph graph,
                     std::uint32_t flags)
    : Work(std::move(context), std::move(dispatchable)), program_(std::move(graph)), flags_(flags) {
    ports_.assign(program_.ports().begin(), program_.ports().end());
    inputCount_ = program_.inputCount();
    askFor(ports_[program_.temporaryPort()]);
    askFor(ports_[program_.persistentPort()]);
    identity->setDetail(program_.summary());
}

bool Execution::hasVolatileDescriptors() const {
    return (flags_ & DML_EXECUTION_FLAG_DESCRIPTORS_VOLATILE) != 0;
}

bool Execution::ignoresValues(const interop::Bindings& bindings, std::size_t index) const {
    const auto* own = dynamic_cast<const Bindings*>(&bindings);
    if (own == nullptr || own->workId != id() || index >= inputCount_) {
        return false;
    }
    const interop::Range& range = bindings.ranges[index];
    return cancelsOut(program_.graph(), static_cast<Index>(index), [&](Index other) {
        return bindings.ranges[other].buffer == range.buffer && bindings.ranges[other].offset == range.offset;
    });
}

void Execution::initialize(std::span<std::byte* const> inputs, std::byte* persistent) const {
    program_.initialize(inputs, persistent);
    if (ports_.back().isOnlyAskedFor && persistent != nullptr) {
        const std::uint64_t stamp = ~id();
        std::memcpy(persistent, &stamp, sizeof stamp);
    }
    isInitialized_ = true;
}

void Execution::checkSharing(const Bindings& bindings) const {
    requireNoOverlap(ports_, bindings.ranges, [&](std::size_t input, std::size_t output) {
        if (program_.runsInPlace(input, output)) {
            return true;
        }
        if (!program_.isBoundInPlaceByClients()) {
            return false;
        }
        bindings.overwritesInput = true;
        if (context_.isDebug()) {
            context_.warn(Finding::InPlace, fmt::format("{}: {} and {} are bound to the same bytes: DirectML does not "
                                                        "promise that this runs in place, though programs rely on it",
                                                        identity->describe(), ports_[input].name, ports_[output].name));
        }
        return true;
    });
}

void Execution::execute(const Bindings& bindings, std::span<std::byte* const> data) const {
    checkInitialized(data.back());
    if (bindings.overwritesInput) {
        runOnCopies(bindings, data);
    } else {
        runProgram(data);
    }
}

void Execution::checkInitialized(const std::byte* persistent) const {
    const std::uint64_t stamp = ~id();
    if (!isInitialized_) {
        constexpr const char* rule = "an IDMLOperatorInitializer for it must be dispatched first";
        require(program_.ports().back().bytes == 0, program_.summary(), "not initialized", rule);
        // ONNX Runtime dispatches some operators uninitialized, so DirectML must run those that have no state.
        if (context_.isDebug()) {
            context_.warn(Finding::NotInitialized,
                          fmt::format("{} is not initialized: {}", identity->describe(), rule));
        }
    } else if (ports_.back().isOnlyAskedFor && persistent != nullptr &&
               std::memcmp(persistent, &stamp, sizeof stamp) != 0) {
        context_.warn(Finding::UnboundResource,
                      identity->describe() + ": the persistent resource is not as the initializer left it: bind the "
                                             "range that it wrote for this operator, and never write to it");
    }
}

/// So that the inputs are read as they were before any output is written.
void Execution::runOnCopies(const Bindings& bindings, std::span<std::byte* const> data) const {
    const std::span outputs = data.subspan(inputCount_, outputCount());
    const std::unordered_set<std::byte*> written(outputs.begin(), outputs.end());
    std::vector<std::byte*> places(data.begin(), data.end());
    std::vector<std::vector<std::byte>> copies;
    for (std::size_t input = 0; input < inputCount_; ++input) {
        if (data[input] != nullptr && written.contains(data[input])) {
            places[input] = copies.emplace_back(data[input], data[input] + bindings.ranges[input].size).data();
        }
    }
    runProgram(places);
}

void Execution::runProgram(std::span<std::byte* const> data) const {
    Capture* capture = context_.capture();
    const bool isCapturedWhole = capture != nullptr && capture->keepsGraphsWhole() && !program_.isLoneOperator();
    const auto inspectStep = [&](const Program::StepView& step, FunctionRef<void()> runStep) {
        inspect(step, isCapturedWhole ? nullptr : capture, runStep);
    };
    const Program::Observer observer(inspectStep);
    const auto run = [&] { program_.run(data, context_.isDebug() || capture != nullptr ? &observer : nullptr); };
    if (isCapturedWhole) {
        capture->addGraph(program_, data, {identity->name(), identity->describe(), flags_}, run);
    } else {
        run();
    }
}

void Execution::inspect(const Program::StepView& step, Capture* capture, FunctionRef<void()> run) const {
    const auto origin = [&] {
        return step.label.empty() ? identity->describe() : step.label + " of " + identity->describe();
    };
    if (const std::string fault =
            context_.isDebug() ? findIndexOutOfRange(step.op.bind(step.inputs, step.outputs)) : "";
        !fault.empty()) {
        context_.warn(Finding::IndexOutOfRange,
                      fmt::format("{}: DML_OPERATOR_{}: {}", origin(), step.op.desc().schema->name, fault));
    }
    if (capture != nullptr) {
        capture->addStep(step, {step.label.empty() ? identity->name() : step.name, origin(), flags_}, run);
    } else {
        run();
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
        if (target->ports().back().isOnlyAskedFor) {
            askFor(outputs.back());
        }
        inputArrays_->push_back(target->inputCount());
    }
    inputCount_ = ports_.size();
    ports_.insert(ports_.end(), outputs.begin(), outputs.end());
    ports_.push_back({"the temporary resource", Port::Role::Temporary});
    if (!targets_.empty()) {
        askFor(ports_.back());
    }
    identity->setDetail(summaryOf(targets_));
    ports_.push_back({"the persistent resource", Port::Role::Persistent});
}

void Initialization::checkSharing(const Bindings& bindings) const {
    requireSeparateResources(ports_, bindings.ranges);
    requireNoOverlap(ports_, bindings.ranges, [](std::size_t, std::size_t) { return false; });
}

void Initialization::execute(const Bindings&, std::span<std::byte* const> data) const {
    std::size_t input = 0;
    std::size_t output = inputCount_;
    for (const auto& target : targets_) {
        target->initialize(data.subspan(input, target->inputCount()), data[output++]);
        input += target->inputCount();
    }
}

} // namespace dmlref::runtime
