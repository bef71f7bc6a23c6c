#include "generate/random.h"
#include "probe/tables.h"

#include <numbers>

namespace dmlref::probe {
namespace {

using enum OperatorType;
using model::Allowance;

struct Function {
    OperatorType type;
    /// The arguments lie between these. No result overflows float16.
    double low;
    double high;
    const char* fields = "";
};

constexpr Function functions[] = {
    {ElementWiseDivide, 0.01, 100},
    {ElementWiseRecip, 0.01, 100},
    {ElementWiseSqrt, 0.01, 100},
    {ElementWiseExp, -9, 9},
    {ElementWiseLog, 0.01, 100},
    {ElementWisePow, 0.25, 4},
    {ElementWiseConstantPow, 0.25, 256, R"("Exponent": 1.7)"},
    {ElementWiseSin, -3.2, 3.2},
    {ElementWiseCos, -3.2, 3.2},
    {ElementWiseTan, -1.5, 1.5},
    {ElementWiseAsin, -1, 1},
    {ElementWiseAcos, -1, 1},
    {ElementWiseAtan, -10, 10},
    {ElementWiseSinh, -5, 5},
    {ElementWiseCosh, -5, 5},
    {ElementWiseTanh, -5, 5},
    {ElementWiseAsinh, -10, 10},
    {ElementWiseAcosh, 1, 10},
    {ElementWiseAtanh, -0.99, 0.99},
    {ElementWiseErf, -3, 3},
    {ActivationSigmoid, -9, 9},
    {ActivationTanh, -5, 5},
    {ActivationGelu, -3, 3},
    {ActivationSwish, -9, 9, R"("SigmoidInputScale": 1)"},
    {ActivationSoftplus, -9, 9, R"("Steepness": 1)"},
    {ActivationElu, -5, 1, R"("Alpha": 1)"},
};

/// The allowance for another formula, if the results lie nearer to that than to the true values.
model::Allowances formulaOf(const Experiment& experiment, const Values& output, const Values& exact) {
    const OperatorDesc& desc = *experiment.asCase().desc;
    const auto follows = [&](FunctionRef<double(double)> formula) {
        const format::Buffer& input = experiment.asCase().inputs.at("InputTensor");
        double excess = 0;
        for (Index i = 0; i < input.count; ++i) {
            excess += std::abs(output[i] - exact[i]) - std::abs(output[i] - formula(input.at(i).as<double>()));
        }
        return excess > 0;
    };
    const auto tanhForm = [](double x) {
        return x / 2 * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x)));
    };
    if (desc.type() == ActivationGelu && follows(tanhForm)) {
        return {Allowance::TanhGelu};
    }
    if (desc.type() == ElementWiseConstantPow) {
        const DataType type = desc["InputTensor"].tensors[0].type;
        const double exponent = formatOf(type).rounded(desc["Exponent"].numbers[0]);
        if (isNarrowFloat(type) && follows([&](double x) { return std::pow(x, exponent); })) {
            return {type == DataType::Float16 ? Allowance::StepsFloat16 : Allowance::StepsBfloat16};
        }
    }
    return {};
}

std::string largestError(Subject& subject, const Function& function, DataType type) {
    constexpr Index samples = 4096;
    Experiment::Tensors tensors;
    for (const FieldSchema& field : schemaOf(function.type).fields) {
        if (field.isTensor()) {
            tensors.emplace_back(field.name, TensorDesc::of(type, {1, 1, 1, samples}));
        }
    }
    Experiment experiment(function.type, tensors, function.fields);
    for (const Slot& slot : experiment.asCase().inputSlots()) {
        generate::Random random(1, slot.name);
        // Every other argument is drawn toward the end, or the zero, where small numbers lie.
        const double origin = std::max(function.low, 0.0);
        experiment.fill(slot.name, [&](Index offset) {
            const double anywhere = random.uniform(function.low, function.high);
            return origin + std::ldexp(anywhere - origin, offset % 2 == 0 ? 0 : -static_cast<int>(random.below(10)));
        });
    }
    const Values output = subject.run(experiment);
    const Values exact = experiment.exact();
    double largest = 0;
    for (Index offset = 0; offset < samples; ++offset) {
        const double error = std::abs(output[offset] - exact[offset]) / formatOf(type).ulp(exact[offset]);
        largest = std::max(largest, std::isnan(error) ? HUGE_VAL : error);
    }
    const model::Allowances measured = formulaOf(experiment, output, exact);
    const std::string declared = subject.confirm(experiment, output, {{function.type}, type}, measured);
    return fmt::format("{:.{}f}{}", largest, largest < 10 ? 2 : 0, declared == "default" ? "" : " (" + declared + ")");
}

} // namespace

Table probeFunctions(Subject& subject, const Types& types) {
    std::vector<std::string> names;
    for (const Function& function : functions) {
        names.emplace_back(schemaOf(function.type).name);
    }
    return tableByType(subject, types, "largest error in ULP", names,
                       [&](std::size_t row, DataType type) { return largestError(subject, functions[row], type); });
}

} // namespace dmlref::probe
