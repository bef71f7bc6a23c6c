// What RNN, GRU and LSTM share: their tensors, and the walk along a sequence. A cell supplies one step.
#pragma once

#include "ops/descs.h"
#include "simd/product.h"

namespace dmlref::ops {

/// The fields that the three descs have in common.
struct Recurrence {
    Tensor input;
    Tensor weight;
    Tensor recurrence;
    std::optional<Tensor> bias;
    std::optional<Tensor> hiddenInit;
    std::optional<Tensor> lengths;
    std::optional<Tensor> outputSequence;
    std::optional<Tensor> outputSingle;
    std::span<const OperatorDesc> activations;
    RecurrentNetworkDirection direction;
    Index gates;
    // LSTM only.
    std::optional<Tensor> cellInit = {};
    std::optional<Tensor> outputCell = {};

    template <typename Desc>
    static Recurrence of(const Desc& op, Index gates) {
        return {op.InputTensor,
                op.WeightTensor,
                op.RecurrenceTensor,
                op.BiasTensor,
                op.HiddenInitTensor,
                op.SequenceLengthsTensor,
                op.OutputSequenceTensor,
                op.OutputSingleTensor,
                op.ActivationDescs,
                op.Direction,
                gates};
    }

    Index steps() const { return input.size(1); }
    Index batch() const { return input.size(2); }
    Index hidden() const { return recurrence.size(3); }
    Index directions() const { return direction == RecurrentNetworkDirection::Bidirectional ? 2 : 1; }
    Index lengthOf(Index entry) const {
        return lengths ? std::min(lengths->get<Index>({0, 0, 0, entry}), steps()) : steps();
    }

    void check(Index activationsPerDirection) const;
};

inline Recurrence recurrenceOf(const Rnn& op) {
    return Recurrence::of(op, 1);
}

inline Recurrence recurrenceOf(const Gru& op) {
    return Recurrence::of(op, 3);
}

inline Recurrence recurrenceOf(const Lstm& op) {
    Recurrence network = Recurrence::of(op, 4);
    network.cellInit = op.CellMemInitTensor;
    network.outputCell = op.OutputCellSingleTensor;
    return network;
}

void requireNotOwned(const std::optional<Tensor>& input);

/// Some gates of W or R of one direction, with their biases: y = x * weights^T + biases.
template <std::floating_point Real>
class GateWeights {
public:
    GateWeights(const Tensor& weights, const std::optional<Tensor>& biases, bool isWorthPacking);

    /// `x` is [rows, inputs].
    void apply(const Tensor& x, simd::Matrix<Real> y) const;

private:
    simd::Factor factor_;
    simd::Scratch<float> packed_{0};
    simd::Scratch<Real> biases_{0};
};

/// One step of some batch entries in one direction. Each matrix has a row per entry.
template <std::floating_point Real>
struct Step {
    Index direction;
    /// W x + Wb, gate after gate. The cell may change it.
    simd::Matrix<Real> fromInput;
    /// R h + Rb, for the gates that the cell asked for. The cell may change it.
    simd::Matrix<Real> fromHidden;
    /// The state before the step, which the cell replaces.
    simd::Matrix<Real> h;
    simd::Matrix<Real> cell;
    /// R and Rb of the remaining gates, and room for their result.
    const GateWeights<Real>* laterGates;
    simd::Matrix<Real> laterResult;

    simd::Block<Real> gate(simd::Matrix<Real> gates, Index row, Index index) const {
        return gates.row(row).part(index * h.columns, h.columns);
    }
};

/// Runs every direction and batch entry. R h is computed for the first `earlyGates` gates before each step.
template <std::floating_point Real>
void runSequence(const Recurrence& network, Index earlyGates, FunctionRef<void(const Step<Real>&)> cell);

} // namespace dmlref::ops
