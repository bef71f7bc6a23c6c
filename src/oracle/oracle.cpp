#include "oracle/oracle.h"

#include "oracle/causes.h"
#include "oracle/doubt.h"
#include "oracle/lost_terms.h"
#include "oracle/readings.h"
#include "oracle/shortcuts.h"
#include "oracle/threads.h"

#include <cstring>

namespace dmlref::oracle {
namespace {

/// A copy of a buffer with zeros for the subnormals that float32 arithmetic flushes; empty when it has none.
std::vector<std::byte> flushedCopy(Bytes bytes, const TensorDesc& tensor) {
    std::vector<std::byte> copy;
    const auto flush = [&]<typename Bits>(Bits exponent, Bits sign) {
        for (Index i = 0, count = tensor.bufferElements(); i < count; ++i) {
            Bits bits = 0;
            std::memcpy(&bits, &bytes[i * sizeof bits], sizeof bits);
            if ((bits & exponent) == 0 && (bits | sign) != sign) {
                if (copy.empty()) {
                    copy.assign(bytes.begin(), bytes.end());
                }
                bits &= sign;
                std::memcpy(&copy[i * sizeof bits], &bits, sizeof bits);
            }
        }
    };
    if (tensor.type == DataType::Float32) {
        flush(std::uint32_t{0x7f80'0000}, std::uint32_t{0x8000'0000});
    } else if (tensor.type == DataType::Bfloat16) {
        flush(std::uint16_t{0x7f80}, std::uint16_t{0x8000});
    }
    return copy;
}

/// Arithmetic may read float32 subnormals as 0. This passes the elements that are right for inputs read that way.
void allowFlushedInputs(const Problem& problem, const Profile& profile, std::span<const Tensor> actual,
                        Examination& examination) {
    const auto computes = [](const GraphNode& node) {
        return node.desc && ops::workOf(*node.desc) != ops::Work::Moves;
    };
    const std::vector<Slot> slots = slotsOf(problem.graph, FieldKind::Input);
    std::vector<std::vector<std::byte>> copies(slots.size());
    std::vector<Bytes> inputs(problem.inputs.begin(), problem.inputs.end());
    bool anyFlushed = false;
    for (std::size_t i = 0; i < slots.size(); ++i) {
        if (slots[i].tensor != nullptr) {
            copies[i] = flushedCopy(inputs[i], *slots[i].tensor);
            inputs[i] = copies[i].empty() ? inputs[i] : copies[i];
            anyFlushed = anyFlushed || !copies[i].empty();
        }
    }
    if (anyFlushed && std::any_of(problem.graph.nodes.begin(), problem.graph.nodes.end(), computes)) {
        const Problem flushed{problem.graph, inputs, problem.initial, problem.roundedInputs};
        GraphLimits limits(flushed, profile);
        const Examination other = examine(limits, actual);
        for (std::size_t index = 0; index < other.outputs().size(); ++index) {
            examination.outputs()[index].takeBetterOf(other.outputs()[index]);
        }
    }
}

/// Bytes past the tensor that no longer hold what they did.
Index strayBytesIn(const OutputBuffer& buffer, const TensorDesc& tensor) {
    Index changed = 0;
    for (std::size_t i = tensor.totalBytes;
         buffer.checkUntouched && i < std::min(buffer.initial.size(), buffer.actual.size()); ++i) {
        changed += buffer.initial[i] != buffer.actual[i] ? 1 : 0;
    }
    return changed;
}

std::string arithmeticOf(const Graph& graph, const Profile& profile) {
    std::optional<model::Allowances> common;
    for (const GraphNode& node : graph.nodes) {
        if (node.desc && common.value_or(profile.inForce(*node.desc)) != profile.inForce(*node.desc)) {
            return profile.text();
        }
        common = node.desc ? profile.inForce(*node.desc) : common;
    }
    return common.value_or(model::Allowances()).text();
}

/// Says of each output that did not fail whether it was checked. This may change the arithmetic of `limits`.
void findDoubts(Verdict& verdict, GraphLimits& limits, const Examination& examination, std::span<const Tensor> actual,
                bool isGraph) {
    std::vector<std::size_t> farOutputs;
    for (std::size_t index = 0; index < verdict.tensors.size(); ++index) {
        TensorVerdict& tensor = verdict.tensors[index];
        const Comparison& output = examination.outputs()[index];
        const Distance distance(output);
        const std::uint8_t* marks = output.limits().exact().undefined;
        // One output of an operator may be undefined where the others say all, as unused coordinates are.
        if (std::find(marks, marks + output.count(), 0) == marks + output.count() &&
            (isGraph || verdict.unconstrainedShare() == 1)) {
            tensor.doubt =
                "DirectML leaves all its elements undefined for these inputs, so any values would pass. Inputs "
                "that it defines would settle it.";
        } else if (distance.isFar && !verdict.overflowingNode.empty()) {
            tensor.doubt =
                fmt::format("it is far from the true values, and passes only because node {} overflows its type. "
                            "A wider type there, or smaller inputs, would settle it.",
                            verdict.overflowingNode);
        } else if (distance.isFar && limits.hasNarrowSums()) {
            farOutputs.push_back(index);
        } else if (distance.isFar && isGraph && verdict.estimated) {
            tensor.doubt =
                "it is far from the true values, and passes only because limits grow wide along so many nodes. "
                "Judging the nodes one by one would settle it.";
        }
        if (tensor.doubt.empty() && distance.isMostlyFar) {
            tensor.doubt =
                "most of it is far from the true values, and passes only because an undefined value, an overflow "
                "or a cancellation leaves it open. Ordinary inputs would settle it.";
        }
    }
    if (!farOutputs.empty()) {
        limits.allow({});
        const Examination plain = examine(limits, actual);
        for (const std::size_t index : farOutputs) {
            if (plain.outputs()[index].ratioAt(plain.outputs()[index].worst()) > 1) {
                verdict.tensors[index].doubt =
                    "it is far from the true values, and only a narrow accumulator that stalls or overflows allows "
                    "that. "
                    "Shorter sums, smaller values or a declared float32 accumulator would settle it.";
            }
        }
    }
}

Verdict answer(const Problem& problem, std::span<const OutputBuffer> buffers, const Profile& profile, bool isGraph) {
    GraphLimits limits(problem, profile);
    const std::vector<Slot> slots = slotsOf(problem.graph, FieldKind::Output);
    std::vector<Tensor> actual(slots.size());
    for (std::size_t index = 0; index < slots.size(); ++index) {
        if (const TensorDesc* tensor = slots[index].tensor) {
            requireBufferSize(slots[index], std::ssize(buffers[index].actual));
            actual[index] = tensor->view(buffers[index].actual.data());
        }
    }
    Examination examination = examine(limits, actual);
    if (examination.anyFails()) {
        allowFlushedInputs(problem, profile, actual, examination);
    }

    Verdict verdict{.arithmetic = arithmeticOf(problem.graph, profile),
                    .estimated = limits.isEstimate(),
                    .overflowingNode = limits.overflowingNode()};
    for (std::size_t index = 0; index < slots.size(); ++index) {
        if (slots[index].tensor == nullptr) {
            continue;
        }
        const Comparison& output = examination.outputs()[verdict.tensors.size()];
        TensorVerdict& tensor = verdict.tensors.emplace_back(output.verdict());
        tensor.name = slots[index].name;
        tensor.isCountExact = examination.hasExactCounts();
        tensor.likelyCauses = likelyCauses(output, tensor, buffers[index].initial);
        tensor.strayBytes = strayBytesIn(buffers[index], *slots[index].tensor);
        if (tensor.strayBytes > 0) {
            tensor.likelyCauses.insert(tensor.likelyCauses.begin(),
                                       fmt::format("wrote past the tensor ({} bytes)", tensor.strayBytes));
        }
    }
    if (examination.anyFails()) {
        verdict.readings = readingsBehind(problem, examination);
        if (std::string terms = termsBehind(problem, examination.outputs()[0]); !terms.empty()) {
            verdict.tensors[0].likelyCauses.push_back(std::move(terms));
        } else if (const std::optional<Profile> wider = shortcutThatExplains(limits, examination, actual)) {
            verdict.passesUnder = arithmeticOf(problem.graph, *wider);
        }
    } else {
        findDoubts(verdict, limits, examination, actual, isGraph);
    }
    return verdict;
}

void requireOnePerSlot(const char* what, std::size_t given, const OperatorDesc& desc, FieldKind direction) {
    const std::size_t slots = slotsOf(desc, direction).size();
    require(given == slots, what, given, "DML_OPERATOR_{} takes {}, absent tensors included", desc.schema->name, slots);
}

void requireJudgeable(const Graph& graph, std::size_t inputs) {
    require(inputs == graph.inputs.size(), "the number of inputs", inputs, "the graph has {}", graph.inputs.size());
    for (const auto& [name, source] : graph.outputs) {
        require(source && graph.tensorAt(*source) != nullptr, "the graph's output", name,
                "it must come from an operator");
    }
}

Verdict judgeOn(Problem problem, std::span<const OutputBuffer> outputs, const Profile& profile, bool isGraph) {
    for (const OutputBuffer& output : outputs) {
        problem.initial.push_back(output.initial);
    }
    Verdict verdict;
    onOracleThreads([&] { verdict = answer(problem, outputs, profile, isGraph); });
    return verdict;
}

std::vector<ElementLimits> allLimitsOf(const Graph& graph, std::span<const Bytes> inputs, const Profile& profile) {
    std::vector<ElementLimits> all;
    onOracleThreads([&] {
        const Problem problem{graph, inputs, std::vector<Bytes>(graph.outputs.size())};
        GraphLimits limits(problem, profile);
        limits.studyEarlierNodes();
        for (std::size_t index = 0; index < limits.outputCount(); ++index) {
            if (limits.output(index) != nullptr) {
                limits.output(index)->wantAll();
            }
        }
        limits.bound(model::Depth::Orders);
        for (std::size_t index = 0; index < limits.outputCount(); ++index) {
            if (const ops::Limits* output = limits.output(index)) {
                ElementLimits& found = all.emplace_back(ElementLimits{graph.outputs[index].name});
                for (Index i = 0; i < output->count(); ++i) {
                    found.exact.push_back(output->exactAt(i));
                    found.limit.push_back(limitOf(*output, i, limits.roundsOutput(index)));
                }
            }
        }
    });
    return all;
}

} // namespace

Verdict judge(const OperatorDesc& desc, std::span<const Bytes> inputs, std::span<const OutputBuffer> outputs,
              const Profile& profile) {
    requireOnePerSlot("The number of inputs", inputs.size(), desc, FieldKind::Input);
    requireOnePerSlot("The number of outputs", outputs.size(), desc, FieldKind::Output);
    return judgeOn({Graph::of(desc), inputs}, outputs, profile, false);
}

Verdict judgeGraph(const Graph& graph, std::span<const Bytes> inputs, std::span<const OutputBuffer> outputs,
                   const Profile& profile, const std::set<Index>& roundedInputs) {
    requireJudgeable(graph, inputs.size());
    require(outputs.size() == graph.outputs.size(), "the number of outputs", outputs.size(), "the graph has {}",
            graph.outputs.size());
    return judgeOn({graph, inputs, {}, roundedInputs}, outputs, profile, true);
}

std::vector<ElementLimits> limitsOf(const OperatorDesc& desc, std::span<const Bytes> inputs, const Profile& profile) {
    requireOnePerSlot("The number of inputs", inputs.size(), desc, FieldKind::Input);
    return allLimitsOf(Graph::of(desc), inputs, profile);
}

std::vector<ElementLimits> limitsOf(const Graph& graph, std::span<const Bytes> inputs, const Profile& profile) {
    requireJudgeable(graph, inputs.size());
    return allLimitsOf(graph, inputs, profile);
}

std::string describeBound(OperatorType type) {
    return ops::Definitions::of(type).accuracy;
}

} // namespace dmlref::oracle
