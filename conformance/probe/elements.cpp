#include "probe/tables.h"

namespace dmlref::probe {
namespace {

using enum OperatorType;

/// An element-wise experiment with a row of values for each input.
Experiment onValues(OperatorType type, DataType from, DataType to,
                    const std::vector<std::pair<const char*, Values>>& inputs, std::string_view fields = "") {
    const std::vector<Index> sizes = {1, 1, 1, std::ssize(inputs[0].second)};
    Experiment::Tensors tensors = {{"OutputTensor", TensorDesc::of(to, sizes)}};
    for (const auto& input : inputs) {
        tensors.emplace_back(input.first, TensorDesc::of(from, sizes));
    }
    Experiment experiment(type, tensors, fields);
    for (const auto& input : inputs) {
        experiment.fill(input.first, [&](Index offset) { return input.second[offset]; });
    }
    return experiment;
}

/// Of an experiment whose true results are 1 and -1, each three quarters of an ulp further from 0.
std::string roundingOf(Subject& subject, const Experiment& experiment, const Scope& scope) {
    const Values output = subject.run(experiment);
    const std::string rounding = roundingName(output[0] > 1, output[1] < -1);
    const std::string declared =
        subject.confirm(experiment, output, scope,
                        rounding == toNearest ? model::Allowances() : model::Allowances{model::Allowance::Truncation});
    return declared == wrong ? declared : rounding;
}

std::string overflowOfCast(Subject& subject, DataType type) {
    const NumberFormat& format = formatOf(type);
    const double past = format.largest + 0.75 * format.ulp(format.largest);
    const double result = subject.run(onValues(Cast, DataType::Float32, type, {{"InputTensor", {past}}}))[0];
    return std::isnan(result) ? "NaN" : std::isinf(result) ? "infinity" : "saturates";
}

std::string subnormalsOfProduct(Subject& subject, DataType type) {
    const double subnormal = formatOf(type).smallestNormal / 2;
    const Values output = subject.run(onValues(
        ElementWiseMultiply, type, type, {{"ATensor", {subnormal, 16 * subnormal}}, {"BTensor", {16, 1.0 / 16}}}));
    return subnormalsName(output[0] != 0, output[1] != 0);
}

/// (1 + e)^2 - (1 + 2e) is e^2, unless the square is rounded to the type before it is added.
std::string multiplyAddOfScaleBias(Subject& subject, DataType type) {
    const double e = std::ldexp(1, -(formatOf(type).fractionBits / 2 + 1));
    const std::string fields = fmt::format(R"("ScaleBias": {{"Scale": {}, "Bias": {}}})", 1 + e, -1 - 2 * e);
    const Experiment experiment = onValues(ElementWiseIdentity, type, type, {{"InputTensor", {1 + e}}}, fields);
    return subject.run(experiment)[0] == e * e ? "fused or wider" : "separate";
}

} // namespace

Table probeElements(Subject& subject, const Types& types) {
    Table table{{{"type", "addition", "subnormals", "ScaleBias", "CAST from FLOAT32", "its overflow"}}};
    for (const DataType type : types) {
        const double small = 0.75 * formatOf(type).epsilon;
        std::vector<std::string> row = {toString(type)};
        const auto measure = [&](const char* label, bool applies, FunctionRef<std::string()> cell) {
            row.emplace_back();
            if (applies) {
                subject.attempt(label, type, [&] { row.back() = cell(); });
            }
        };
        const bool computes = bitsOf(type) > 8;
        measure("addition", computes, [&] {
            const Experiment sum =
                onValues(ElementWiseAdd, type, type, {{"ATensor", {1, -1}}, {"BTensor", {small, -small}}});
            return roundingOf(subject, sum, {{}, type});
        });
        measure("multiplication", computes, [&] { return subnormalsOfProduct(subject, type); });
        measure("ScaleBias", computes, [&] { return multiplyAddOfScaleBias(subject, type); });
        measure("CAST", isNarrowFloat(type), [&] {
            const Experiment cast = onValues(Cast, DataType::Float32, type, {{"InputTensor", {1 + small, -1 - small}}});
            return roundingOf(subject, cast, {{Cast}, type});
        });
        measure("CAST", !row.back().empty(), [&] { return overflowOfCast(subject, type); });
        if (std::count(row.begin(), row.end(), "") + 1 < std::ssize(row)) {
            table.rows.push_back(std::move(row));
        }
    }
    return table;
}

} // namespace dmlref::probe
