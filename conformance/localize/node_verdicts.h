#pragma once

#include "judging/outcome.h"
#include "localize/parts.h"

namespace dmlref::conformance {

/// Gathers the outcomes of a graph's parts into that of the graph.
class NodeVerdicts {
public:
    /// Both must outlive this. `whole` is the outcome from end to end.
    NodeVerdicts(const GraphParts& parts, const Outcome& whole) : parts_(parts), whole_(whole), outcome_(whole) {}

    /// Of the last of these nodes, judged together with the others. Only a pass counts.
    void record(const Nodes& nodes, const Outcome& outcome);
    bool allPass() const { return passing_.size() == parts_.operators().size(); }
    bool anyEstimated() const { return anyEstimated_; }

    /// Once the outcome from end to end has changed.
    void adoptWhole() { outcome_ = whole_; }
    /// These three replace the outcome from end to end. `how` ends in the place for "the subgraph of 2 nodes (a, b)".
    void blame(Index node, Outcome failure);
    void blame(Index node, const Nodes& subgraph, std::string_view how, Outcome failure);
    /// Once all nodes pass.
    void passByNodes(bool isEstimate);

    bool hasBlamed() const { return failingNode_.has_value(); }
    /// Whether the graph fails or is inconclusive, as things stand.
    bool isAmiss() const { return outcome_.status == Status::Fail || outcome_.status == Status::Inconclusive; }
    void trace(const Values& values, const Values& reference);
    Outcome finish(Localization::Method method);

private:
    void name(Index node, const std::string& how, Outcome failure);
    void adopt(Outcome ofPart);

    const GraphParts& parts_;
    const Outcome& whole_;
    Outcome outcome_;
    Localization localization_;
    std::set<Index> passing_;
    std::map<Index, double> errorOverBounds_;
    /// Of the passing node with the worst resolution.
    std::optional<Outcome> bluntest_;
    bool anyEstimated_ = false;
    std::optional<Index> failingNode_;
};

/// The distance from the reference as a share of it, both as root mean squares.
double relativeError(const format::Buffer& actual, const format::Buffer& reference);

} // namespace dmlref::conformance
