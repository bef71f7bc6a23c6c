// What RNN, GRU and LSTM compute, and an estimate of what a GPU may return. Adding magnitudes step by step would grow
// without end, where real errors die away. So the network runs on Traced numbers, which take samples of every error
// through its derivatives.
#include "ops/definition.h"

#include "model/stop.h"
#include "model/traced.h"
#include "ops/elementwise/single_values.h"
#include "ops/linear/terms.h"
#include "ops/recurrent/sequence.h"
#include "simd/transfer.h"

namespace dmlref::ops {
namespace {

using model::Lines;
using model::Traced;
using Vector = std::vector<Traced>;

/// Arithmetic on Traced numbers, for one direction of a network.
class Steps {
public:
    Steps(const Recurrence& network, Index direction, const Bounding& on) : arithmetic_(on.arithmetic()) {
        const std::size_t each = network.activations.size() / static_cast<std::size_t>(network.directions());
        for (const OperatorDesc& desc : network.activations.subspan(static_cast<std::size_t>(direction) * each, each)) {
            activations_.emplace_back(&desc, network.input.type);
        }
    }

    /// The end of a stage.
    Traced stored(Traced x) const {
        if (arithmetic_.intermediates) {
            x.narrow(*arithmetic_.intermediates);
        }
        return x;
    }
    Traced rounded(Traced x, double size) const {
        x.round(arithmetic_, size);
        return x;
    }
    Traced add(const Traced& a, const Traced& b) const { return operation(a.value + b.value, a, 1, b, 1); }
    Traced complement(const Traced& a) const { return operation(1 - a.value, a, -1, a, 0); }
    Traced multiply(const Traced& a, const Traced& b) const {
        return operation(a.value * b.value, a, b.value, b, a.value);
    }

    /// The steeper secant over the argument's limit stands in for the derivative, so that kinks and jumps count.
    Traced through(FunctionRef<Estimate(const Estimate&)> function, const Traced& x) const {
        const auto at = [&](double value) { return function({value, {}, &arithmetic_}); };
        const Estimate exact = at(x.value);
        const double limit = x.error().limit();
        Traced y = exact.value;
        if (limit > 0) {
            const double above = (at(x.value + limit).value - exact.value) / limit;
            const double below = (exact.value - at(x.value - limit).value) / limit;
            y.inherit(x, std::abs(above) > std::abs(below) ? above : below);
        }
        y.disturb(exact.error);
        return y;
    }

    Traced activated(std::size_t which, const Traced& x) const {
        return stored(through(activations_[which], stored(x)));
    }

private:
    /// An operation on a and b, by its result and its two derivatives.
    Traced operation(double result, const Traced& a, double byA, const Traced& b, double byB) const {
        Traced y = result;
        y.inherit(a, byA);
        y.inherit(b, byB);
        return rounded(y, result);
    }

    const model::Arithmetic& arithmetic_;
    std::vector<Activation> activations_;
};

/// W and Wb, or R and Rb, of all gates of one direction.
class Affine {
public:
    Affine(const Tensor& weights, const std::optional<Tensor>& biases, const Bounding& on)
        : arithmetic_(on.arithmetic()), weights_(weights.size(0), weights.size(1)), biases_(weights.size(0)),
          transposed_(weights.size(1), weights.size(0)) {
        readLines({weights, nullptr, &arithmetic_}, weights_);
        weights_.finish(arithmetic_);
        simd::copy(weights.transposed(), transposed_.tensor());
        packed_.resize(simd::packedFactorBytes(transposed_.tensor()));
        if (!packed_.empty()) {
            simd::packFactor(transposed_.tensor(), packed_.data());
        }
        for (Index row = 0; biases && row < weights_.count(); ++row) {
            biases_[row] = biases->get<double>({row});
        }
    }

    /// weights * x + biases, for each row x of exact inputs
    std::vector<Vector> ofRows(const Tensor& rows) const {
        Lines operands(rows.size(0), rows.size(1));
        readLines({rows, nullptr, &arithmetic_}, operands);
        operands.finish(arithmetic_);
        // A few short sums are studied in full. In many long ones, the activations' errors dwarf what that could add.
        const bool isSmall = weights_.count() * weights_.length() <= 1 << 12;
        const model::ProductSums sums(weights_, operands, arithmetic_,
                                      isSmall ? model::Depth::Orders : model::Depth::Moments);
        std::vector<Vector> results(operands.count());
        for (Index operand = 0; operand < operands.count(); ++operand) {
            results[operand].reserve(weights_.count());
            for (Index row = 0; row < weights_.count(); ++row) {
                const Estimate sum = sums.at(row, operand, {.addend = given(biases_[row], arithmetic_)});
                results[operand].emplace_back(sum.value).disturb(biases_[row] == 0 ? narrowed(sum).error : sum.error);
            }
        }
        return results;
    }

    /// The same for an x that has errors.
    Vector operator()(const Vector& x) const {
        Tensor values = Tensor::over(&x.front().value, DataType::Float64, {1, std::ssize(x)});
        values.strides = {0, sizeof(Traced) / sizeof(double)};
        Vector y = std::move(ofRows(values).front());
        inherit(x, y);
        return y;
    }

private:
    void inherit(const Vector& x, Vector& y) const {
        const simd::ScratchMatrix<float> inherited(Traced::sampleCount, std::ssize(y));
        Tensor samples =
            Tensor::over(x.front().samples.data(), DataType::Float32, {Traced::sampleCount, std::ssize(x)});
        samples.strides = {1, sizeof(Traced) / sizeof(float)};
        simd::Multiplier<float>().multiply(
            {samples}, {transposed_.tensor(), {}, packed_.empty() ? nullptr : packed_.data()}, inherited);
        for (Index row = 0; row < std::ssize(y); ++row) {
            for (int sample = 0; sample < Traced::sampleCount; ++sample) {
                y[row].samples[sample] += inherited.row(sample)[row];
            }
        }
    }

    const model::Arithmetic& arithmetic_;
    Lines weights_;
    std::vector<double> biases_;
    simd::ScratchMatrix<float> transposed_;
    std::vector<std::byte> packed_;
};

/// One step of one batch entry in one direction.
struct Cell {
    const Steps& steps;
    /// h => R h + Rb
    const Affine& recurrence;
    Index direction;
    /// W x + Wb, gate after gate
    Vector fromInput;
    Vector h;
    Vector memory;

    Index units() const { return std::ssize(h); }
    Traced gateInput(const Vector& fromState, Index gate, Index unit) const {
        return steps.add(fromInput[gate * units() + unit], fromState[gate * units() + unit]);
    }
};

void step(const Rnn&, Cell& cell) {
    const Vector fromState = cell.recurrence(cell.h);
    for (Index unit = 0; unit < cell.units(); ++unit) {
        cell.h[unit] = cell.steps.activated(0, cell.gateInput(fromState, 0, unit));
    }
}

void step(const Gru& op, Cell& cell) {
    enum Gate { Update, Reset, Candidate };
    const Steps& s = cell.steps;
    const Vector fromState = cell.recurrence(cell.h);
    Vector reset;
    Vector resetState;
    for (Index unit = 0; unit < cell.units(); ++unit) {
        reset.push_back(s.activated(0, cell.gateInput(fromState, Reset, unit)));
        resetState.push_back(s.stored(s.multiply(reset[unit], cell.h[unit])));
    }
    const Vector fromReset = op.LinearBeforeReset ? Vector() : cell.recurrence(resetState);
    for (Index unit = 0; unit < cell.units(); ++unit) {
        const Index row = Candidate * cell.units() + unit;
        const Traced recurrent = op.LinearBeforeReset ? s.multiply(reset[unit], fromState[row]) : fromReset[row];
        const Traced n = s.activated(1, s.add(cell.fromInput[row], recurrent));
        const Traced z = s.activated(0, cell.gateInput(fromState, Update, unit));
        const Traced blend = s.add(s.multiply(s.complement(z), n), s.multiply(z, cell.h[unit]));
        // Also as n + z * (h - n).
        cell.h[unit] = s.stored(s.rounded(blend, std::abs(n.value) + std::abs(cell.h[unit].value)));
    }
}

void step(const Lstm& op, Cell& cell) {
    enum Gate { In, Out, Forget, Candidate };
    const Steps& s = cell.steps;
    const Vector fromState = cell.recurrence(cell.h);
    for (Index unit = 0; unit < cell.units(); ++unit) {
        Traced& c = cell.memory[unit];
        const auto gate = [&](Gate which) {
            Traced sum = cell.gateInput(fromState, which, unit);
            if (op.PeepholeTensor && which != Candidate) {
                const double peephole =
                    op.PeepholeTensor->get<double>({0, 0, cell.direction, which * cell.units() + unit});
                sum = s.add(sum, s.multiply(peephole, c));
            }
            if (op.UseClipThreshold) {
                sum =
                    s.through([&](const Estimate& v) { return max(-op.ClipThreshold, min(v, op.ClipThreshold)); }, sum);
            }
            return s.activated(which == Candidate ? 1 : 0, sum);
        };
        const Traced in = gate(In);
        const Traced forget = op.CoupleInputForget ? s.stored(s.complement(in)) : gate(Forget);
        c = s.stored(s.add(s.multiply(forget, c), s.multiply(in, gate(Candidate))));
        cell.h[unit] = s.stored(s.multiply(gate(Out), s.activated(2, c)));
    }
}

/// What every output is allowed besides: tanh's own error once more. Without a study of the steps, it is all there is.
Error flatAllowance(const Recurrence& network) {
    const auto isTanh = [](const OperatorDesc& desc) { return desc.type() == OperatorType::ActivationTanh; };
    return Error::upTo(std::any_of(network.activations.begin(), network.activations.end(), isTanh) ? model::tanhError
                                                                                                   : 0);
}

/// Runs one batch entry in one direction.
void runEntry(const Recurrence& network, Index entry, const Affine& inputs, Cell cell, const Bounding& on,
              FunctionRef<void(Cell&)> step) {
    const auto vectorOf = [](const Tensor& tensor) {
        const simd::Scratch<double> values = simd::readAll<double>(tensor);
        return Vector(values.begin(), values.end());
    };
    const auto initial = [&](const std::optional<Tensor>& tensor) {
        Vector state = tensor ? vectorOf(tensor->at({0, cell.direction, entry})) : Vector(network.hidden());
        std::transform(state.begin(), state.end(), state.begin(),
                       [&](const Traced& x) { return cell.steps.stored(x); });
        return state;
    };
    const Error flat = flatAllowance(network);
    const auto deliver = [&](const std::optional<Tensor>& output, Index t, const Vector& state) {
        if (output) {
            // All that a sequence puts out has errors in common.
            on.limitsOf(*output).definePart(output->at({t, cell.direction, entry}), [&](Index unit) {
                return Estimate{state[unit].value, (state[unit].error() + flat).shared(), &on.arithmetic()};
            });
        }
    };
    const Index length = network.lengthOf(entry);
    const bool isBackward = cell.direction == 1 || network.direction == RecurrentNetworkDirection::Backward;
    cell.h = initial(network.hiddenInit);
    cell.memory = initial(network.cellInit);
    const auto timeOf = [&](Index done) { return isBackward ? length - 1 - done : done; };
    const auto isWanted = [&](const std::optional<Tensor>& output, Index t) {
        return output && on.limitsOf(*output).wantsAnyOf(output->at({t, cell.direction, entry}));
    };
    Index steps = length;
    while (steps > 0 && !isWanted(network.outputSingle, 0) && !isWanted(network.outputCell, 0) &&
           !isWanted(network.outputSequence, timeOf(steps - 1))) {
        --steps;
    }
    constexpr Index stepsAtOnce = 16;
    for (Index done = 0; done < steps;) {
        const Tensor ahead = network.input.at({0}).select(1, entry).slice(
            0, timeOf(done), std::min(stepsAtOnce, steps - done), isBackward ? -1 : 1);
        for (Vector& fromInput : inputs.ofRows(ahead)) {
            model::throwIfStopped();
            cell.fromInput = std::move(fromInput);
            step(cell);
            deliver(network.outputSequence, timeOf(done++), cell.h);
        }
    }
    deliver(network.outputSingle, 0, cell.h);
    deliver(network.outputCell, 0, cell.memory);
}

void defineNetwork(const Recurrence& network, const Bounding& on, FunctionRef<void(Cell&)> step) {
    std::vector<Tensor> outputs;
    for (const std::optional<Tensor>& output : {network.outputSequence, network.outputSingle, network.outputCell}) {
        if (output) {
            outputs.push_back(*output);
        }
    }
    if (on.depth() == model::Depth::Moments) {
        const Error flat = flatAllowance(network);
        for (const Tensor& output : outputs) {
            Limits& limits = on.limitsOf(output);
            // Rows past the end of a sequence must be exactly 0.
            limits.forEachWanted(4,
                                 [&](Index i, const Dims&) { limits.set(i, limits.exactAt(i) == 0 ? Error{} : flat); });
        }
        return;
    }
    const Index rows = network.gates * network.hidden();
    for (Index direction = 0; direction < network.directions(); ++direction) {
        const auto biases = [&](Index first) {
            return network.bias ? std::optional(network.bias->at({0, 0, direction}).slice(0, first, rows))
                                : std::nullopt;
        };
        const Steps steps(network, direction, on);
        const Affine inputs(network.weight.at({0, direction}), biases(0), on);
        const Affine recurrence(network.recurrence.at({0, direction}), biases(rows), on);
        parallelForEach(network.batch(), 1 << 14, [&](Index entry) {
            const auto isWanted = [&](const Tensor& output) {
                return on.limitsOf(output).wantsAnyOf(output.select(2, entry).select(1, direction));
            };
            if (std::any_of(outputs.begin(), outputs.end(), isWanted)) {
                runEntry(network, entry, inputs, {steps, recurrence, direction}, on, step);
            }
        });
    }
}

template <typename Desc>
void define(Definitions& definitions) {
    Definition& definition = definitions.add<Desc>(
        Work::Sums,
        "An estimate: the errors of each step's sums and activations, carried through the derivatives of all later "
        "steps. Products, gates and states of a narrow type may be narrowed.",
        [](const Desc& op, const Bounding& on) {
            defineNetwork(recurrenceOf(op), on, [&](Cell& cell) { step(op, cell); });
        });
    definition.multipliesMatrices = true;
    definition.isEstimate = true;
}

} // namespace

void defineRecurrent(Definitions& definitions) {
    define<Rnn>(definitions);
    define<Gru>(definitions);
    define<Lstm>(definitions);
}

} // namespace dmlref::ops
