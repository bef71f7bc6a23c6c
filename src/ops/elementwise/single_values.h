// The element-wise operators and activations as formulas of single values, written as a shader would compute them.
#pragma once

#include "ops/definition.h"

namespace dmlref::ops {

struct Operands {
    Estimate x;
    /// The second input, where there is one.
    Estimate y;
    /// The output's.
    DataType type;
};

/// A formula, with the fields of one desc filled in.
using Formula = std::function<Estimate(const Operands&)>;

struct FormulaRow {
    OperatorType type;
    Work work;
    /// For users. The figures are those of FLOAT32 arithmetic.
    const char* accuracy;
    std::function<Formula(const Arguments&)> bind;
};

/// For a formula that needs no field.
FormulaRow row(OperatorType type, const char* accuracy, Estimate (*formula)(const Operands&),
               Work work = Work::Computes);

template <typename Desc>
FormulaRow row(const char* accuracy, std::type_identity_t<Estimate (*)(const Desc&, const Operands&)> formula,
               Work work = Work::Computes) {
    return {Desc::type, work, accuracy,
            [formula](const Arguments& arguments) { return Formula(std::bind_front(formula, Desc::from(arguments))); }};
}

std::vector<FormulaRow> elementwiseFormulas();
std::vector<FormulaRow> activationFormulas();

/// A FLOAT field. A backend that reads it from a case file may keep the decimal number, which is up to 0.5 ULP off.
Estimate field(float value);

/// A FLOAT field that is compared with elements, and may or may not be narrowed to their type first.
Estimate threshold(float value, DataType type);

/// DirectML does not say what the operator makes of a NaN.
inline Estimate openForNan(const Estimate& x, const Estimate& result) {
    return std::isnan(x.value) ? result.unbounded() : result;
}

/// An element-wise activation that is nested in another desc. It may be null.
class Activation {
public:
    Activation(const OperatorDesc* activation, DataType outputType);

    Estimate operator()(const Estimate& x) const { return formula_ ? formula_({x, {}, type_}) : x; }
    /// As the last stage of an operator, before which x may be narrowed.
    Estimate fused(const Estimate& x) const { return formula_ ? formula_({narrowed(x), {}, type_}) : x; }

private:
    Formula formula_;
    DataType type_;
};

// Descriptions that both tables use.
inline constexpr const char* exactly = "Exact.";
inline constexpr const char* exactButForNan = "Exact; any result for a NaN.";
inline constexpr const char* oneRounding = "0.5 ULP.";
inline constexpr const char* stepByStep = "The formula step by step, 0.5 ULP for each addition and multiplication.";
inline constexpr const char* throughExp = "The formula step by step; exp has a relative error of (4 + 2|x|) * 2^-23.";
inline constexpr const char* ofTanh =
    "In tanh, the worse of an absolute 1e-5 and the error of sinh / cosh, as in WGSL.";
inline constexpr const char* ofErf = "Absolute 2^-19 in erf, which admits the usual polynomial.";

} // namespace dmlref::ops
