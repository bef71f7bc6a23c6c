// verdict = compare(limits, result), with no more limits worked out than it takes.
#pragma once

#include "oracle/comparison.h"
#include "oracle/graph_limits.h"

namespace dmlref::oracle {

/// A backend's outputs against one GraphLimits. It is valid until that changes its arithmetic.
class Examination {
public:
    /// `actual` has a view for each output of the graph; that of an absent one is ignored.
    Examination(GraphLimits& limits, std::span<const Tensor> actual);

    /// One for each output that is present.
    std::span<Comparison> outputs() { return outputs_; }
    std::span<const Comparison> outputs() const { return outputs_; }

    /// With its full limits.
    void rateSample();
    /// The same verdict for less: the orders of a product's sums are studied for a few runs, which give the figures,
    /// and for the others only if they fail without.
    void rateSampleQuickly();
    /// After the sample, all other elements that differ.
    void rateRest();

    bool anyFails() const;
    bool isSampleStudied() const;
    /// False when a failure was certain, and many elements were then held to the smaller limits of their moments alone.
    bool hasExactCounts() const { return hasExactCounts_; }

private:
    /// Rates the elements that `want` asks for.
    void rate(model::Depth depth, FunctionRef<void(Comparison&)> want);
    /// Its two steps.
    void choose(FunctionRef<void(Comparison&)> want);
    void rateWanted(model::Depth depth);

    /// Rates elements of the sample, and asks how their rows hang together.
    void rateInSample(model::Depth depth, FunctionRef<bool(const Comparison&, Index position)> isChosen);

    GraphLimits& limits_;
    std::vector<Comparison> outputs_;
    bool hasExactCounts_ = true;
};

/// Examines all, and before it gives up on a graph it studies its earlier nodes.
Examination examine(GraphLimits& limits, std::span<const Tensor> actual);

} // namespace dmlref::oracle
