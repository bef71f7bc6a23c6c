#include "ops/definition.h"

namespace dmlref::ops {
namespace {

Estimate movingAverage(const Estimate& old, const Estimate& fresh, const Estimate& beta) {
    return (beta * old + (1 - beta) * fresh).orAs(old + (1 - beta) * (fresh - old));
}

void adam(const AdamOptimizer& op, const Bounding& on) {
    const Estimate beta1 = on.given(op.Beta1);
    const Estimate beta2 = on.given(op.Beta2);
    const Estimate step = on.input(op.TrainingStepTensor).load(0);
    const Estimate rate = op.LearningRate * sqrt(1 - pow(beta2, step)) / (1 - pow(beta1, step));
    const Input parameters = on.input(op.InputParametersTensor);
    const Input gradient = on.input(op.GradientTensor);
    const Input first = on.input(op.InputFirstMomentTensor);
    const Input second = on.input(op.InputSecondMomentTensor);

    const auto m = [&](const Dims& at) { return movingAverage(first[at], gradient[at], beta1); };
    const auto v = [&](const Dims& at) {
        const Estimate g = gradient[at];
        return movingAverage(second[at], g * g, beta2).orAs(beta2 * second[at] + (1 - beta2) * g * g);
    };
    on.limitsOf(op.OutputFirstMomentTensor).define(64, m);
    on.limitsOf(op.OutputSecondMomentTensor).define(64, v);
    on.limitsOf(op.OutputParametersTensor).define(128, [&](const Dims& at) {
        const Estimate stored = narrowed(v(at));
        const Estimate root = stored.value < 0 ? sqrt(stored) : sqrtOfNonNegative(stored);
        return parameters[at] - rate * narrowed(m(at)) / (root + op.Epsilon);
    });
}

} // namespace

void defineOptimizer(Definitions& definitions) {
    definitions.add<AdamOptimizer>(Work::Computes,
                                   "The formulas step by step, with Beta^T computed as exp(T * log(Beta)).", adam);
}

} // namespace dmlref::ops
