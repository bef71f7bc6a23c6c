#include "generate/random.h"
#include "probe/tables.h"

#include <numbers>

namespace dmlref::probe {
namespace {

using enum OperatorType;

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

/// Whether the results lie nearer to GELU's tanh form than to GELU.
bool isTanhGelu(const format::Buffer& input, const Values& output, const Values& exact) {
    double excess = 0;
    for (Index offset = 0; offset < input.count; ++offset) {
        const auto x = input.at(offset).as<double>();
        const double form = x / 2 * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x)));
        excess += std::abs(output[offset] - exact[offset]) - std::abs(output[offset] - form);
    }
    return excess > 0;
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
    model::Allowances measured;
    if (function.type == ActivationGelu && isTanhGelu(experiment.asCase().inputs.at("InputTensor"), output, exact)) {
        measured = {model::Allowance::TanhGelu};
    }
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
