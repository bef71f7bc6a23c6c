// What the oracle found. Facts only: how they are shown is the caller's choice.
#pragma once

#include "core/element.h"

#include <optional>
#include <string>
#include <vector>

namespace dmlref::oracle {

enum class Status {
    Pass,
    Fail,
    /// Nothing failed, but the result owes that to freedom that leaves nothing checked.
    Inconclusive,
};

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
    /// False where some of very many were held to a limit below their full one, once the failure was certain.
    bool isCountExact = true;
    /// Elements that accept any value: DirectML leaves them undefined, or legal arithmetic may overflow.
    Index unconstrained = 0;
    /// The smallest error in one element that would typically have failed, as a share of the output's root mean square.
    /// 0 where results must be exact, and infinite where nothing is constrained.
    double resolution = 0;
    /// Not empty for an inconclusive output: why it is so, and what would settle it.
    std::string doubt;
    /// The element furthest past its bound. When all pass, it is the nearest of those that needed a bound.
    ElementFacts worst;
    /// Absent where no sum is involved, and where the result is plainly right.
    std::optional<Statistic> statistic;
    /// How far elements of one row disagree about its mean or its divisor, as a multiple of what they may. Above 1
    /// fails.
    double rowDisagreement = 0;
    /// Bytes past the tensor that changed.
    Index strayBytes = 0;

    /// Of a failure, what the evidence shows, most telling first: "only the last 3 columns". May be empty.
    std::vector<std::string> likelyCauses;
    /// Of a failure: ElementFacts::errorOverBound of every element in row-major order, for a heat map.
    std::vector<float> errorOverBound;

    bool hasWrongValues() const { return failing > 0 || rowDisagreement > 1 || (statistic && !statistic->passed()); }
    bool failed() const { return hasWrongValues() || strayBytes > 0; }
    Status status() const { return failed() ? Status::Fail : doubt.empty() ? Status::Pass : Status::Inconclusive; }
    bool passed() const { return status() == Status::Pass; }
    double failingShare() const { return static_cast<double>(failing) / static_cast<double>(elements); }
};

/// A point that Microsoft does not document.
struct Reading {
    /// As in the operator table: "convolution-output-padding".
    std::string id;
    std::string text;
};

struct Verdict {
    /// One for each output that is present, in binding order.
    std::vector<TensorVerdict> tensors;
    /// The allowances that were in force, as text that Profile::parse takes.
    std::string arithmetic;
    /// Of a failure: the narrowest declaration under which the result passes and whose typical error is of the size and
    /// pattern seen, the one in force included. Empty when no known shortcut explains the error.
    std::string passesUnder;
    /// Of a failure: the undocumented points whose other reading would change the failing elements.
    std::vector<Reading> readings;
    /// True when the limits are estimates, not bounds: in recurrent operators and in deep graphs.
    bool estimated = false;
    /// Of a graph: the first node whose true result does not fit its type. That is the model's fault, not a backend's.
    std::string overflowingNode;

    Status status() const;
    /// False for an inconclusive verdict too.
    bool passed() const { return status() == Status::Pass; }
    const TensorVerdict* firstFailure() const;
    /// Of an inconclusive verdict: why, and what would settle it.
    std::string reason() const;
    /// The largest share of a limit that any element or statistic reaches.
    double errorOverBound() const;
    /// Over all outputs, from 0 to 1.
    double unconstrainedShare() const;
    /// That of the bluntest output.
    double resolution() const;
};

/// A few lines of plain text with all the facts.
std::string toString(const Verdict& verdict);

} // namespace dmlref::oracle
