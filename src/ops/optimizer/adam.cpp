#include "ops/registry.h"
#include "ops/rules.h"
#include "simd/lanes.h"
#include "simd/map.h"

#include <cmath>

namespace dmlref::ops {
namespace {

void check(const AdamOptimizer& op) {
    requireOfSizes(op.TrainingStepTensor.count() == 1, op.TrainingStepTensor, "every size must be 1");
}

template <std::floating_point Real>
void adam(const AdamOptimizer& op) {
    const double step = op.TrainingStepTensor.load<double>(op.TrainingStepTensor.offset);
    if (step == 0) {
        // The documentation suggests this step, although its formula then gives 0 / 0.
        op.OutputParametersTensor.markAllUndefined();
    }
    const auto rate = static_cast<Real>(op.LearningRate * std::sqrt(1 - std::pow(double{op.Beta2}, step)) /
                                        (1 - std::pow(double{op.Beta1}, step)));
    const Real beta1 = op.Beta1;
    const Real beta2 = op.Beta2;
    const Real epsilon = op.Epsilon;
    const Tensor inputs[] = {op.InputParametersTensor, op.InputFirstMomentTensor, op.InputSecondMomentTensor,
                             op.GradientTensor};
    const Tensor outputs[] = {op.OutputParametersTensor, op.OutputFirstMomentTensor, op.OutputSecondMomentTensor};
    simd::mapBlocks<Real>(inputs, outputs, [&](std::span<const simd::Block<Real>> blocks) {
        const simd::Block<Real> x = blocks[0];
        const simd::Block<Real> m = blocks[1];
        const simd::Block<Real> v = blocks[2];
        const simd::Block<Real> g = blocks[3];
        simd::forEachLane(x.size(), [=](Index i) {
            m[i] = beta1 * m[i] + (1 - beta1) * g[i];
            v[i] = beta2 * v[i] + (1 - beta2) * g[i] * g[i];
            x[i] -= rate * m[i] / (std::sqrt(v[i]) + epsilon);
        });
    });
}

} // namespace

void addOptimizerOperators(Registry& registry) {
    registry.add<AdamOptimizer>(check, adam<double>, adam<float>);
}

} // namespace dmlref::ops
