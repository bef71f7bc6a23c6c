// limits = bound(graph, inputs, arithmetic). A single operator is a graph of one node. Nothing here sees a result.
#pragma once

#include "core/graph.h"
#include "oracle/dispatch.h"
#include "oracle/profile.h"

#include <set>

namespace dmlref::oracle {

/// What is to be computed. It refers to the caller's memory.
struct Problem {
    const Graph& graph;
    /// One for each input of the graph.
    std::span<const Bytes> inputs;
    /// One for each output: what it held before, or nothing.
    std::vector<Bytes> initial;
    /// The inputs that are roundings of wider values.
    std::set<Index> roundedInputs = {};
};

class GraphLimits {
public:
    /// Computes the true results. Throws InvalidArgument for an invalid graph, or a buffer that is too small.
    GraphLimits(const Problem& problem, Profile profile);

    /// By the graph's output; null for an absent tensor. Valid until `allow` or `studyEarlierNodes` is called.
    ops::Limits* output(std::size_t index) const;
    /// Whether the output's node may round its results once more when it stores them.
    bool roundsOutput(std::size_t index) const;

    bool isRecurrentOutput(std::size_t index) const;
    std::size_t outputCount() const { return problem_.graph.outputs.size(); }

    /// Sets the limits of the outputs' wanted elements.
    void bound(model::Depth depth);

    void allow(Profile profile);
    /// The sums of nodes that feed others are at first bounded by their moments alone, which gives smaller limits. This
    /// studies their orders too. Returns false when there is nothing to study.
    bool studyEarlierNodes();

    const Problem& problem() const { return problem_; }
    const Profile& profile() const { return profile_; }
    /// The number of elements that nodes hand to others.
    Index intermediateElements() const { return intermediateElements_; }
    /// Those of all tensors.
    TypeSet types() const { return types_; }
    bool sums() const { return sums_; }
    bool multipliesMatrices() const { return multipliesMatrices_; }
    /// Whether every output comes from a matrix product that is not recurrent.
    bool endsInProducts() const;
    /// Whether `bound` serves Depth::Floors.
    bool hasFloors() const;
    /// Arithmetic::askedAbout, for all limits so far.
    model::Allowances askedAbout() const { return askedAbout_; }
    /// Whether some sum may stall or overflow in a narrow accumulator.
    bool hasNarrowSums() const { return hasNarrowSums_; }
    bool isEstimate() const;
    const std::string& overflowingNode() const { return overflowingNode_; }

private:
    void evaluate();
    std::unique_ptr<Dispatch> dispatchOf(Index node, const std::map<GraphSource, Intermediate>& values) const;
    void boundEverything(Dispatch& dispatch, const OperatorDesc& desc);
    void noteArithmetic(const Dispatch& dispatch, const OperatorDesc& desc);

    const Problem& problem_;
    Profile profile_;
    bool studiesEarlierNodes_ = false;
    /// By node, those that give an output of the graph.
    std::map<Index, std::unique_ptr<Dispatch>> last_;

    Index intermediateElements_ = 0;
    TypeSet types_ = 0;
    model::Allowances askedAbout_;
    bool sums_ = false;
    bool earlierNodesSum_ = false;
    bool multipliesMatrices_ = false;
    bool hasNarrowSums_ = false;
    bool earlierNodesAreEstimates_ = false;
    std::string overflowingNode_;
};

/// Throws InvalidArgument unless a buffer of this size holds the elements of a tensor.
void requireBufferSize(const Slot& slot, Index bytes);

inline constexpr Index sampleRunLength = 32;
inline constexpr Index fullSample = 1024;

/// Elements in short runs, spread over a tensor. They depend on nothing but its size.
std::vector<Index> sampleOf(Index count, Index runs = fullSample / sampleRunLength);

} // namespace dmlref::oracle
