// What RecordDispatch puts into a command list.
#pragma once

#include "runtime/context.h"
#include "runtime/program.h"

namespace dmlref::runtime {

/// What a binding table holds: one range per port of its work, each valid on its own.
struct Bindings final : interop::Bindings {
    /// Work::id of that work.
    std::uint64_t workId = 0;
    /// Whether Work::check has passed them.
    mutable std::atomic<bool> isChecked = false;
    /// Set by that check: an output takes the place of an input, though the work does not run in place.
    mutable std::atomic<bool> overwritesInput = false;
};

class Work : public interop::Work {
public:
    std::uint64_t id() const { return id_; }
    /// The inputs, the outputs, the temporary resource and the persistent resource.
    std::span<const Port> ports() const { return ports_; }
    std::size_t inputCount() const { return inputCount_; }
    std::size_t outputCount() const { return ports_.size() - inputCount_ - 2; }
    DML_BINDING_PROPERTIES properties() const;

    /// For an initializer, the number of inputs of each operator, which BindInputs takes as one array. Else none.
    const std::optional<std::vector<std::size_t>>& inputArrays() const { return inputArrays_; }
    /// Whether bindings are read when the list is submitted.
    virtual bool hasVolatileDescriptors() const { return false; }

    /// Throws InvalidArgument for a range that is missing or overlaps another.
    void check(const Bindings& bindings) const;
    void run(const interop::Bindings& bindings, std::span<std::byte* const> data) const noexcept final;

protected:
    Work(std::shared_ptr<Context> context, std::shared_ptr<com::Identity> dispatchable);

    /// Under the debug layer, gives a size to a temporary or persistent resource that needs none here.
    void askFor(Port& port) const;

    virtual void checkSharing(const Bindings& bindings) const = 0;
    virtual void execute(const Bindings& bindings, std::span<std::byte* const> data) const = 0;

    Context& context_;
    std::vector<Port> ports_;
    std::size_t inputCount_ = 0;
    std::optional<std::vector<std::size_t>> inputArrays_;

private:
    std::uint64_t id_;
};

/// Runs a compiled operator or graph.
class Execution final : public Work {
public:
    Execution(std::shared_ptr<Context> context, std::shared_ptr<com::Identity> dispatchable, CheckedGraph graph,
              std::uint32_t flags);

    const Program& program() const { return program_; }
    bool hasVolatileDescriptors() const override;
    bool ignoresValues(const interop::Bindings& bindings, std::size_t index) const override;
    void initialize(std::span<std::byte* const> inputs, std::byte* persistent) const;

private:
    void checkSharing(const Bindings& bindings) const override;
    void execute(const Bindings& bindings, std::span<std::byte* const> data) const override;
    void checkInitialized(const std::byte* persistent) const;
    void runOnCopies(const Bindings& bindings, std::span<std::byte* const> data) const;
    void runProgram(std::span<std::byte* const> data) const;
    void inspect(const Program::StepView& step, Capture* capture, FunctionRef<void()> run) const;

    Program program_;
    /// DML_EXECUTION_FLAGS
    std::uint32_t flags_;
    mutable std::atomic<bool> isInitialized_ = false;
};

/// Initializes the operators that an initializer had at one time.
class Initialization final : public Work {
public:
    Initialization(std::shared_ptr<Context> context, std::shared_ptr<com::Identity> dispatchable,
                   std::vector<std::shared_ptr<const Execution>> targets);

private:
    void checkSharing(const Bindings& bindings) const override;
    void execute(const Bindings& bindings, std::span<std::byte* const> data) const override;

    std::vector<std::shared_ptr<const Execution>> targets_;
};

} // namespace dmlref::runtime
