// RNN, GRU and LSTM. Adding magnitudes step by step would grow without end, where real errors die away. So the network
// runs on Traced numbers, which take samples of every error through its derivatives.
#include "oracle/bounds/formulas.h"
#include "oracle/bounds/rules.h"
#include "oracle/model/functions.h"
#include "oracle/model/sum.h"
#include "oracle/model/traced.h"
#include "simd/transfer.h"

namespace dmlref::oracle {
namespace {

using State = std::vector<Traced>;

/// What every output is allowed besides: tanh's own error once more. It keeps the common case cheap.
double flatAllowance(const Trial& trial) {
    const auto& activations = trial.desc()["ActivationDescs"].activations;
    const auto isTanh = [](const OperatorDesc& desc) { return desc.type() == OperatorType::ActivationTanh; };
    return std::any_of(activations.begin(), activations.end(), isTanh) ? tanhError : 0;
}

/// One direction of a network.
class Network {
public:
    Network(Trial& trial, Index direction, bool isLarge)
        : trial_(trial), arithmetic_(trial.arithmetic()), direction_(direction), isLarge_(isLarge),
          input_(trial.input("InputTensor")), hidden_(trial.input("RecurrenceTensor").size(3)),
          rows_(trial.input("WeightTensor").size(2)), weights_(parameters("WeightTensor", 1, 0)),
          recurrence_(parameters("RecurrenceTensor", 1, 0)), biases_(parameters("BiasTensor", 2, 2 * rows_)),
          peepholes_(parameters("PeepholeTensor", 2, 3 * hidden_)) {
        const std::span<const OperatorDesc> all = trial.desc()["ActivationDescs"].activations;
        const std::size_t each = all.size() / static_cast<std::size_t>(trial.input("WeightTensor").size(1));
        activations_ = all.subspan(static_cast<std::size_t>(direction) * each, each);
    }

    void bound(Index entry) const {
        const Index steps = input_.size(1);
        const Index length = trial_.has("SequenceLengthsTensor")
                                 ? std::min(trial_.input("SequenceLengthsTensor").get<Index>({0, 0, 0, entry}), steps)
                                 : steps;
        const bool isBackward = direction_ == 1 || trial_.is("Direction", RecurrentNetworkDirection::Backward);
        State h = initial("HiddenInitTensor", entry);
        State cell = initial("CellMemInitTensor", entry);
        for (Index step = 0; step < length; ++step) {
            const Index t = isBackward ? length - 1 - step : step;
            const simd::Scratch<double> x = simd::readAll<double>(input_.at({0, t, entry}));
            h = trial_.type() == OperatorType::Rnn   ? rnnStep(x, h)
                : trial_.type() == OperatorType::Gru ? gruStep(x, h)
                                                     : lstmStep(x, h, cell);
            deliver("OutputSequenceTensor", t, entry, h);
        }
        deliver("OutputSingleTensor", 0, entry, h);
        deliver("OutputCellSingleTensor", 0, entry, cell);
    }

private:
    using Input = simd::Block<double>;

    /// This direction's part of a tensor; `count` zeros for an absent one.
    std::vector<double> parameters(std::string_view field, Index axis, Index count) const {
        std::vector<double> values(count);
        if (trial_.has(field)) {
            const simd::Scratch<double> all = simd::readAll<double>(trial_.input(field).select(axis, direction_));
            values.assign(all.begin(), all.end());
        }
        return values;
    }

    State initial(std::string_view field, Index entry) const {
        State state(hidden_);
        for (Index unit = 0; trial_.has(field) && unit < hidden_; ++unit) {
            state[unit] = stored(trial_.input(field).get<double>({0, direction_, entry, unit}));
        }
        return state;
    }

    void deliver(std::string_view field, Index t, Index entry, const State& state) const {
        if (OutputCheck* output = trial_.output(field)) {
            const Index first = output->reference().offsetOf({t, direction_, entry});
            const Error flat = Error::upTo(flatAllowance(trial_));
            for (Index unit = 0; unit < hidden_; ++unit) {
                output->bound(first + unit, Estimate{state[unit].value, state[unit].error() + flat, arithmetic_.steps});
            }
        }
    }

    /// The end of a stage.
    Traced stored(Traced x) const {
        if (arithmetic_.narrows()) {
            x.narrow();
        }
        return x;
    }

    /// An operation on a and b, by its result and its two derivatives.
    Traced operation(double result, const Traced& a, double byA, const Traced& b, double byB) const {
        Traced y = result;
        y.inherit(a, byA);
        y.inherit(b, byB);
        y.round(*arithmetic_.steps, result);
        return y;
    }
    Traced add(const Traced& a, const Traced& b) const { return operation(a.value + b.value, a, 1, b, 1); }
    Traced complement(const Traced& a) const { return operation(1 - a.value, a, -1, a, 0); }
    Traced multiply(const Traced& a, const Traced& b) const {
        return operation(a.value * b.value, a, b.value, b, a.value);
    }

    /// The steeper secant over the argument's limit stands in for the derivative, so that kinks and jumps count.
    Traced through(FunctionRef<Estimate(const Estimate&)> function, const Traced& x) const {
        const auto at = [&](double value) { return function({value, {}, arithmetic_.steps}); };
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
        return stored(
            through([&](const Estimate& v) { return activate(activations_[which], v, input_.type); }, stored(x)));
    }

    /// The sum of one row of products and a bias, which may be added first or last.
    Traced affine(const double* weights, Index count, double bias, FunctionRef<double(Index)> operand) const {
        Sum sum(arithmetic_, isLarge_ || arithmetic_.narrowingDominates());
        for (Index k = 0; k < count; ++k) {
            sum.addProduct(weights[k], operand(k));
        }
        sum.add(bias);
        const Estimate total = sum.total();
        Traced y = stored(total.value - bias);
        y.value = total.value;
        y.disturb(total.error);
        return y;
    }

    /// W x + Wb
    Traced fromInput(Index gate, Index unit, Input x) const {
        const Index row = gate * hidden_ + unit;
        return affine(&weights_[row * x.size()], x.size(), biases_[row], [&](Index k) { return x[k]; });
    }

    /// R h + Rb
    Traced fromState(Index gate, Index unit, const State& h) const {
        const Index row = gate * hidden_ + unit;
        const double* weights = &recurrence_[row * hidden_];
        Traced y = affine(weights, hidden_, biases_[rows_ + row], [&](Index k) { return h[k].value; });
        for (Index k = 0; k < hidden_; ++k) {
            y.inherit(h[k], weights[k]);
        }
        return y;
    }

    Traced gateInput(Index gate, Index unit, Input x, const State& h) const {
        return add(fromInput(gate, unit, x), fromState(gate, unit, h));
    }

    State rnnStep(Input x, const State& h) const {
        State next;
        for (Index unit = 0; unit < hidden_; ++unit) {
            next.push_back(activated(0, gateInput(0, unit, x, h)));
        }
        return next;
    }

    State gruStep(Input x, const State& h) const {
        enum Gate { Update, Reset, Candidate };
        const bool resetsLast = trial_.flag("LinearBeforeReset");
        State reset;
        State resetState;
        for (Index unit = 0; unit < hidden_; ++unit) {
            reset.push_back(activated(0, gateInput(Reset, unit, x, h)));
            resetState.push_back(stored(multiply(reset[unit], h[unit])));
        }
        State next;
        for (Index unit = 0; unit < hidden_; ++unit) {
            const Traced recurrent = resetsLast ? multiply(reset[unit], fromState(Candidate, unit, h))
                                                : fromState(Candidate, unit, resetState);
            const Traced n = activated(1, add(fromInput(Candidate, unit, x), recurrent));
            const Traced z = activated(0, gateInput(Update, unit, x, h));
            Traced blend = add(multiply(complement(z), n), multiply(z, h[unit]));
            blend.round(*arithmetic_.steps, std::abs(n.value) + std::abs(h[unit].value)); // as n + z * (h - n)
            next.push_back(stored(blend));
        }
        return next;
    }

    State lstmStep(Input x, const State& h, State& cell) const {
        enum Gate { In, Out, Forget, Candidate };
        const bool clips = trial_.flag("UseClipThreshold");
        const double threshold = trial_.number("ClipThreshold");
        const bool isCoupled = trial_.flag("CoupleInputForget");
        State next;
        for (Index unit = 0; unit < hidden_; ++unit) {
            const auto gate = [&](Gate which) {
                Traced sum = gateInput(which, unit, x, h);
                if (which != Candidate) {
                    sum = add(sum, multiply(peepholes_[which * hidden_ + unit], cell[unit]));
                }
                if (clips) {
                    sum = through([&](const Estimate& v) { return max(-threshold, min(v, threshold)); }, sum);
                }
                return activated(which == Candidate ? 1 : 0, sum);
            };
            const Traced in = gate(In);
            const Traced forget = isCoupled ? stored(complement(in)) : gate(Forget);
            cell[unit] = stored(add(multiply(forget, cell[unit]), multiply(in, gate(Candidate))));
            next.push_back(stored(multiply(gate(Out), activated(2, cell[unit]))));
        }
        return next;
    }

    Trial& trial_;
    const Arithmetic& arithmetic_;
    Index direction_;
    bool isLarge_;
    Tensor input_;
    Index hidden_;
    /// Of all gates together.
    Index rows_;
    std::vector<double> weights_;
    std::vector<double> recurrence_;
    std::vector<double> biases_;
    std::vector<double> peepholes_;
    std::span<const OperatorDesc> activations_;
};

void boundRecurrent(Trial& trial) {
    const Tensor input = trial.input("InputTensor");
    const Tensor weights = trial.input("WeightTensor");
    const Index termsPerEntry = input.size(1) * (weights.count() + trial.input("RecurrenceTensor").count());
    for (OutputCheck& output : trial.outputs()) {
        output.sharing = output.sizes()[0] * output.sizes()[3]; // all that one sequence puts out
    }
    for (Index direction = 0; direction < weights.size(1); ++direction) {
        const Network network(trial, direction, termsPerEntry * input.size(2) > termsWorthStudying);
        parallelForEach(input.size(2), 16 * termsPerEntry, [&](Index entry) { network.bound(entry); });
    }
}

void settleRecurrent(Trial& trial) {
    const double allowance = flatAllowance(trial);
    for (OutputCheck& output : trial.outputs()) {
        // Rows past the end of a sequence must be exactly 0.
        output.settleWithin([&](Index, simd::Block<double> y) {
            std::transform(y.begin(), y.end(), y.begin(), [&](double exact) { return exact == 0 ? 0 : allowance; });
        });
    }
}

} // namespace

const Rule recurrentRule{Work::Computes,
                         "The errors of each step's sums and activations, carried through the derivatives of all later "
                         "steps. FLOAT16 products, gates and states may be narrowed.",
                         boundRecurrent, settleRecurrent, true};

} // namespace dmlref::oracle
