#include "oracle/readings.h"

#include "ops/open_points.h"

namespace dmlref::oracle {
namespace {

/// Whether the other reading at one node moves every failing element by more than its limit.
bool changesFailures(const Problem& problem, Index node, const ops::Reading& reading, const Examination& examination) {
    Graph graph = problem.graph;
    ops::Variant variant{*graph.nodes[node].desc};
    reading.vary(variant);
    graph.nodes[node].desc = variant.desc;
    std::vector<Bytes> inputs(problem.inputs.begin(), problem.inputs.end());
    std::vector<std::vector<std::byte>> copies;
    const std::vector<Slot> slots = graph.nodes[node].slots(FieldKind::Input);
    for (std::size_t slot = 0; variant.change && slot < slots.size(); ++slot) {
        const std::optional<GraphSource>& source = graph.nodes[node].inputs[slot];
        if (slots[slot].tensor == nullptr || !source->isGraphInput()) {
            continue;
        }
        Bytes& bytes = inputs[source->index];
        bytes = copies.emplace_back(bytes.begin(), bytes.end());
        const Tensor values =
            Tensor::over(bytes.data(), slots[slot].tensor->type, {slots[slot].tensor->bufferElements()});
        for (Index i = 0; i < values.count(); ++i) {
            const double before = values.load<double>(i);
            if (const double after = variant.change(slots[slot], before); after != before) {
                values.store(i, after);
            }
        }
    }
    const Problem varied{graph, inputs, problem.initial};
    const GraphLimits other(varied, {});
    const Comparison* comparison = examination.outputs().data();
    for (std::size_t index = 0; index < other.outputCount(); ++index) {
        if (other.output(index) == nullptr) {
            continue;
        }
        for (Index i = 0; i < comparison->count(); ++i) {
            if (comparison->ratioAt(i) <= 1) {
                continue;
            }
            const double ours = comparison->exactAt(i);
            const double theirs = other.output(index)->exactAt(i);
            if (ours == theirs || (std::isnan(ours) && std::isnan(theirs)) ||
                std::abs(ours - theirs) <= comparison->widthAt(i)) {
                return false;
            }
        }
        ++comparison;
    }
    return true;
}

/// Without another reading to run, all that a node's output holds may depend on the point.
bool reachesFailures(const Problem& problem, Index node, const ops::Reading& reading, const Examination& examination) {
    const Graph& graph = problem.graph;
    const Comparison* comparison = examination.outputs().data();
    for (const GraphOutput& output : graph.outputs) {
        if (!output.source || graph.tensorAt(*output.source) == nullptr) {
            continue;
        }
        const bool isOther = output.source->node != node ||
                             (reading.output != nullptr &&
                              graph.nodes[node].slots(FieldKind::Output)[output.source->index].name != reading.output);
        if (isOther && comparison->ratioAt(comparison->worst()) > 1) {
            return false;
        }
        ++comparison;
    }
    // Such a point bears on the whole output, so a fault in a few elements is another one.
    for (const Comparison& output : examination.outputs()) {
        Index failing = 0;
        output.forEachOffBy(0, [&](Index i) { failing += output.ratioAt(i) > 1 ? 1 : 0; });
        if (failing * 8 >= output.count()) {
            return true;
        }
    }
    return false;
}

} // namespace

std::vector<Reading> readingsBehind(const Problem& problem, const Examination& examination) {
    const auto hasFailingElement = [](const Comparison& output) { return output.ratioAt(output.worst()) > 1; };
    std::vector<Reading> found;
    if (std::none_of(examination.outputs().begin(), examination.outputs().end(), hasFailingElement)) {
        return found;
    }
    // Of a graph, only the nodes that give its outputs: judging a node alone names those of the others.
    std::set<Index> nodes;
    for (const GraphOutput& output : problem.graph.outputs) {
        if (output.source && problem.graph.tensorAt(*output.source) != nullptr) {
            nodes.insert(output.source->node);
        }
    }
    for (const ops::Reading& reading : ops::allReadings()) {
        const auto isBehind = [&](Index node) {
            const OperatorDesc& desc = *problem.graph.nodes[node].desc;
            return std::count(reading.operators.begin(), reading.operators.end(), desc.type()) != 0 &&
                   reading.applies(desc) &&
                   (reading.vary != nullptr ? changesFailures : reachesFailures)(problem, node, reading, examination);
        };
        if (std::any_of(nodes.begin(), nodes.end(), isBehind)) {
            found.push_back({reading.id, reading.text()});
        }
    }
    return found;
}

} // namespace dmlref::oracle
