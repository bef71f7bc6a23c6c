#include "ops/activation/activate.h"
#include "ops/recurrent/sequence.h"
#include "ops/registry.h"
#include "ops/rules.h"
#include "simd/transfer.h"

namespace dmlref::ops {
namespace {

using simd::Block;

/// Applies the activation that is `index`-th among those of the step's direction.
template <typename Real>
void activateGate(const Recurrence& network, const Step<Real>& step, Index index, Block<Real> x) {
    const Index perDirection = std::ssize(network.activations) / network.directions();
    activate(&network.activations[step.direction * perDirection + index], network.input.type, x);
}

void check(const Rnn& op) {
    recurrenceOf(op).check(1);
}

/// h = f(W x + R h + biases)
template <typename Real>
void rnn(const Rnn& op) {
    const Recurrence network = recurrenceOf(op);
    runSequence<Real>(network, 1, [&](const Step<Real>& step) {
        for (Index row = 0; row < step.h.rows; ++row) {
            const Block<Real> h = step.h.row(row);
            simd::assign(h, step.fromInput.row(row));
            h += step.fromHidden.row(row);
            activateGate(network, step, 0, h);
        }
    });
}

void check(const Gru& op) {
    recurrenceOf(op).check(2);
}

/// z, r = f(W x + R h + biases)
/// n = g(Wn x + Wbn + Rn (r * h) + Rbn), or with LinearBeforeReset g(Wn x + Wbn + r * (Rn h + Rbn))
/// h = (1 - z) * n + z * h
template <typename Real>
void gru(const Gru& op) {
    enum Gate { Update, Reset, Candidate };
    const Recurrence network = recurrenceOf(op);
    const Index size = network.hidden();
    runSequence<Real>(network, op.LinearBeforeReset ? 3 : 2, [&](const Step<Real>& step) {
        for (Index row = 0; row < step.h.rows; ++row) {
            const Block<Real> updateAndReset = step.fromInput.row(row).first(2 * size);
            updateAndReset += step.fromHidden.row(row).first(2 * size);
            activateGate(network, step, 0, updateAndReset);
            step.gate(step.fromInput, row, Reset) *=
                op.LinearBeforeReset ? step.gate(step.fromHidden, row, Candidate) : step.h.row(row);
        }
        const simd::Matrix<Real> reset = step.fromInput.columnRange(Reset * size, size);
        if (!op.LinearBeforeReset) {
            step.laterGates->apply(reset.tensor(), step.laterResult);
        }
        for (Index row = 0; row < step.h.rows; ++row) {
            const Block<Real> z = step.gate(step.fromInput, row, Update);
            const Block<Real> n = step.gate(step.fromInput, row, Candidate);
            const Block<Real> h = step.h.row(row);
            n += op.LinearBeforeReset ? reset.row(row) : step.laterResult.row(row);
            activateGate(network, step, 1, n);
            h *= z;
            simd::affine(z, -1, 1);
            simd::addProduct(h, z, n);
        }
    });
}

void check(const Lstm& op) {
    const Recurrence network = recurrenceOf(op);
    network.check(3);
    requireNotOwned(op.PeepholeTensor);
    if (op.PeepholeTensor) {
        requireSizes(*op.PeepholeTensor, {1, 1, network.directions(), 3 * network.hidden()},
                     "[1, 1, directions, 3 * hidden size]");
    }
}

/// With pre = W x + R h + biases:
/// i = F(clip(pre + Pi * C)), f = F(clip(pre + Pf * C)) or 1 - i
/// C = f * C + i * G(clip(pre))
/// o = F(clip(pre + Po * C)), h = o * K(C)
template <typename Real>
void lstm(const Lstm& op) {
    enum Gate { Input, Output, Forget, Candidate };
    const Recurrence network = recurrenceOf(op);
    const Index size = network.hidden();
    const auto peepholes = op.PeepholeTensor ? simd::readAll<Real>(*op.PeepholeTensor) : simd::Scratch<Real>(0);
    runSequence<Real>(network, 4, [&](const Step<Real>& step) {
        for (Index row = 0; row < step.h.rows; ++row) {
            const Block<Real> c = step.cell.row(row);
            const auto gate = [&](Gate which) {
                const Block<Real> x = step.gate(step.fromInput, row, which);
                x += step.gate(step.fromHidden, row, which);
                if (op.PeepholeTensor && which != Candidate) {
                    simd::addProduct(x, peepholes.part((step.direction * 3 + which) * size, size), c);
                }
                if (op.UseClipThreshold) {
                    simd::atMost(x, op.ClipThreshold);
                    simd::atLeast(x, -op.ClipThreshold);
                }
                activateGate(network, step, which == Candidate ? 1 : 0, x);
                return x;
            };
            const Block<Real> i = gate(Input);
            const Block<Real> f = gate(Forget);
            if (op.CoupleInputForget) {
                simd::assign(f, 1);
                f -= i;
            }
            c *= f;
            simd::addProduct(c, i, gate(Candidate));
            const Block<Real> h = step.h.row(row);
            simd::assign(h, c);
            activateGate(network, step, 2, h);
            h *= gate(Output);
        }
    });
}

} // namespace

void addRecurrentOperators(Registry& registry) {
    registry.add<Rnn>(check, rnn<double>, rnn<float>);
    registry.add<Gru>(check, gru<double>, gru<float>);
    registry.add<Lstm>(check, lstm<double>, lstm<float>);
}

} // namespace dmlref::ops
