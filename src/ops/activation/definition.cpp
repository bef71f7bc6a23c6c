// What the element-wise activations compute, and what a GPU may return for them.
#include "ops/elementwise/single_values.h"

namespace dmlref::ops {
namespace {

using In = const Operands&;

constexpr const char* ofSigmoid = "In sigmoid, the worse of the formula with exp, step by step, and an absolute "
                                  "2.25 * 2^-23, which admits computing it through tanh.";
constexpr const char* ofSoftplus = "About 2^-20, absolute and relative; it must not overflow.";

/// factor * (exp(x) - 1), also multiplied out, or with an expm1 that is as good as the other instructions.
Estimate scaledExpm1(const Estimate& factor, const Estimate& x) {
    const Estimate power = exp(x);
    const Estimate atOnce =
        approximate([](double v) { return std::expm1(v); }, x, model::instructionEpsilons * x.format().epsilon);
    return (factor * (power - 1).orAs(atOnce)).orAs(factor * power - factor);
}

/// x * gate, where DirectML does not say what becomes of an infinity times 0.
Estimate gated(const Estimate& x, const Estimate& gate) {
    const Estimate y = x * gate;
    return std::isinf(x.value) && std::isnan(y.value) ? y.unbounded() : y;
}

Estimate elu(const ActivationElu& op, In in) {
    return ifAbove(in.x, 0, in.x, scaledExpm1(field(op.Alpha), in.x));
}

Estimate scaledElu(const ActivationScaledElu& op, In in) {
    // The two factors may come in either order, or be multiplied first.
    const Estimate negative = field(op.Gamma) * scaledExpm1(field(op.Alpha), in.x);
    const double ofOrder = std::isfinite(negative.value) ? in.x.format().unit() * std::abs(negative.value) : 0;
    return ifAbove(in.x, 0, field(op.Gamma) * in.x, negative.plus(Error::rounding(ofOrder)));
}

Estimate celu(const ActivationCelu& op, In in) {
    return openForNan(in.x, ifAbove(in.x, 0, in.x, scaledExpm1(field(op.Alpha), in.x / field(op.Alpha))));
}

template <typename Desc>
Estimate hardSigmoid(const Desc& op, In in) {
    return max(0, min(1, field(op.Alpha) * in.x + field(op.Beta)));
}

Estimate shrink(const ActivationShrink& op, In in) {
    const Estimate limit = threshold(op.Threshold, in.type);
    const Estimate bias = field(op.Bias);
    return openForNan(in.x, ifAbove(in.x, limit, in.x - bias, ifAbove(-in.x, limit, in.x + bias, 0)));
}

Estimate thresholdedRelu(const ActivationThresholdedRelu& op, In in) {
    return openForNan(in.x, ifAbove(in.x, threshold(op.Alpha, in.type), in.x, 0));
}

Estimate gelu(In in) {
    const Estimate& x = in.x;
    const Estimate y = gated(x, (1 + erf(x * (std::numbers::sqrt2 / 2))) * 0.5);
    if (!x.arithmetic->allows(Allowance::TanhGelu) || !std::isfinite(y.value)) {
        return y;
    }
    const Estimate other = x * (1 + tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x))) * 0.5;
    return y.orAs(other.plus(Error::upTo(std::abs(other.value - y.value))));
}

} // namespace

std::vector<FormulaRow> activationFormulas() {
    using Type = OperatorType;
    constexpr Work selects = Work::Selects;
    return {
        row(
            Type::ActivationIdentity, exactly, [](In in) { return in.x; }, selects),
        row<ActivationLinear>(stepByStep, [](auto& op, In in) { return field(op.Alpha) * in.x + field(op.Beta); }),
        row(
            Type::ActivationRelu, exactButForNan, [](In in) { return max(0, in.x); }, selects),
        row(
            Type::ActivationReluGrad, exactly, [](In in) { return ifAbove(in.x, 0, in.y, 0); }, selects),
        row<ActivationLeakyRelu>(stepByStep,
                                 [](auto& op, In in) { return ifAbove(0, in.x, field(op.Alpha) * in.x, in.x); }),
        row(Type::ActivationParameterizedRelu, oneRounding, [](In in) { return ifAbove(0, in.x, in.y * in.x, in.x); }),
        row<ActivationThresholdedRelu>(exactButForNan, thresholdedRelu, selects),
        row<ActivationShrink>(stepByStep, shrink),
        row<ActivationElu>(throughExp, elu),
        row<ActivationScaledElu>(throughExp, scaledElu),
        row<ActivationCelu>(throughExp, celu),
        row(Type::ActivationSigmoid, ofSigmoid, [](In in) { return sigmoid(in.x); }),
        row<ActivationHardSigmoid>(stepByStep, hardSigmoid),
        row(Type::ActivationTanh, ofTanh, [](In in) { return tanh(in.x); }),
        row<ActivationScaledTanh>(ofTanh,
                                  [](auto& op, In in) { return field(op.Alpha) * tanh(field(op.Beta) * in.x); }),
        row<ActivationSoftplus>(
            ofSoftplus, [](auto& op, In in) { return softplus(field(op.Steepness) * in.x) / field(op.Steepness); }),
        row<ActivationParametricSoftplus>(
            ofSoftplus, [](auto& op, In in) { return field(op.Alpha) * softplus(field(op.Beta) * in.x); }),
        row(Type::ActivationSoftsign, "An addition and a division.",
            [](In in) { return std::isinf(in.x.value) ? in.x.unbounded() : in.x / (1 + abs(in.x)); }),
        row(Type::ActivationGelu, ofErf, gelu),
        row<ActivationSwish>(ofSigmoid,
                             [](auto& op, In in) { return gated(in.x, sigmoid(field(op.SigmoidInputScale) * in.x)); }),
        row<ActivationHardSwish>(stepByStep, [](auto& op, In in) { return gated(in.x, hardSigmoid(op, in)); }),
    };
}

} // namespace dmlref::ops
