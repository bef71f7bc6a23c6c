// The element-wise operators and activations, as a shader would compute them.
#pragma once

#include "core/desc.h"
#include "oracle/model/estimate.h"

namespace dmlref::oracle {

struct Operands {
    Estimate x;
    /// The second input, where there is one.
    Estimate y;
    const OperatorDesc& desc;
    /// The output's.
    DataType type;

    /// A FLOAT field. A backend that reads it from a case file may keep the decimal number, which is up to 0.5 ULP off.
    Estimate operator[](std::string_view field) const {
        const double value = desc[field].numbers[0];
        return Estimate(value).plus(Error::upTo(float16.holds(value) ? 0 : float32.ulp(value) / 2));
    }
};

struct Formula {
    OperatorType type;
    /// For users. The figures are those of FLOAT32 arithmetic.
    const char* accuracy;
    Estimate (*evaluate)(const Operands&);
};

/// Null for an operator of another kind.
const Formula* findFormula(OperatorType type);

/// An element-wise activation of x. It is unbounded for any other kind.
Estimate activate(const OperatorDesc& activation, const Estimate& x, DataType outputType);

/// The last stage of an operator with a FusedActivation field, which may be null.
Estimate withFused(const OperatorDesc* activation, const Estimate& x, const Arithmetic& arithmetic);

} // namespace dmlref::oracle
