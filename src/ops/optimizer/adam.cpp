#include "ops/registry.h"
#include "ops/rules.h"
#include "simd/runs.h"

#include <algorithm>
#include <cmath>

namespace dmlref::ops {
namespace {

void check(const AdamOptimizer& op) {
    requireOfSizes(op.TrainingStepTensor.count() == 1, op.TrainingStepTensor, "every size must be 1");
}

/// Reads and writes runs of Stored.
template <std::floating_point Real, std::floating_point Stored>
void adamAs(const AdamOptimizer& op) {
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
    constexpr DataType type = dataTypeOf<Stored>;
    const simd::RunOperand operands[] = {
        {op.OutputParametersTensor, type}, {op.OutputFirstMomentTensor, type}, {op.OutputSecondMomentTensor, type},
        {op.InputParametersTensor, type},  {op.InputFirstMomentTensor, type},  {op.InputSecondMomentTensor, type},
        {op.GradientTensor, type}};
    const auto update = [&](std::byte* const* runs, Index count) {
        const auto run = [&](Index operand) { return reinterpret_cast<Stored*>(runs[operand]); };
        simd::forEachLane(count, [=, newX = run(0), newM = run(1), newV = run(2), oldX = run(3), oldM = run(4),
                                  oldV = run(5), gradient = run(6)](Index i) {
            const Real g = gradient[i];
            const Real m = beta1 * oldM[i] + (1 - beta1) * g;
            const Real v = beta2 * oldV[i] + (1 - beta2) * g * g;
            const Real x = oldX[i] - rate * m / (std::sqrt(v) + epsilon);
            newX[i] = static_cast<Stored>(x);
            newM[i] = static_cast<Stored>(m);
            newV[i] = static_cast<Stored>(v);
        });
    };
    simd::forEachRun(operands, update, 3);
}

template <std::floating_point Real>
void adam(const AdamOptimizer& op) {
    const auto tensors = {&op.OutputParametersTensor, &op.OutputFirstMomentTensor, &op.OutputSecondMomentTensor,
                          &op.InputParametersTensor,  &op.InputFirstMomentTensor,  &op.InputSecondMomentTensor,
                          &op.GradientTensor};
    const bool holdsFloats = std::ranges::count(tensors, DataType::Float32, &Tensor::storage) == std::ssize(tensors);
    holdsFloats ? adamAs<Real, float>(op) : adamAs<Real, Real>(op);
}

} // namespace

void addOptimizerOperators(Registry& registry) {
    registry.add<AdamOptimizer>(check, adam<double>, adam<float>);
}

} // namespace dmlref::ops
