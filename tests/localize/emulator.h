#pragma once

#include "backends/backend.h"

namespace dmlref::test {

/// A backend that computes in float32, node by node, with the habits and faults that a test gives it.
class Emulator : public conformance::Backend {
public:
    enum class Graphs { Any, OnlyFinalOutputs, OnlyThis, None };
    enum class Width {
        Declared,
        /// A float16 intermediate that is no output stays float32.
        WiderWhenHidden,
        /// Even an output is rounded only for the caller.
        AlwaysWider,
    };

    Graphs graphs = Graphs::Any;
    /// For Graphs::OnlyThis.
    const Graph* onlyGraph = nullptr;
    Width width = Width::Declared;
    /// The first output of the node of this name, and of operators of this type, is multiplied by `factor`.
    std::string faultyNode;
    std::optional<OperatorType> faultyType;
    double factor = 1.01;
    /// If any, that node is wrong only in a graph that has these too; with `needsHidden`, only if none is an output.
    std::vector<std::string> accomplices;
    bool needsHidden = true;
    /// The fault is a crash.
    bool crashes = false;

    Index runs = 0;

    std::string description() const override { return "emulator"; }
    format::Result run(const format::Case& testCase) override;

private:
    bool takes(const Graph& graph) const;
    bool isFaulty(const Graph& graph, const GraphNode& node) const;
};

} // namespace dmlref::test
