// Applies the formulas of single values to tensors.
#include "ops/elementwise/single_values.h"

namespace dmlref::ops {
namespace {

using enum OperatorType;

const std::vector<FormulaRow>& allFormulas() {
    static const auto* const all = [] {
        auto* rows = new std::vector<FormulaRow>(elementwiseFormulas());
        for (FormulaRow& activation : activationFormulas()) {
            rows->push_back(std::move(activation));
        }
        return rows;
    }();
    return *all;
}

bool fits(DataType type, double value) {
    return value >= static_cast<double>(lowestOf(type)) && value < static_cast<double>(highestOf(type)) + 1;
}

/// Integers are exact, except for what DirectML leaves open. `result` is the true one, before any wrapping.
void boundInteger(OperatorType operation, Limits& output, Index i, const Operands& in, const Estimate& result) {
    const double value = result.value;
    const auto isOpen = [&] {
        return operation == ElementWisePow
                   ? in.y.value < 0 || !fits(in.type, value) || (in.x.value == 0 && in.y.value == 0)
                   : !result.error.isBounded() && (operation == ElementWiseClip || operation == ElementWiseThreshold);
    };
    if (!in.x.isExact() || !in.y.isExact() || isOpen()) {
        output.set(i, Error::unbounded());
    } else if (operation == ElementWiseMean) {
        const bool sumFits = fits(in.type, in.x.value + in.y.value);
        output.allowAnyRounding(i, sumFits ? Estimate(value < 0 ? value : std::trunc(value)) : INFINITY);
    } else if (bitsOf(in.type) < 32 && !fits(in.type, value)) {
        // A shader computes in 32 bits, and its store to a narrower type may saturate.
        output.allow(i, {narrowedTo<double>(in.type, value), narrowedTo<double>(in.type, value)});
    }
}

/// Where a quotient may fall on either side of a whole number, the remainder is off by the divisor, or not at all.
void keepToWholeQuotients(Limits& output, Index i, double divisor) {
    const double ofRounding = output.errorAt(i).limit() - divisor;
    if (ofRounding >= 0 && ofRounding < divisor / 4) {
        output.set(i, Error::upTo(ofRounding));
        for (const double other : {output.exactAt(i) - divisor, output.exactAt(i) + divisor}) {
            const double reach = ofRounding + formatOf(output.type()).ulp(other);
            output.allow(i, {other - reach, other + reach});
        }
    }
}

/// One element of a broadcast input serves many outputs, so they share its error.
Estimate operandAt(const Input& input, bool isBroadcast, const Dims& at) {
    return isBroadcast ? input[at].shared() : input[at];
}

bool isBroadcast(const Input& input) {
    for (Index axis = 0; input.errors != nullptr && axis < input.tensor.rank(); ++axis) {
        if (input.tensor.stride(axis) == 0 && input.tensor.size(axis) > 1) {
            return true;
        }
    }
    return false;
}

/// Output = FusedActivation(formula(Input * Scale + Bias, the second input))
void applyFormula(const FormulaRow& row, const Arguments& arguments, const Bounding& on) {
    std::vector<Input> inputs;
    Limits* output = nullptr;
    std::optional<ScaleBias> scaleBias;
    const OperatorDesc* fused = nullptr;
    for (Index index = 0; const FieldSchema& field : arguments.desc.schema->fields) {
        if (field.kind == FieldKind::Input) {
            inputs.push_back(on.input(arguments.tensor(index)));
        } else if (field.kind == FieldKind::Output) {
            output = &on.limitsOf(arguments.tensor(index));
        } else if (field.kind == FieldKind::ScaleBias) {
            scaleBias = arguments.scaleBias(index);
        } else if (field.kind == FieldKind::Activation) {
            fused = arguments.activation(index);
        }
        ++index;
    }
    const DataType type = output->type();
    const bool goesThroughFloat = scaleBias || isFloat(type) || isFloat(inputs.back().tensor.type) ||
                                  row.type == ActivationShrink || row.type == ElementWiseConstantPow;
    const model::Arithmetic wholeNumbers({}, DataType::Float64);
    for (Input& input : inputs) {
        input.arithmetic = goesThroughFloat ? input.arithmetic : &wholeNumbers;
    }
    const Formula formula = row.bind(arguments);
    const Activation activation(fused, type);
    const bool broadcasts[] = {isBroadcast(inputs.front()), isBroadcast(inputs.back())};

    output->forEachWanted(64, [&](Index i, const Dims& at) {
        Operands in{operandAt(inputs.front(), broadcasts[0], at), {}, type};
        if (inputs.size() > 1) {
            in.y = operandAt(inputs.back(), broadcasts[1], at);
        }
        if (scaleBias) {
            const Estimate scaled = in.x * scaleBias->scale + scaleBias->bias;
            in.x = row.type == ElementWiseIdentity ? scaled : narrowed(scaled);
        }
        const Estimate result = activation.fused(formula(in));
        if (isFloat(type)) {
            output->set(i, result);
            if (row.type == ElementWiseModulusTruncate || row.type == ElementWiseModulusFloor) {
                keepToWholeQuotients(*output, i, std::abs(in.y.value));
            }
        } else if (goesThroughFloat) {
            output->allowAnyRounding(i, fits(type, result.value) ? result : result.unbounded());
        } else {
            boundInteger(row.type, *output, i, in, result);
        }
    });
}

} // namespace

FormulaRow row(OperatorType type, const char* accuracy, Estimate (*formula)(const Operands&), Work work) {
    return {type, work, accuracy, [formula](const Arguments&) { return Formula(formula); }};
}

Estimate field(float value) {
    return Estimate(value).plus(Error::rounding(float16.holds(value) ? 0 : float32.ulp(value) / 2));
}

Estimate threshold(float value, DataType type) {
    return Estimate(value).plus(conversionError(Estimate(value), formatOf(type)));
}

Activation::Activation(const OperatorDesc* activation, DataType outputType) : type_(outputType) {
    for (const FormulaRow& row : allFormulas()) {
        if (activation != nullptr && row.type == activation->type()) {
            formula_ = row.bind({*activation});
        }
    }
}

void defineFormulas(Definitions& definitions) {
    for (const FormulaRow& row : allFormulas()) {
        const bool scales = schemaOf(row.type).indexOf("ScaleBias") >= 0;
        definitions.at(row.type) = {
            row.work, std::string(row.accuracy) + (scales ? " The roundings of ScaleBias carry through." : ""),
            [&row](const Arguments& arguments, const Bounding& on) { applyFormula(row, arguments, on); }};
    }
}

} // namespace dmlref::ops
