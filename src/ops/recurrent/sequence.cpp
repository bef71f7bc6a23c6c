#include "ops/recurrent/sequence.h"

#include "core/parallel.h"
#include "ops/reading.h"
#include "ops/rules.h"
#include "simd/tile.h"
#include "simd/transfer.h"

#include <algorithm>

namespace dmlref::ops {
namespace {

constexpr Index mostPackedBytes = 12 << 20;

void requireSizesIfPresent(const std::optional<Tensor>& tensor, const Dims& expected, std::string_view meaning) {
    if (tensor) {
        requireSizes(*tensor, expected, meaning);
    }
}

template <typename Real>
struct DirectionWeights {
    GateWeights<Real> input;
    GateWeights<Real> early;
    std::optional<GateWeights<Real>> later;

    DirectionWeights(const Recurrence& network, Index direction, Index earlyGates)
        : input(gatesOf(network, direction, 0, 0, network.gates)),
          early(gatesOf(network, direction, 1, 0, earlyGates)) {
        if (earlyGates < network.gates) {
            later.emplace(gatesOf(network, direction, 1, earlyGates, network.gates - earlyGates));
        }
    }

    /// `side` is 0 for W and 1 for R.
    static GateWeights<Real> gatesOf(const Recurrence& network, Index direction, Index side, Index first, Index count) {
        const Index size = network.hidden();
        std::optional<Tensor> biases;
        if (network.bias) {
            biases = network.bias->at({0, 0, direction}).slice(0, (side * network.gates + first) * size, count * size);
        }
        const Tensor weights = (side == 0 ? network.weight : network.recurrence).at({0, direction});
        return {weights.slice(0, first * size, count * size), biases, network.steps() > 1};
    }
};

/// Some batch entries in one direction, from their initial state to their outputs.
template <typename Real>
class Walk {
public:
    Walk(const Recurrence& network, Index direction, Index firstEntry, Index entries)
        : network_(network), direction_(direction), firstEntry_(firstEntry), entries_(entries),
          h_(entries, network.hidden()), cell_(entries, network.hidden()), lengths_(entries, network.steps()) {
        loadState(network.hiddenInit, h_);
        loadState(network.cellInit, cell_);
        for (Index entry = 0; network.lengths && entry < entries; ++entry) {
            const Index length = network.lengths->get<Index>({0, 0, 0, firstEntry + entry});
            lengths_[entry] = network.lengthOf(firstEntry + entry);
            if (length == 0 || length > network.steps()) {
                markUndefined(firstEntry + entry);
            }
        }
    }

    void run(const DirectionWeights<Real>& weights, Index earlyGates, FunctionRef<void(const Step<Real>&)> cell) {
        const Index size = network_.hidden();
        const Index steps = network_.steps();
        const bool isBackward = direction_ == 1 || network_.direction == RecurrentNetworkDirection::Backward;
        // W x does not depend on the state, so it is taken for several steps in one product.
        const Index stepsAtOnce = std::min(steps, ceilDivide(96, entries_));
        const simd::Scratch<Real> inputs(stepsAtOnce * entries_ * network_.input.size(3));
        const simd::ScratchMatrix<Real> fromInput(stepsAtOnce * entries_, network_.gates * size);
        const simd::ScratchMatrix<Real> fromHidden(entries_, earlyGates * size);
        const simd::ScratchMatrix<Real> laterResult(entries_, (network_.gates - earlyGates) * size);
        Tensor input = network_.input.select(0, 0).slice(1, firstEntry_, entries_);
        input = isBackward ? input.reversed(0) : input;
        for (Index done = 0; done < steps; ++done) {
            if (done % stepsAtOnce == 0) {
                const Tensor next = input.slice(0, done, std::min(stepsAtOnce, steps - done));
                simd::copyTile(next, inputs.shaped(next.sizes));
                const Index rows = next.size(0) * entries_;
                weights.input.apply(inputs.shaped({rows, next.size(2)}), fromInput.rowRange(0, rows));
            }
            const Index t = isBackward ? steps - 1 - done : done;
            const simd::Matrix<Real> fromInputNow = fromInput.rowRange(done % stepsAtOnce * entries_, entries_);
            forEachActiveRun(t, [&](Index first, Index count) {
                const Step<Real> step{direction_,
                                      fromInputNow.rowRange(first, count),
                                      fromHidden.rowRange(first, count),
                                      h_.rowRange(first, count),
                                      cell_.rowRange(first, count),
                                      weights.later ? &*weights.later : nullptr,
                                      laterResult.rowRange(first, count)};
                weights.early.apply(step.h.tensor(), step.fromHidden);
                cell(step);
            });
            storeStep(t);
        }
        storeState(h_, network_.outputSingle);
        storeState(cell_, network_.outputCell);
    }

private:
    Tensor stateIn(const Tensor& tensor, Index t = 0) const {
        return tensor.at({t, direction_}).slice(0, firstEntry_, entries_);
    }

    void loadState(const std::optional<Tensor>& source, simd::Matrix<Real> state) const {
        source ? simd::copyTile(stateIn(*source), state.tensor()) : simd::clearTile(state.tensor());
    }

    void storeState(simd::Matrix<Real> state, const std::optional<Tensor>& target) const {
        if (target) {
            simd::copyTile(state.tensor(), stateIn(*target));
        }
    }

    void storeStep(Index t) const {
        if (!network_.outputSequence) {
            return;
        }
        const Tensor target = stateIn(*network_.outputSequence, t);
        simd::copyTile(h_.tensor(), target);
        for (Index entry = 0; entry < entries_; ++entry) {
            if (t >= lengths_[entry]) {
                simd::clearTile(target.select(0, entry));
            }
        }
    }

    /// Calls `body(first, count)` for each run of entries whose sequence has a step t.
    template <typename Body>
    void forEachActiveRun(Index t, const Body& body) const {
        for (Index first = 0, end = 0; first < entries_; first = end + 1) {
            for (end = first; end < entries_ && t < lengths_[end];) {
                ++end;
            }
            if (end > first) {
                body(first, end - first);
            }
        }
    }

    void markUndefined(Index entry) const {
        for (const std::optional<Tensor>& output :
             {network_.outputSequence, network_.outputSingle, network_.outputCell}) {
            if (output) {
                output->select(2, entry).select(1, direction_).markAllUndefined();
            }
        }
    }

    const Recurrence& network_;
    Index direction_;
    Index firstEntry_;
    Index entries_;
    simd::ScratchMatrix<Real> h_;
    simd::ScratchMatrix<Real> cell_;
    std::vector<Index> lengths_;
};

} // namespace

void requireNotOwned(const std::optional<Tensor>& input) {
    if (input && input->ownedByDml) {
        refuse(std::string(input->name) + ".Flags", "OWNED_BY_DML", "no input of a recurrent operator can be owned");
    }
}

void Recurrence::check(Index activationsPerDirection) const {
    const Index size = hidden();
    requireSizes(input, input.sizes.with(0, 1), "[1, steps, batch, input size]");
    requireSizes(recurrence, {1, directions(), gates * size, size},
                 "[1, directions, gates * hidden size, hidden size]");
    requireSizes(weight, {1, directions(), gates * size, input.size(3)},
                 "[1, directions, gates * hidden size, input size]");
    requireSizesIfPresent(bias, {1, 1, directions(), 2 * gates * size}, "[1, 1, directions, 2 * gates * hidden size]");
    requireSizesIfPresent(lengths, {1, 1, 1, batch()}, "[1, 1, 1, batch]");
    requireSizesIfPresent(outputSequence, {steps(), directions(), batch(), size},
                          "[steps, directions, batch, hidden size]");
    for (const std::optional<Tensor>& state : {hiddenInit, cellInit, outputSingle, outputCell}) {
        requireSizesIfPresent(state, {1, directions(), batch(), size}, "[1, directions, batch, hidden size]");
    }
    for (const std::optional<Tensor>& tensor : {{input}, {weight}, {recurrence}, bias, hiddenInit, cellInit, lengths}) {
        requireNotOwned(tensor);
    }
    byOurReading([&] {
        require(outputSequence || outputSingle || outputCell, "OutputSequenceTensor", "null",
                "at least one output must be present");
    });
    require(std::ssize(activations) == activationsPerDirection * directions(), "ActivationDescCount",
            activations.size(), "it must be {} for each of {} direction(s)", activationsPerDirection, directions());
}

template <std::floating_point Real>
GateWeights<Real>::GateWeights(const Tensor& weights, const std::optional<Tensor>& biases, bool isWorthPacking)
    : factor_{weights.transposed()} {
    const Index bytes = simd::packedFactorBytes(factor_.values);
    if (isWorthPacking && bytes != 0 && bytes <= mostPackedBytes) {
        packed_ = simd::Scratch<float>(ceilDivide(bytes, sizeof(float)));
        simd::packFactor(factor_.values, reinterpret_cast<std::byte*>(packed_.data()));
        factor_.packed = reinterpret_cast<const std::byte*>(packed_.data());
    }
    if (biases) {
        biases_ = simd::readAll<Real>(*biases);
    }
}

template <std::floating_point Real>
void GateWeights<Real>::apply(const Tensor& x, simd::Matrix<Real> y) const {
    constexpr Index width = 4 * simd::packedColumns;
    parallelFor(ceilDivide(y.columns, width), y.rows * x.size(1) * width / 64, [&](Index begin, Index end) {
        const Index first = begin * width;
        const Index count = std::min(end * width, y.columns) - first;
        simd::Multiplier<Real>().multiply({x}, factor_.columnRange(first, count), y.columnRange(first, count));
    });
    for (Index row = 0; biases_.size() != 0 && row < y.rows; ++row) {
        y.row(row) += biases_;
    }
}

template <std::floating_point Real>
void runSequence(const Recurrence& network, Index earlyGates, FunctionRef<void(const Step<Real>&)> cell) {
    std::vector<DirectionWeights<Real>> weights;
    for (Index direction = 0; direction < network.directions(); ++direction) {
        weights.emplace_back(network, direction, earlyGates);
    }
    // Batch entries are independent, so threads that take different ones never wait for each other.
    const Index threadsPerDirection = ceilDivide(currentSettings().threads, network.directions());
    const Index entries = std::clamp<Index>(ceilDivide(network.batch(), threadsPerDirection), 4, 96);
    const Dims walks = {network.directions(), ceilDivide(network.batch(), entries)};
    parallelForEach(walks, network.steps() * network.gates * network.hidden() * entries, [&](const Dims& at) {
        const Index first = at[1] * entries;
        Walk<Real>(network, at[0], first, std::min(entries, network.batch() - first))
            .run(weights[at[0]], earlyGates, cell);
    });
}

template class GateWeights<double>;
template class GateWeights<float>;
template void runSequence(const Recurrence&, Index, FunctionRef<void(const Step<double>&)>);
template void runSequence(const Recurrence&, Index, FunctionRef<void(const Step<float>&)>);

} // namespace dmlref::ops
