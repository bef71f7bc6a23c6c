// Operators whose every output element is a short formula of its own.
#include "oracle/bounds/formulas.h"
#include "oracle/bounds/rules.h"
#include "oracle/model/functions.h"
#include "simd/transfer.h"

namespace dmlref::oracle {
namespace {

using enum OperatorType;

bool fits(DataType type, double value) {
    return value >= static_cast<double>(lowestOf(type)) && value < static_cast<double>(highestOf(type)) + 1;
}

/// Integers are exact, except for what DirectML leaves open. `value` is the true result, before any wrapping.
void boundInteger(Trial& trial, Index i, double x, double y, double value) {
    OutputCheck& output = trial.output();
    const DataType type = output.type();
    switch (trial.type()) {
    case ElementWisePow:
        if (y < 0 || !fits(type, value) || (x == 0 && y == 0)) {
            output.bound(i, Error::unbounded());
        }
        break;
    case ElementWiseMean:
        output.allowAnyRounding(i, fits(type, x + y) ? Estimate(value < 0 ? value : std::trunc(value)) : INFINITY);
        break;
    case ElementWiseClip:
    case ElementWiseThreshold:
        if (std::isnan(trial.number("Min")) || (trial.has("Max") && std::isnan(trial.number("Max")))) {
            output.bound(i, Error::unbounded());
        }
        break;
    default:
        // A shader computes in 32 bits, and its store to a narrower type may saturate.
        if (bitsOf(type) < 32 && !fits(type, value)) {
            output.allow(i, narrowedTo<double>(type, value), narrowedTo<double>(type, value));
        }
    }
}

/// Where a quotient may fall on either side of a whole number, the remainder is off by the divisor, or not at all.
void keepToWholeQuotients(OutputCheck& output, Index i, double divisor) {
    const double ofRounding = output.boundAt(i).error.limit() - divisor;
    if (ofRounding >= 0 && ofRounding < divisor / 4) {
        const double other = output.exactAt(i) + std::copysign(divisor, output.actualAt(i) - output.exactAt(i));
        const double reach = ofRounding + formatOf(output.type()).ulp(other);
        output.bound(i, Error::upTo(ofRounding));
        output.allow(i, other - reach, other + reach);
    }
}

void boundFormula(Trial& trial) {
    OutputCheck& output = trial.output();
    const Formula& formula = *findFormula(trial.type());
    const std::vector<Tensor> inputs = trial.inputs();
    const bool scales = trial.has("ScaleBias");
    const bool goesThroughFloat = scales || isFloat(output.type()) || isFloat(inputs.back().type) ||
                                  trial.type() == ActivationShrink || trial.type() == ElementWiseConstantPow;
    const Arithmetic exactly({}, DataType::Float64);
    const Arithmetic& arithmetic = goesThroughFloat ? trial.arithmetic() : exactly;
    const OperatorDesc* activation = trial.fusedActivation();

    output.forEachOpen(64, [&](Index i, const Dims& at) {
        Estimate x = given(inputs.front().get<double>(at), arithmetic);
        const Estimate y = given(inputs.back().get<double>(at), arithmetic);
        if (scales) {
            x = narrowed(x * trial.number("ScaleBias", 0) + trial.number("ScaleBias", 1), arithmetic);
        }
        const Estimate result =
            withFused(activation, formula.evaluate({x, y, trial.desc(), output.type()}), arithmetic);
        if (isFloat(output.type())) {
            output.bound(i, result);
            if (trial.type() == ElementWiseModulusTruncate || trial.type() == ElementWiseModulusFloor) {
                keepToWholeQuotients(output, i, std::abs(y.value));
            }
        } else if (goesThroughFloat) {
            output.allowAnyRounding(i, fits(output.type(), result.value) ? result : result.unbounded());
        } else {
            boundInteger(trial, i, x.value, y.value, result.value);
        }
    });
}

/// The functions that models use most have a part of their bound that is quick to work out.
void settleByOwnError(Trial& trial) {
    OutputCheck& output = trial.output();
    const auto settle = [&](double relative, double absolute) {
        output.settleWithin([&](Index, simd::Block<double> y) {
            simd::apply(simd::Unary::Abs, y);
            simd::affine(y, relative, absolute);
        });
    };
    switch (trial.type()) {
    case ElementWiseExp:
        return settle(instructionEpsilons * float32.epsilon, 0);
    case ActivationSigmoid:
        return settle(3 * float32.epsilon, 0);
    case ElementWiseTanh:
    case ActivationTanh:
        return settle(0, tanhError);
    case ActivationGelu:
        return output.settleWithin([&, input = trial.input("InputTensor")](Index first, simd::Block<double> x) {
            simd::read(input, first, x);
            simd::apply(simd::Unary::Abs, x);
            simd::atMost(x, float32.largest);
            x *= erfEpsilons * float32.epsilon / 2;
        });
    default:
        return;
    }
}

/// Either neighbour of `exact` in the output's type.
void allowNeighbours(OutputCheck& output, Index i, double exact) {
    const Format& format = formatOf(output.type());
    if (!format.holds(exact)) {
        const double inner = format.truncated(exact);
        const double outer = narrowedTo<double>(output.type(), inner + std::copysign(format.ulp(inner), exact));
        const bool mayFlush = flushes(format) && std::abs(exact) < format.smallestNormal;
        output.allow(i, std::min(mayFlush ? 0 : inner, outer), std::max(mayFlush ? 0 : inner, outer));
    }
}

void boundCast(Trial& trial) {
    OutputCheck& output = trial.output();
    const Tensor input = trial.input("InputTensor");
    if (!isFloat(output.type())) {
        return;
    }
    output.forEachOpen(32, [&](Index i, const Dims& at) {
        const double x = input.get<double>(at);
        const bool lostBits = !isFloat(input.type) && std::abs(x) > 0x1p53;
        allowNeighbours(output, i, x);
        output.bound(i, Error::upTo(lostBits ? formatOf(output.type()).ulp(x) : 0));
    });
}

void boundFloatFill(Trial& trial) {
    OutputCheck& output = trial.output();
    const double value = trial.number(trial.type() == Padding ? "PaddingValue" : "Value");
    if (output.type() == DataType::Float16 &&
        (trial.type() != Padding || trial.is("PaddingMode", PaddingMode::Constant))) {
        output.forEachOpen(32, [&](Index i, const Dims&) {
            if (output.exactAt(i) == narrowedTo<double>(DataType::Float16, value)) {
                allowNeighbours(output, i, value);
            }
        });
    }
}

void boundSequence(Trial& trial) {
    OutputCheck& output = trial.output();
    if (isFloat(output.type())) {
        const double start = trial.scalar("ValueStart");
        const double delta = trial.scalar("ValueDelta");
        output.forEachOpen(
            32, [&](Index i, const Dims&) { output.bound(i, start + trial.given(static_cast<double>(i)) * delta); });
    }
}

void boundValueScale(Trial& trial) {
    const Tensor input = trial.input("InputTensor");
    trial.output().forEachOpen(32, [&](Index i, const Dims& at) {
        const Estimate scaled = narrowed(trial.given(input, at) * trial.number("Scale"), trial.arithmetic());
        trial.output().bound(i, scaled + trial.number("Bias", at[1]));
    });
}

void boundAdam(Trial& trial) {
    const std::vector<Tensor> inputs = trial.inputs();
    const Estimate beta1 = trial.given(trial.number("Beta1"));
    const Estimate beta2 = trial.given(trial.number("Beta2"));
    const Estimate step = trial.given(inputs[4].load<double>(0));
    const Estimate rate = trial.number("LearningRate") * sqrt(1 - pow(beta2, step)) / (1 - pow(beta1, step));
    // Also as old + (1 - beta) * (fresh - old).
    const auto average = [](const Estimate& old, const Estimate& fresh, const Estimate& beta) {
        const Estimate sum = beta * old + (1 - beta) * fresh;
        return Estimate{sum.value, eitherOf(sum.error, (old + (1 - beta) * (fresh - old)).error), sum.format};
    };
    for (std::size_t slot = 0; slot < trial.outputs().size(); ++slot) {
        trial.outputs()[slot].forEachOpen(128, [&](Index i, const Dims& at) {
            const Estimate gradient = trial.given(inputs[3], at);
            const Estimate first = average(trial.given(inputs[1], at), gradient, beta1);
            const Estimate second = average(trial.given(inputs[2], at), gradient * gradient, beta2);
            const Estimate stored = narrowed(second, trial.arithmetic());
            const Estimate root = second.value < 0 ? sqrt(stored) : sqrtOfNonNegative(stored);
            const Estimate change = rate * narrowed(first, trial.arithmetic()) / (root + trial.number("Epsilon"));
            const Estimate results[] = {trial.given(inputs[0], at) - change, first, second};
            trial.outputs()[slot].bound(i, results[slot]);
        });
    }
}

} // namespace

const Rule formulaRule{Work::Computes, "See describeBound.", boundFormula, settleByOwnError};
const Rule castRule{Work::Selects,
                    "Exact where the output type holds the value, and otherwise either neighbour of it. Any result for "
                    "an integer out of range.",
                    boundCast};
const Rule floatFillRule{Work::Moves, "Exact. A value that FLOAT16 does not hold may become either neighbour.",
                         boundFloatFill};
const Rule sequenceRule{Work::Computes, "Exact for integers; a multiplication's and an addition's 0.5 ULP for floats.",
                        boundSequence};
const Rule valueScaleRule{Work::Computes, "A multiplication's and an addition's 0.5 ULP.", boundValueScale};
const Rule adamRule{Work::Computes, "The formulas step by step, with Beta^T computed as exp(T * log(Beta)).",
                    boundAdam};

} // namespace dmlref::oracle
