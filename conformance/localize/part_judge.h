#pragma once

#include "judging/judge.h"
#include "localize/parts.h"

namespace dmlref::conformance {

/// Runs and judges the parts of one graph, and remembers what that shows of the backend.
class PartJudge {
public:
    /// Without a backend, nothing can be run. `whole` is the outcome of the graph itself, and must outlive this.
    PartJudge(const GraphParts& parts, Judge& judge, Backend* backend, const Outcome& whole);

    /// Unsupported without a backend, and once the backend has broken down too often over parts.
    format::Result run(const Part& part);
    Outcome judge(const Part& part, format::Result result);
    Outcome check(const Part& part) { return judge(part, run(part)); }
    /// Calls `body` with the index of each group of nodes; on all threads, if they are small. It may call `judge`.
    void forEachAtOnce(std::span<const Nodes> groups, FunctionRef<void(Index)> body) const;

    /// Runs a node alone on `inputs`, and adds what it computed to `outputs`. A graph of one node is tried first, as it
    /// has the node's name and takes the backend's path for graphs.
    Outcome checkAlone(Index node, const Values& inputs, Values& outputs);

    /// Judges a result that was computed within a larger graph. A backend may write an intermediate rounded, and go on
    /// with the wider value that it has in a register. `plain` is the outcome without that allowance, if it is known.
    Outcome judgeWithWiderInputs(const Part& part, const format::Result& result, std::optional<Outcome> plain);
    /// Whether a result has passed only by that allowance.
    bool keepsValuesWider() const { return keepsValuesWider_; }

    /// Whether a part failed as the whole graph could have. One that is refused, where the whole ran, shows nothing.
    bool isFault(const Outcome& outcome) const;

private:
    const GraphParts& parts_;
    Judge& judge_;
    Backend* backend_;
    const Outcome& whole_;
    bool isWholeSkipped_;
    bool takesGraphs_;
    bool keepsValuesWider_ = false;
    Index breakdownsLeft_;
};

} // namespace dmlref::conformance
