// A graph's intermediate values cannot be seen, and bounds chained through many nodes allow nearly anything. So the
// effect of earlier nodes' errors is measured: the graph runs again with every result moved to an end of its bound.
#include "oracle/assess.h"
#include "oracle/examine.h"
#include "simd/transfer.h"

#include <random>

namespace dmlref::oracle {
namespace {

/// Runs come in pairs that move each element in opposite directions. The first pair moves all elements one way.
constexpr int disturbedRuns = 16;

/// A limit is this many times the largest change that those runs show.
constexpr double safetyFactor = 4;

using Buffer = std::vector<std::byte>;

/// An operator of the graph. Its slots name values by number, or hold -1 for an absent tensor.
struct Step {
    const OperatorDesc* desc;
    std::vector<Index> inputs;
    std::vector<Index> outputs;
};

struct JudgedOutput {
    std::string name;
    Index value;
    OutputBuffer buffer;
};

/// How far below and above the reference an element's legal values reach.
struct Leeway {
    double down = 0;
    double up = 0;
};

Leeway leewayAt(const OutputCheck& check, Index i) {
    const Bound bound = check.boundAt(i);
    const double exact = check.exactAt(i);
    if (check.isUndefined(i) || !bound.error.isBounded()) {
        return {INFINITY, INFINITY};
    }
    if (!std::isfinite(exact)) {
        return {};
    }
    Leeway leeway{bound.error.limit(), bound.error.limit()};
    if (check.type() == DataType::Float16 && (bound.error.worst > 0 || !float16.holds(exact))) {
        (exact > 0 ? leeway.down : leeway.up) += float16.ulp(exact) / 2; // with the rounding that follows, a truncation
    }
    return bound.hasRange ? Leeway{std::max(leeway.down, exact - bound.low), std::max(leeway.up, bound.high - exact)}
                          : leeway;
}

class GraphJudge {
public:
    GraphJudge(std::span<const Step> nodes, std::span<const Bytes> values, const Profile& profile)
        : nodes_(nodes), given_(values), profile_(profile), tensors_(values.size()), leeways_(values.size()) {
        for (const Step& node : nodes) {
            const std::vector<Slot> slots = slotsOf(*node.desc, FieldKind::Output);
            for (std::size_t slot = 0; slot < slots.size(); ++slot) {
                if (slots[slot].tensor != nullptr) {
                    tensors_.at(node.outputs.at(slot)) = slots[slot].tensor;
                }
            }
        }
        exact_ = runAll([](Index, const OutputCheck&) {});
    }

    Verdict judge(std::span<const JudgedOutput> outputs) {
        Verdict verdict;
        for (const JudgedOutput& output : outputs) {
            verdict.tensors.push_back(judge(output, outputs, verdict.estimated));
            verdict.tensors.back().name = output.name;
        }
        return verdict;
    }

private:
    using Values = std::vector<Buffer>;

    std::vector<Bytes> inputsOf(const Step& node, const Values& values) const {
        std::vector<Bytes> inputs;
        for (const Index value : node.inputs) {
            inputs.push_back(value < 0 ? Bytes() : tensors_.at(value) != nullptr ? values[value] : given_[value]);
        }
        return inputs;
    }

    static std::vector<OutputBuffer> outputsOf(const Step& node, const Values& values) {
        std::vector<OutputBuffer> outputs;
        for (const Index value : node.outputs) {
            outputs.push_back({.actual = value < 0 ? Bytes() : values[value]});
        }
        return outputs;
    }

    /// Calls `body(value, check)` for each output of a node's trial.
    void forEachOutput(const Step& node, Trial& trial, FunctionRef<void(Index, OutputCheck&)> body) const {
        std::size_t present = 0;
        for (const Index value : node.outputs) {
            if (value >= 0 && tensors_[value] != nullptr) {
                body(value, trial.outputs()[present++]);
            }
        }
    }

    /// Runs the graph. `change` may alter each result before it is rounded and passed on.
    Values runAll(FunctionRef<void(Index value, const OutputCheck&)> change) const {
        Values values(tensors_.size());
        for (std::size_t value = 0; value < values.size(); ++value) {
            values[value].resize(tensors_[value] != nullptr ? tensors_[value]->totalBytes : 0);
        }
        for (const Step& node : nodes_) {
            Trial trial(*node.desc, inputsOf(node, values), outputsOf(node, values), profile_);
            forEachOutput(node, trial, [&](Index value, OutputCheck& check) {
                change(value, check);
                simd::copy(check.reference(), check.actual());
            });
        }
        return values;
    }

    /// Bounds every element of every node. Tells whether any has leeway.
    bool findLeeways() {
        bool any = false;
        for (const Step& node : nodes_) {
            Trial trial(*node.desc, inputsOf(node, exact_), outputsOf(node, exact_), profile_);
            boundOpenElements(trial);
            forEachOutput(node, trial, [&](Index value, OutputCheck& check) {
                for (Index i = 0; i < check.count(); ++i) {
                    const Leeway& leeway = leeways_[value].emplace_back(leewayAt(check, i));
                    any = any || leeway.down > 0 || leeway.up > 0;
                }
            });
        }
        return any;
    }

    void disturb(const Tensor& result, std::span<const Leeway> leeways, int run, std::mt19937& bits) const {
        for (Index i = 0; i < result.count(); ++i) {
            const bool goesUp = (run >= 2 && bits() % 2 == 1) != (run % 2 == 1);
            const double step = goesUp ? leeways[i].up : -leeways[i].down;
            if (step != 0) {
                result.store(i, result.load<double>(i) + step);
            }
        }
    }

    /// For each element of each graph output, the largest change in its node's exact result.
    void findSpreads(std::span<const JudgedOutput> outputs) {
        spreads_.resize(tensors_.size());
        std::vector<std::vector<double>> undisturbed(tensors_.size());
        for (const JudgedOutput& output : outputs) {
            spreads_[output.value].resize(Dims(tensors_[output.value]->sizes).product());
        }
        const int runs = findLeeways() ? disturbedRuns : 0;
        for (int run = -1; run < runs; ++run) {
            std::mt19937 bits(static_cast<unsigned>(run / 2));
            runAll([&](Index value, const OutputCheck& check) {
                for (Index i = 0; i < std::ssize(spreads_[value]); ++i) {
                    if (run < 0) {
                        undisturbed[value].push_back(check.exactAt(i));
                    }
                    const double change = Miss::of(check.exactAt(i), undisturbed[value][i], DataType::Float64).distance;
                    spreads_[value][i] = std::max(spreads_[value][i], change);
                }
                if (run >= 0) {
                    disturb(check.reference(), leeways_[value], run, bits);
                }
            });
        }
    }

    TensorVerdict judge(const JudgedOutput& output, std::span<const JudgedOutput> all, bool& estimated) {
        const auto node = std::find_if(nodes_.begin(), nodes_.end(), [&](const Step& candidate) {
            return std::count(candidate.outputs.begin(), candidate.outputs.end(), output.value) != 0;
        });
        require(output.value >= 0 && node != nodes_.end(), output.name, output.value, "no node computes this value");
        std::vector<OutputBuffer> buffers = outputsOf(*node, exact_);
        buffers[std::find(node->outputs.begin(), node->outputs.end(), output.value) - node->outputs.begin()] =
            output.buffer;
        Trial trial(*node->desc, inputsOf(*node, exact_), buffers, profile_);
        examine(trial, Effort::Least);

        TensorVerdict verdict;
        forEachOutput(*node, trial, [&](Index value, OutputCheck& check) {
            if (value != output.value) {
                return;
            }
            if (!assess(check).passed()) {
                if (spreads_.empty()) {
                    findSpreads(all);
                }
                for (Index i = check.nextOpen(0); i < check.count(); i = check.nextOpen(i + 1)) {
                    check.bound(i, check.boundAt(i).error + Error::upTo(safetyFactor * spreads_[value][i]));
                    estimated = estimated || spreads_[value][i] > 0;
                }
            }
            verdict = verdictOn(check, *tensors_[value], output.buffer);
        });
        return verdict;
    }

    std::span<const Step> nodes_;
    std::span<const Bytes> given_;
    const Profile& profile_;
    // These go by value.
    /// Null for what no node computes.
    std::vector<const TensorDesc*> tensors_;
    Values exact_;
    std::vector<std::vector<Leeway>> leeways_;
    std::vector<std::vector<double>> spreads_;
};

} // namespace

Verdict judgeGraph(const Graph& graph, std::span<const Bytes> inputs, std::span<const OutputBuffer> buffers,
                   const Profile& profile) {
    require(inputs.size() == graph.inputs.size(), "the number of inputs", inputs.size(), "the graph has {}",
            graph.inputs.size());
    require(buffers.size() == graph.outputs.size(), "the number of outputs", buffers.size(), "the graph has {}",
            graph.outputs.size());
    // The values are the graph's inputs, then each node's outputs.
    std::vector<Bytes> values(inputs.begin(), inputs.end());
    std::vector<Index> firstValue;
    for (const GraphNode& node : graph.nodes) {
        firstValue.push_back(std::ssize(values));
        values.resize(values.size() + (node.desc ? node.slots(FieldKind::Output).size() : 1), node.constant.bytes);
    }
    const auto valueOf = [&](GraphSource source) {
        return (source.isGraphInput() ? 0 : firstValue[source.node]) + source.index;
    };
    std::vector<Step> nodes;
    for (const Index index : executionOrder(graph)) {
        const GraphNode& node = graph.nodes[index];
        if (!node.desc) {
            continue;
        }
        Step& step = nodes.emplace_back(Step{&*node.desc});
        for (const std::optional<GraphSource>& source : node.inputs) {
            step.inputs.push_back(source ? valueOf(*source) : -1);
        }
        for (const Slot& slot : node.slots(FieldKind::Output)) {
            step.outputs.push_back(slot.tensor == nullptr ? -1 : valueOf({index, std::ssize(step.outputs)}));
        }
    }
    std::vector<JudgedOutput> outputs;
    for (const auto& [name, source] : graph.outputs) {
        require(source && graph.tensorAt(*source) != nullptr, "the graph's output", name,
                "it must come from an operator");
        outputs.push_back({name, valueOf(*source), buffers[outputs.size()]});
    }
    Verdict verdict;
    onOracleThreads(Precision::Reference, [&] { verdict = GraphJudge(nodes, values, profile).judge(outputs); });
    return verdict;
}

} // namespace dmlref::oracle
