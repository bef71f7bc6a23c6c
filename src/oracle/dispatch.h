// One operator on its inputs: its true results, and their limits under some arithmetic.
#pragma once

#include "ops/definition.h"
#include "ops/operator.h"
#include "oracle/intermediate.h"

namespace dmlref::oracle {

class Dispatch {
public:
    /// Runs the kernel. Takes one entry per slot; `initial` holds a cache's contents, and is empty for other outputs.
    /// The desc must be valid and outlive this.
    Dispatch(const OperatorDesc& desc, std::vector<Intermediate> inputs, std::span<const Bytes> initial,
             model::Allowances allowances);

    const model::Arithmetic& arithmetic() const { return arithmetic_; }
    ops::Work work() const { return work_; }
    /// Whether it may round its results when it stores them.
    bool rounds() const { return work_ >= ops::Work::Computes; }
    /// Null for an absent one.
    ops::Limits* output(Index slot) const { return outputs_[slot].get(); }
    Index outputCount() const { return std::ssize(outputs_); }

    void allow(model::Allowances allowances);

    /// Sets the limits of the wanted elements. Depth::Floors is only for a desc that ops::hasFloors.
    void bound(model::Depth depth);

    /// Whether any limit so far is an estimate.
    bool isEstimate() const { return isEstimate_; }

private:
    using Outputs = std::vector<std::unique_ptr<ops::Limits>>;

    Outputs run(std::span<const Memory> inputs) const;
    void carryThroughMove();
    void addSpread(std::span<const Index> slots);

    const OperatorDesc& desc_;
    /// With packed outputs.
    ops::Operator op_;
    ops::Work work_;
    model::Arithmetic arithmetic_;
    std::vector<Intermediate> inputs_;
    std::vector<Memory> memory_;
    std::vector<std::vector<std::byte>> initial_;
    bool isWide_ = false;
    Outputs outputs_;
    bool isEstimate_ = false;
};

} // namespace dmlref::oracle
