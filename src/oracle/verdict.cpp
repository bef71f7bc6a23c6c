#include "oracle/verdict.h"

#include <algorithm>

namespace dmlref::oracle {
namespace {

/// "1.5 (0x3e00)"
std::string withBits(Scalar value) {
    const std::string number = value.type == DataType::Float64 ? fmt::format("{}", value.as<double>())
                               : isFloat(value.type)           ? fmt::format("{}", value.as<float>())
                               : isSignedInteger(value.type)   ? fmt::format("{}", value.as<std::int64_t>())
                                                               : fmt::format("{}", value.as<std::uint64_t>());
    return fmt::format("{} (0x{:0{}x})", number, value.bits, bitsOf(value.type) / 4);
}

std::string describeFailure(const TensorVerdict& tensor) {
    const ElementFacts& worst = tensor.worst;
    std::string text =
        fmt::format("{}: {}{} of {} elements fail ({:.3g}%)\n", tensor.name, tensor.isCountExact ? "" : "up to ",
                    tensor.failing, tensor.elements, 100 * tensor.failingShare());
    if (worst.errorOverBound > 0) {
        text += fmt::format("  worst at {}: {}, expected {}\n", dmlref::toString(worst.coordinates),
                            withBits(worst.actual), withBits(worst.expected));
        text += fmt::format("  error {:.3g} (relative {:.3g}, {:.3g} ULP), ", worst.absoluteError, worst.relativeError,
                            worst.ulpError);
        text += worst.limit == 0 ? "where the result must be exact\n"
                                 : fmt::format("{:.3g} times the limit of {:.3g}\n", worst.errorOverBound, worst.limit);
    }
    if (tensor.statistic && !tensor.statistic->passed()) {
        text += fmt::format("  whole tensor: errors of {:.3g} standard deviations (root mean square), limit {:.3g}\n",
                            tensor.statistic->rootMeanSquare, tensor.statistic->limit);
    }
    if (tensor.failing == 0 && tensor.rowDisagreement > 1) {
        text +=
            fmt::format("  rows: elements disagree about their row's mean or divisor, by {:.3g} times what they may\n",
                        tensor.rowDisagreement);
    }
    for (const std::string& cause : tensor.likelyCauses) {
        text += fmt::format("  likely cause: {}\n", cause);
    }
    return text;
}

} // namespace

Status Verdict::status() const {
    return firstFailure() != nullptr ? Status::Fail : reason().empty() ? Status::Pass : Status::Inconclusive;
}

const TensorVerdict* Verdict::firstFailure() const {
    const auto found = std::find_if(tensors.begin(), tensors.end(), [](auto& tensor) { return tensor.failed(); });
    return found == tensors.end() ? nullptr : &*found;
}

std::string Verdict::reason() const {
    const auto found = std::find_if(tensors.begin(), tensors.end(),
                                    [](auto& tensor) { return tensor.status() == Status::Inconclusive; });
    return found == tensors.end() ? "" : fmt::format("{}: {}", found->name, found->doubt);
}

double Verdict::errorOverBound() const {
    double largest = 0;
    for (const TensorVerdict& tensor : tensors) {
        largest = std::max({largest, tensor.worst.errorOverBound, tensor.rowDisagreement});
        if (tensor.statistic) {
            largest = std::max(largest, tensor.statistic->rootMeanSquare / tensor.statistic->limit);
        }
    }
    return largest;
}

double Verdict::unconstrainedShare() const {
    Index unconstrained = 0;
    Index elements = 0;
    for (const TensorVerdict& tensor : tensors) {
        unconstrained += tensor.unconstrained;
        elements += tensor.elements;
    }
    return static_cast<double>(unconstrained) / static_cast<double>(std::max<Index>(elements, 1));
}

double Verdict::resolution() const {
    double bluntest = 0;
    for (const TensorVerdict& tensor : tensors) {
        bluntest = std::max(bluntest, tensor.resolution);
    }
    return bluntest;
}

std::string toString(const Verdict& verdict) {
    std::string text = verdict.passed() ? "within the error bounds\n" : "";
    for (const TensorVerdict& tensor : verdict.tensors) {
        text += tensor.failed()   ? describeFailure(tensor)
                : tensor.passed() ? ""
                                  : fmt::format("{}: inconclusive: {}\n", tensor.name, tensor.doubt);
    }
    // A comparison with expected values has no arithmetic.
    if (verdict.arithmetic.empty()) {
        return text;
    }
    if (!verdict.passesUnder.empty()) {
        text += fmt::format("Passes under --profile '{}', whose typical error is of this size.\n", verdict.passesUnder);
    } else if (std::any_of(verdict.tensors.begin(), verdict.tensors.end(),
                           [](auto& tensor) { return tensor.hasWrongValues(); })) {
        text += "No known shortcut explains the error.\n";
    }
    for (const Reading& reading : verdict.readings) {
        text += fmt::format("May rest on our reading of an undocumented point ({}): {}\n", reading.id, reading.text);
    }
    if (!verdict.overflowingNode.empty()) {
        text += fmt::format("The true result of node {} overflows its type: a fault of the model, not of a backend.\n",
                            verdict.overflowingNode);
    }
    text += fmt::format("Arithmetic: {}. Unconstrained: {:.3g}% of the elements. Resolution: {:.2g} of the output's "
                        "root mean square.\n",
                        verdict.arithmetic, 100 * verdict.unconstrainedShare(), verdict.resolution());
    return text + (verdict.estimated ? "The limits are estimates, not derived bounds.\n" : "");
}

} // namespace dmlref::oracle
