#pragma once

#include "core/arguments.h"
#include "core/parallel.h"

namespace dmlref::ops {

struct Implementation;

/// A valid desc and its kernel. Immutable, so any number of threads may run it.
class Operator {
public:
    /// Throws InvalidArgument, which names the operator, the field, its value and the rule.
    explicit Operator(OperatorDesc desc, Extensions extensions = Extensions::Allowed);
    Operator(const Operator&) = delete;
    Operator& operator=(const Operator&) = delete;

    const OperatorDesc& desc() const { return desc_; }
    std::span<const Slot> inputs() const { return inputs_; }
    std::span<const Slot> outputs() const { return outputs_; }

    /// Takes one Memory per slot, or none at all to look at the desc only.
    Arguments bind(std::span<const Memory> inputs = {}, std::span<const Memory> outputs = {}) const {
        return {desc_, placed_, inputs, outputs};
    }

    /// Computes the outputs, with the settings of the current Executor. May throw std::bad_alloc.
    void run(std::span<const Memory> inputs, std::span<const Memory> outputs) const;

    /// The size of the quicker form of an owned input; 0 when it has none. Using that form is optional, and never
    /// changes a result.
    Index packedBytes(Index inputSlot) const;
    /// Writes that form, to be passed as Memory::packed beside the input's own data.
    void pack(Index inputSlot, const std::byte* data, std::byte* packed) const;

private:
    OperatorDesc desc_;
    std::vector<Slot> inputs_;
    std::vector<Slot> outputs_;
    std::vector<std::vector<PlacedTensor>> placed_;
    const Implementation* implementation_;
};

/// "dmlref 0.1.0, reference, AVX2, 7 threads"
std::string describe(const Settings& settings);

} // namespace dmlref::ops
