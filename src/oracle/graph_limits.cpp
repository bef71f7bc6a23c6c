#include "oracle/graph_limits.h"

#include "ops/attention/cache.h"
#include "ops/graph_values.h"

namespace dmlref::oracle {
namespace {

using model::Depth;

/// Errors are carried through a sum as if they were independent of its weights. Over more sums in a row than a backend
/// fuses, that is no longer a derivation.
constexpr int mostSumsInDerivedChain = 4;

/// A larger product that feeds other nodes has the orders of all its sums studied only if some show a pattern.
constexpr Index mostSumsAlwaysStudied = 1 << 14;

/// Whether the order of the terms adds much to the limits of a sample.
bool showsPattern(Dispatch& dispatch) {
    ops::Limits& output = *dispatch.output(0);
    const std::vector<Index> sample = sampleOf(output.count());
    std::vector<double> byMoments;
    for (const Index i : sample) {
        output.want(i);
    }
    dispatch.bound(Depth::Moments);
    for (const Index i : sample) {
        byMoments.push_back(output.errorAt(i).limit());
    }
    dispatch.bound(Depth::Orders);
    std::size_t grown = 0;
    for (std::size_t k = 0; k < sample.size(); ++k) {
        grown += output.errorAt(sample[k]).limit() > 3 * byMoments[k] ? 1 : 0;
    }
    return grown > sample.size() / 64;
}

Intermediate::Rounding roundingOf(const Dispatch& dispatch, const OperatorDesc& desc) {
    using enum Intermediate::Rounding;
    return !dispatch.rounds() ? None : ops::scattersRoundings(desc) ? Scattered : Alike;
}

} // namespace

void requireBufferSize(const Slot& slot, Index bytes) {
    const Index needed = bytesOf(slot.tensor->type, slot.tensor->bufferElements());
    require(bytes >= needed, fmt::format("The size of {}'s buffer", slot.name), bytes, "its elements take {} bytes",
            needed);
}

std::vector<Index> sampleOf(Index count, Index runs) {
    std::vector<Index> sample;
    for (Index run = 0; run < runs; ++run) {
        const Index begin = count * run / runs;
        const Index room = count * (run + 1) / runs - begin;
        // At a place in its stretch that no period of the tensor follows; the last run ends with the tensor.
        const Index slack = std::max<Index>(room - sampleRunLength, 0);
        const Index first = begin + (run == runs - 1 ? slack : run * 2654435761 % (slack + 1));
        for (Index i = first; i < first + std::min(room, sampleRunLength); ++i) {
            sample.push_back(i);
        }
    }
    return sample;
}

GraphLimits::GraphLimits(const Problem& problem, Profile profile) : problem_(problem), profile_(std::move(profile)) {
    evaluate();
}

std::unique_ptr<Dispatch> GraphLimits::dispatchOf(Index index,
                                                  const std::map<GraphSource, Intermediate>& values) const {
    const Graph& graph = problem_.graph;
    const GraphNode& node = graph.nodes[index];
    // The desc is checked as it is, so that a refusal names the caller's own values.
    const ops::Operator op(*node.desc);
    const bool readsBits = ops::Definitions::of(node.desc->type()).readsBits;
    std::vector<Intermediate> inputs(op.inputs().size());
    for (std::size_t position = 0; position < inputs.size(); ++position) {
        const Slot& slot = op.inputs()[position];
        const std::optional<GraphSource>& source = node.inputs.at(position);
        if (slot.tensor == nullptr) {
            continue;
        }
        require(source.has_value(), slot.name, "unconnected", "an edge must lead to it");
        if (const TensorDesc* written = graph.tensorAt(*source)) {
            requireBufferSize(slot, static_cast<Index>(written->totalBytes));
            inputs[position] =
                values.at(*source).readAs(readsBits ? unsignedTypeOf(slot.tensor->type) : slot.tensor->type);
            continue;
        }
        require(source->isGraphInput() || !graph.nodes[source->node].desc, slot.name, "fed by an absent tensor",
                "an edge must start at one that is present");
        const Bytes bytes =
            source->isGraphInput() ? problem_.inputs[source->index] : graph.nodes[source->node].constant.bytes;
        requireBufferSize(slot, std::ssize(bytes));
        const bool isRounded = source->isGraphInput() && problem_.roundedInputs.contains(source->index) &&
                               isFloat(slot.tensor->type) && slot.tensor->type != DataType::Float64 && !readsBits;
        inputs[position] = isRounded ? Intermediate::roundingsIn(bytes, *slot.tensor) : bytes;
    }
    std::vector<std::vector<std::byte>> caches;
    for (const Slot& slot : op.outputs()) {
        const bool isCache = slot.tensor != nullptr && ops::isReadToo(*node.desc, slot);
        caches.push_back(isCache ? ops::initialValueOf(graph, {index, std::ssize(caches)}, problem_.initial)
                                 : std::vector<std::byte>());
    }
    return std::make_unique<Dispatch>(*node.desc, std::move(inputs), std::vector<Bytes>(caches.begin(), caches.end()),
                                      profile_.inForce(*node.desc));
}

void GraphLimits::boundEverything(Dispatch& dispatch, const OperatorDesc& desc) {
    bool studies = studiesEarlierNodes_;
    if (studies && ops::Definitions::of(desc.type()).multipliesMatrices && dispatch.output(0) != nullptr &&
        dispatch.output(0)->count() > mostSumsAlwaysStudied && !ops::Definitions::of(desc.type()).isEstimate) {
        studies = showsPattern(dispatch);
        earlierNodesAreEstimates_ = earlierNodesAreEstimates_ || !studies;
    }
    for (Index slot = 0; slot < dispatch.outputCount(); ++slot) {
        if (dispatch.output(slot) != nullptr) {
            dispatch.output(slot)->wantAll();
        }
    }
    // A recurrent operator's moments say nothing about its steps.
    dispatch.bound(studies || ops::Definitions::of(desc.type()).isEstimate ? Depth::Orders : Depth::Moments);
    askedAbout_ = askedAbout_ | dispatch.arithmetic().askedAbout();
    earlierNodesSum_ = earlierNodesSum_ || dispatch.work() == ops::Work::Sums;
    earlierNodesAreEstimates_ = earlierNodesAreEstimates_ || dispatch.isEstimate();
}

void GraphLimits::noteArithmetic(const Dispatch& dispatch, const OperatorDesc& desc) {
    const bool sums = dispatch.work() == ops::Work::Sums;
    sums_ = sums_ || sums;
    for (const FieldValue& field : desc.fields) {
        for (const TensorDesc& tensor : field.tensors) {
            types_ |= typeSet({tensor.type});
        }
    }
    hasNarrowSums_ = hasNarrowSums_ || (sums && dispatch.arithmetic().hasNarrowSums());
    multipliesMatrices_ = multipliesMatrices_ || ops::Definitions::of(desc.type()).multipliesMatrices;
}

void GraphLimits::evaluate() {
    const Graph& graph = problem_.graph;
    last_.clear();
    intermediateElements_ = 0;
    hasNarrowSums_ = earlierNodesAreEstimates_ = false;
    overflowingNode_.clear();
    std::map<GraphSource, Index> readers;
    for (const GraphNode& node : graph.nodes) {
        for (const std::optional<GraphSource>& source : node.inputs) {
            readers[source.value_or(GraphSource{})] += source ? 1 : 0;
        }
    }
    for (const GraphOutput& output : graph.outputs) {
        if (output.source && graph.tensorAt(*output.source) != nullptr) {
            last_[output.source->node];
        }
    }
    std::map<GraphSource, Intermediate> values;
    std::vector<int> sumsBefore(graph.nodes.size());
    for (const Index index : executionOrder(graph)) {
        const GraphNode& node = graph.nodes[index];
        if (!node.desc) {
            continue;
        }
        std::unique_ptr<Dispatch> dispatch;
        try {
            dispatch = dispatchOf(index, values);
        } catch (const InvalidArgument& refusal) {
            const bool isAlone = graph.nodes.size() == 1 && node.name.empty();
            throw InvalidArgument(isAlone ? refusal.what()
                                          : fmt::format("{}: {}", graph.labelOf(index), refusal.what()));
        }
        noteArithmetic(*dispatch, *node.desc);
        for (const std::optional<GraphSource>& source : node.inputs) {
            if (source && values.contains(*source)) {
                sumsBefore[index] =
                    std::max(sumsBefore[index], values.at(*source).errors() ? sumsBefore[source->node] : 0);
                if (--readers[*source] == 0) {
                    values.erase(*source);
                }
            }
        }
        sumsBefore[index] += dispatch->work() == ops::Work::Sums ? 1 : 0;
        earlierNodesAreEstimates_ = earlierNodesAreEstimates_ || sumsBefore[index] > mostSumsInDerivedChain;

        bool isBounded = false;
        for (Index slot = 0; slot < dispatch->outputCount(); ++slot) {
            if (ops::Limits* limits = dispatch->output(slot); limits != nullptr && readers[{index, slot}] > 0) {
                if (!std::exchange(isBounded, true)) {
                    boundEverything(*dispatch, *node.desc);
                }
                const Intermediate value(*limits, *graph.tensorAt({index, slot}), roundingOf(*dispatch, *node.desc),
                                         dispatch->arithmetic());
                if (value.overflows() && overflowingNode_.empty()) {
                    overflowingNode_ = node.name.empty() ? fmt::format("{}", index) : node.name;
                }
                values.emplace(GraphSource{index, slot}, value);
                intermediateElements_ += limits->count();
            }
        }
        if (last_.contains(index)) {
            last_[index] = std::move(dispatch);
        }
    }
}

ops::Limits* GraphLimits::output(std::size_t index) const {
    const std::optional<GraphSource>& source = problem_.graph.outputs[index].source;
    return source && problem_.graph.tensorAt(*source) != nullptr ? last_.at(source->node)->output(source->index)
                                                                 : nullptr;
}

bool GraphLimits::roundsOutput(std::size_t index) const {
    return last_.at(problem_.graph.outputs[index].source->node)->rounds();
}

bool GraphLimits::isRecurrentOutput(std::size_t index) const {
    return ops::Definitions::of(problem_.graph.nodes[problem_.graph.outputs[index].source->node].desc->type())
        .isEstimate;
}

bool GraphLimits::endsInProducts() const {
    return std::all_of(last_.begin(), last_.end(), [&](const auto& entry) {
        const ops::Definition& definition = ops::Definitions::of(problem_.graph.nodes[entry.first].desc->type());
        return definition.multipliesMatrices && !definition.isEstimate;
    });
}

bool GraphLimits::hasFloors() const {
    return std::all_of(last_.begin(), last_.end(),
                       [&](const auto& entry) { return ops::hasFloors(*problem_.graph.nodes[entry.first].desc); });
}

void GraphLimits::bound(Depth depth) {
    for (const auto& entry : last_) {
        entry.second->bound(depth);
        askedAbout_ = askedAbout_ | entry.second->arithmetic().askedAbout();
    }
}

void GraphLimits::allow(Profile profile) {
    profile_ = std::move(profile);
    if (intermediateElements_ > 0) {
        return evaluate();
    }
    hasNarrowSums_ = false;
    for (const auto& [node, dispatch] : last_) {
        dispatch->allow(profile_.inForce(*problem_.graph.nodes[node].desc));
        noteArithmetic(*dispatch, *problem_.graph.nodes[node].desc);
    }
}

bool GraphLimits::studyEarlierNodes() {
    if (!earlierNodesSum_ || std::exchange(studiesEarlierNodes_, true)) {
        return false;
    }
    evaluate();
    return true;
}

bool GraphLimits::isEstimate() const {
    return earlierNodesAreEstimates_ ||
           std::any_of(last_.begin(), last_.end(), [](const auto& entry) { return entry.second->isEstimate(); });
}

} // namespace dmlref::oracle
