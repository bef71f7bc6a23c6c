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
    std::string text = fmt::format("{}: {} of {} elements fail ({:.3g}%)\n", tensor.name, tensor.failing,
                                   tensor.elements, 100 * tensor.failingShare());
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
    for (const std::string& cause : tensor.likelyCauses) {
        text += fmt::format("  likely cause: {}\n", cause);
    }
    return text;
}

} // namespace

const TensorVerdict* Verdict::firstFailure() const {
    const auto found = std::find_if(tensors.begin(), tensors.end(), [](auto& tensor) { return !tensor.passed(); });
    return found == tensors.end() ? nullptr : &*found;
}

double Verdict::errorOverBound() const {
    double largest = 0;
    for (const TensorVerdict& tensor : tensors) {
        largest = std::max(largest, tensor.worst.errorOverBound);
        if (tensor.statistic) {
            largest = std::max(largest, tensor.statistic->rootMeanSquare / tensor.statistic->limit);
        }
    }
    return largest;
}

std::string toString(const Verdict& verdict) {
    if (verdict.passed()) {
        return "within the error bounds\n";
    }
    std::string text;
    for (const TensorVerdict& tensor : verdict.tensors) {
        text += tensor.passed() ? "" : describeFailure(tensor);
    }
    if (verdict.estimated) {
        text += "The limits are estimates, as a graph's intermediate values cannot be seen.\n";
    }
    for (const std::string& reading : verdict.readings) {
        text += fmt::format("May rest on our reading of an undocumented point: {}\n", reading);
    }
    return text;
}

} // namespace dmlref::oracle
