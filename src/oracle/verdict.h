// What the oracle found. Facts only: how they are shown is the caller's choice.
#pragma once

#include "core/element.h"

#include <optional>
#include <string>
#include <vector>

namespace dmlref::oracle {

/// One element of an output.
struct ElementFacts {
    std::vector<Index> coordinates;
    /// In the tensor's own type, for exact printing and hex. `expected` is the reference, rounded.
    Scalar actual{};
    Scalar expected{};
    /// The reference before rounding.
    double exact = 0;
    /// Against `exact`. Infinite where a NaN or an infinity stands against a number.
    double absoluteError = 0;
    double relativeError = 0;
    /// In units in the last place of the tensor's type; for integers, the absolute error.
    double ulpError = 0;
    /// The largest legal absolute error, the last rounding included; 0 where the result must be exact.
    double limit = 0;
    /// How far past the bound: above 1 fails. Infinite for a wrong value that must be exact.
    double errorOverBound = 0;
};

/// The whole-tensor check for lost precision: errors in units of the standard deviation that rounding explains.
struct Statistic {
    double rootMeanSquare = 0;
    double limit = 0;

    bool passed() const { return rootMeanSquare <= limit; }
};

struct TensorVerdict {
    /// "OutputTensor", or "OutputTensors[1]".
    std::string name;
    DataType type = DataType::Unknown;
    std::vector<Index> sizes;

    Index elements = 0;
    Index failing = 0;
    /// Elements that accept any value: DirectML leaves them undefined, or legal arithmetic may overflow.
    Index unconstrained = 0;
    /// The element furthest past its bound. When all pass, it is the nearest of those that needed a bound.
    ElementFacts worst;
    /// Absent where no sum is involved, and where the result is plainly right.
    std::optional<Statistic> statistic;
    /// Bytes that changed although no element lies there: between strides, or past the tensor.
    Index strayBytes = 0;

    /// Of a failure, what the evidence shows, most telling first: "only the last 3 columns". May be empty.
    std::vector<std::string> likelyCauses;
    /// Of a failure: ElementFacts::errorOverBound of every element in row-major order, for a heat map.
    std::vector<float> errorOverBound;

    bool passed() const { return failing == 0 && strayBytes == 0 && (!statistic || statistic->passed()); }
    double failingShare() const { return static_cast<double>(failing) / static_cast<double>(elements); }
};

struct Verdict {
    /// One for each output that is present, in binding order.
    std::vector<TensorVerdict> tensors;
    /// Of a failure: the undocumented points that this desc touches, each with our reading. When there are any, the
    /// backend may merely read DirectML differently.
    std::vector<std::string> readings;
    /// True when the limits are estimates, not bounds. See judgeGraph.
    bool estimated = false;

    bool passed() const { return firstFailure() == nullptr; }
    const TensorVerdict* firstFailure() const;
    /// The largest share of a limit that any element or statistic reaches.
    double errorOverBound() const;
};

/// A few lines of plain text with all the facts of a failure, or one line for a pass.
std::string toString(const Verdict& verdict);

} // namespace dmlref::oracle
