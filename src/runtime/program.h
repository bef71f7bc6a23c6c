// What an operator or a graph is compiled to: steps in order, each with a place in memory for every tensor.
#pragma once

#include "ops/quantized/dequantized_gemm.h"
#include "runtime/graph.h"
#include "runtime/port.h"

namespace dmlref::runtime {

/// Immutable, so any number of threads may run it.
class Program {
public:
    struct StepView {
        const ops::Operator& op;
        /// Graph::labelOf and the name of its node. Both are empty for a lone operator.
        const std::string& label;
        const std::string& name;
        std::span<const Memory> inputs;
        std::span<const Memory> outputs;
    };
    /// Sees each step, and must call `run` for it once.
    using Observer = FunctionRef<void(const StepView& step, FunctionRef<void()> run)>;

    explicit Program(CheckedGraph checked);

    const Graph& graph() const { return graph_; }
    bool isLoneOperator() const { return steps_[0].label.empty(); }
    /// "GEMM", or "graph of 12 nodes".
    const std::string& summary() const { return summary_; }
    std::size_t inputCount() const { return graph_.inputs.size(); }

    /// The inputs, the outputs, the temporary resource and the persistent resource.
    std::span<const Port> ports() const { return ports_; }
    std::size_t temporaryPort() const { return ports_.size() - 2; }
    std::size_t persistentPort() const { return ports_.size() - 1; }
    /// The inputs and the persistent resource, as an initializer takes them.
    std::span<const Port> initializerPorts() const { return initializerPorts_; }

    /// Whether those two ports may be bound to the same range.
    bool runsInPlace(std::size_t inputPort, std::size_t outputPort) const;
    /// Whether it is a graph or a scatter. TensorFlow's plugin binds those in place, which works on DirectML.
    bool isBoundInPlaceByClients() const;

    /// Fills the persistent resource. Takes one address per input.
    void initialize(std::span<std::byte* const> inputs, std::byte* persistent) const;
    /// Takes one address per port. Throws InvalidArgument for a persistent resource that initialize did not fill.
    void run(std::span<std::byte* const> bound, const Observer* observer) const;
    /// Where `run` reads an input that feeds a node.
    const std::byte* inputData(std::span<std::byte* const> bound, std::size_t input) const;

private:
    struct Place {
        static constexpr std::size_t noPort = SIZE_MAX;

        std::size_t port = noPort;
        Index offset = 0;
        /// Of the packed form of an owned input, within the same port; 0 when it has none.
        Index packedOffset = 0;
        std::byte* constant = nullptr;
    };
    /// Lets a GEMM do the work of the earlier step that dequantizes its weights. An observer gets the two steps.
    struct Fusion {
        ops::DequantizedGemm both;
        std::size_t earlierStep;
        /// In the persistent resource.
        Index packedOffset;
    };
    struct Step {
        SharedOperator op;
        std::string label;
        /// The inputs, then the outputs.
        std::vector<Place> places;
        std::string name = {};
        /// Runs in place of `op` unless there is an observer. It may lay out temporary tensors in another order.
        SharedOperator quickOp = op;
        std::shared_ptr<const Fusion> fusion = {};
        bool isFusedAway = false;
    };
    struct Copy {
        std::size_t fromPort;
        Place to;
        std::uint64_t bytes;
    };
    class Planner;

    /// Identifies this program in its persistent resource.
    std::uint64_t stamp_;
    std::string summary_;
    Graph graph_;
    std::vector<Port> ports_;
    std::vector<Port> initializerPorts_;
    std::vector<Step> steps_;
    std::vector<Place> inputPlaces_;
    /// Owned inputs, into the persistent resource.
    std::vector<Copy> ownedCopies_;
    /// Outputs that share their source with an earlier output.
    std::vector<Copy> outputCopies_;
};

} // namespace dmlref::runtime
