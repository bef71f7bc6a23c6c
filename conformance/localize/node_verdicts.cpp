#include "localize/node_verdicts.h"

#include "format/names.h"

#include <algorithm>
#include <cmath>

namespace dmlref::conformance {
namespace {

/// Infinite between a number and what is none, and between different infinities; 0 between NaNs.
double distanceBetween(double a, double b) {
    if (a == b || (std::isnan(a) && std::isnan(b))) {
        return 0;
    }
    return std::isfinite(a) && std::isfinite(b) ? std::abs(a - b) : INFINITY;
}

} // namespace

double relativeError(const format::Buffer& actual, const format::Buffer& reference) {
    double errors = 0;
    double values = 0;
    for (Index offset = 0; offset < reference.count; ++offset) {
        const double value = reference.at(offset).as<double>();
        const double error = actual.isIgnored(offset) ? 0 : distanceBetween(actual.at(offset).as<double>(), value);
        errors += error * error;
        values += std::isfinite(value) ? value * value : 0;
    }
    return errors == 0 ? 0 : std::sqrt(errors / values);
}

void NodeVerdicts::record(const Nodes& nodes, const Outcome& outcome) {
    if (outcome.status != Status::Pass) {
        return;
    }
    errorOverBounds_[nodes.back()] = outcome.errorOverBound.value_or(0);
    passing_.insert(nodes.begin(), nodes.end());
    anyEstimated_ = anyEstimated_ || outcome.verdict.estimated;
    if (!bluntest_ || outcome.verdict.resolution() > bluntest_->verdict.resolution()) {
        bluntest_ = outcome;
    }
}

void NodeVerdicts::blame(Index node, Outcome failure) {
    // What is an output of the graph goes by the graph's name for it.
    const std::vector<GraphSource> values = parts_.outputsOf(node);
    std::vector<oracle::TensorVerdict>& tensors = failure.verdict.tensors;
    for (const GraphOutput& output : parts_.graph().outputs) {
        const auto value = std::find(values.begin(), values.end(), *output.source);
        if (value != values.end() && tensors.size() == values.size()) {
            tensors[value - values.begin()].name = output.name;
        }
    }
    name(node, "is the first to fail", std::move(failure));
}

void NodeVerdicts::blame(Index node, const Nodes& subgraph, std::string_view how, Outcome failure) {
    constexpr std::size_t mostListed = 12;
    std::vector<std::string>& names = localization_.failingSubgraph;
    for (const Index member : subgraph) {
        names.push_back(parts_.graph().nodes[member].name);
    }
    std::vector<std::string> listed = names;
    if (listed.size() > mostListed) {
        listed.resize(mostListed);
        listed.back() = "...";
    }
    name(node,
         fmt::format("{} the subgraph of {} node{} ({})", how, names.size(), names.size() == 1 ? "" : "s",
                     format::joined(listed)),
         std::move(failure));
}

void NodeVerdicts::name(Index node, const std::string& how, Outcome failure) {
    failingNode_ = node;
    localization_.firstFailingNode = parts_.graph().nodes[node].name;
    if (failure.errorOverBound) {
        errorOverBounds_[node] = *failure.errorOverBound;
    }
    failure.message = fmt::format("{} {}: {}", parts_.graph().describe(node), how, failure.message);
    adopt(std::move(failure));
}

void NodeVerdicts::passByNodes(bool isEstimate) {
    adopt(bluntest_.value());
    outcome_.verdict.estimated = anyEstimated_ || isEstimate;
    for (const auto& judged : errorOverBounds_) {
        outcome_.errorOverBound = std::max(outcome_.errorOverBound.value_or(0), judged.second);
    }
}

void NodeVerdicts::adopt(Outcome ofPart) {
    outcome_ = std::move(ofPart);
    outcome_.operatorName = whole_.operatorName;
    outcome_.dataType = whole_.dataType;
    outcome_.verdict.overflowingNode = whole_.verdict.overflowingNode;
}

void NodeVerdicts::trace(const Values& values, const Values& reference) {
    for (const Index index : parts_.operators()) {
        std::optional<double> error;
        for (const GraphSource value : parts_.outputsOf(index)) {
            if (values.contains(value)) {
                error = std::max(error.value_or(0), relativeError(values.at(value), reference.at(value)));
            }
        }
        if (error) {
            const GraphNode& node = parts_.graph().nodes[index];
            const auto own = errorOverBounds_.find(index);
            localization_.trace.push_back({node.name, node.desc->schema->name, *error,
                                           own != errorOverBounds_.end() ? std::optional(own->second) : std::nullopt,
                                           failingNode_ == index});
        }
    }
}

Outcome NodeVerdicts::finish(Localization::Method method) {
    localization_.method = method;
    localization_.nodes = std::ssize(parts_.operators());
    localization_.passingNodes = std::ssize(passing_);
    if (outcome_.status == Status::Skip && !passing_.empty()) {
        outcome_.message += "; the nodes that it runs alone pass";
    } else if (outcome_.status != Status::Pass && !failingNode_ && allPass()) {
        outcome_.message += "; every node passes, and no smaller subgraph was found to fail";
    }
    outcome_.localization = std::move(localization_);
    return std::move(outcome_);
}

} // namespace dmlref::conformance
