// What an operator's definition works with: its inputs as numbers with errors, and the limits of its outputs.
#pragma once

#include "core/parallel.h"
#include "model/functions.h"
#include "model/sum.h"
#include "ops/limits.h"

#include <deque>

namespace dmlref::ops {

using model::Allowance;
using model::Allowances;
using model::Error;
using model::Estimate;

/// A view of an input. In a graph, its elements come with the errors of the nodes before.
struct Input {
    Tensor tensor;
    /// By offset; null when all elements are exact.
    const PackedError* errors;
    const model::Arithmetic* arithmetic;

    Error errorAt(Index offset) const { return errors == nullptr ? Error{} : errors[offset].unpacked(); }
    Estimate load(Index offset) const { return given(numberAt(tensor, offset), *arithmetic, errorAt(offset)); }
    Estimate operator[](const Dims& coordinates) const { return load(tensor.offsetOf(coordinates)); }

    /// Another view of the same memory.
    Input viewed(const Tensor& view) const { return {view, errors, arithmetic}; }
    /// In row-major order.
    void forEach(FunctionRef<void(const Estimate&)> body) const;
    std::vector<Estimate> all() const;
};

class Bounding {
public:
    Bounding(const model::Arithmetic& arithmetic, model::Depth depth) : arithmetic_(arithmetic), depth_(depth) {}

    const model::Arithmetic& arithmetic() const { return arithmetic_; }
    model::Depth depth() const { return depth_; }

    /// Takes any view of an input.
    Input input(const Tensor& view) const;
    /// Stretched to `sizes`. In place of an absent tensor, one that holds 0 everywhere.
    Input inputOrZero(const std::optional<Tensor>& view, const Dims& sizes) const;
    /// A number from the desc.
    Estimate given(double value) const { return model::given(value, arithmetic_); }
    /// For terms that lie along the axes of `sizes`.
    model::Sum sum(const Dims& sizes = {}) const;

    /// Takes any view of an output.
    Limits& limitsOf(const Tensor& view) const;

    // ---- For the caller of a definition

    void addOutput(Limits& limits) { outputs_.push_back(&limits); }
    void addErrors(const std::byte* data, const PackedError* errors) { uncertain_.emplace_back(data, errors); }
    /// False for an input with errors that the definition never took through `input`.
    bool hasCarried(const std::byte* data) const;

private:
    struct Uncertain {
        Uncertain(const std::byte* memory, const PackedError* itsErrors) : data(memory), errors(itsErrors) {}
        const std::byte* data;
        const PackedError* errors;
        mutable std::atomic<bool> isTaken = false;
    };

    const model::Arithmetic& arithmetic_;
    model::Depth depth_;
    std::vector<Limits*> outputs_;
    std::deque<Uncertain> uncertain_;
};

/// The strides, in a row-major list of terms, of the axes that they lie along.
Dims laneStridesOf(const Dims& sizes);

} // namespace dmlref::ops
