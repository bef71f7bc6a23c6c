#include "judging/outcome.h"

#include "backends/backend.h"
#include "command/terminal.h"

#include <algorithm>

namespace dmlref::conformance {
namespace {

HeatMap heatMapOf(std::span<const float> errorOverBound, const std::vector<Index>& sizes) {
    constexpr Index mostRows = 48;
    constexpr Index mostColumns = 96;
    Index axis = std::ssize(sizes) - 1;
    while (axis > 0 && sizes[axis] == 1) {
        --axis;
    }
    const Index lastSize = sizes[axis];
    const Index rows = std::ssize(errorOverBound) / lastSize;
    HeatMap map{std::min(rows, mostRows), std::min(lastSize, mostColumns), axis};
    map.cells.resize(map.rows * map.columns);
    for (Index row = 0; row < rows; ++row) {
        const auto line = errorOverBound.begin() + row * lastSize;
        for (Index column = 0; column < map.columns; ++column) {
            float& cell = map.cells[row * map.rows / rows * map.columns + column];
            cell = std::max(cell, *std::max_element(line + ceilDivide(column * lastSize, map.columns),
                                                    line + ceilDivide((column + 1) * lastSize, map.columns)));
        }
    }
    return map;
}

std::string figuresOf(const Outcome& outcome) {
    const oracle::Verdict& verdict = outcome.verdict;
    if (verdict.tensors.empty()) {
        return "";
    }
    return fmt::format(
        "arithmetic: {}; unconstrained: {:.3g}%; resolution: {:.2g}{}{}", outcome.arithmetic,
        100 * verdict.unconstrainedShare(), verdict.resolution(), verdict.estimated ? "; the limits are estimates" : "",
        verdict.overflowingNode.empty() ? "" : "; the model itself overflows at node " + verdict.overflowingNode);
}

} // namespace

const char* nameOf(Status status) {
    constexpr const char* names[] = {"pass", "fail", "skip", "inconclusive"};
    return names[static_cast<int>(status)];
}

std::string describeError(const format::Result& result) {
    return result.error + (result.message.empty() ? "" : ": " + result.message);
}

Failure failureOf(std::string_view error) {
    return error.empty() || isRefusal(error) ? Failure::Wrong : error == notRun ? Failure::NoResult : Failure::Crash;
}

Outcome Outcome::of(const format::Case& testCase) {
    Outcome outcome{.name = testCase.name, .operatorName = testCase.operatorName()};
    for (const std::vector<Slot>& slots : {testCase.inputSlots(), testCase.outputSlots()}) {
        for (const Slot& slot : slots) {
            // ELEMENT_WISE_IF starts with its condition, whose type says nothing.
            if (slot.tensor != nullptr && slot.name != "ConditionTensor" && outcome.dataType.empty()) {
                outcome.dataType = toString(slot.tensor->type);
            }
        }
    }
    if (!testCase.error.empty()) {
        outcome.dataType = "invalid";
    }
    return outcome;
}

void Outcome::fail(const std::string& reason, Failure kind) {
    if (status == Status::Inconclusive) {
        message.clear();
    }
    message += (message.empty() || reason.empty() ? "" : "; ") + reason;
    status = Status::Fail;
    failure = std::max(failure, kind);
}

void Outcome::failWith(const format::Result& result) {
    backendError = result.error;
    fail("failed with " + describeError(result), failureOf(result.error));
}

void Outcome::skip(std::string reason) {
    status = Status::Skip;
    message = std::move(reason);
}

void Outcome::record(oracle::Verdict compared, const std::string& reason) {
    errorOverBound = std::max(errorOverBound.value_or(0), compared.errorOverBound());
    verdict = std::move(compared);
    heatMaps.clear();
    for (oracle::TensorVerdict& tensor : verdict.tensors) {
        heatMaps.push_back(tensor.failed() ? heatMapOf(tensor.errorOverBound, tensor.sizes) : HeatMap());
        tensor.errorOverBound = std::vector<float>();
    }
    if (verdict.status() == oracle::Status::Fail) {
        fail(reason);
    } else if (verdict.status() == oracle::Status::Inconclusive && status == Status::Pass) {
        status = Status::Inconclusive;
        message = verdict.reason();
    }
}

std::string explanationOf(const Outcome& outcome) {
    if (outcome.status == Status::Pass) {
        return figuresOf(outcome);
    }
    std::string details = outcome.verdict.firstFailure() != nullptr ? oracle::toString(outcome.verdict)
                          : outcome.verdict.tensors.empty()         ? ""
                                                                    : figuresOf(outcome) + '\n';
    details += outcome.localization ? traceText(*outcome.localization) : "";
    details += outcome.shrunkFile.empty() ? "" : "Shrunk to: " + outcome.shrunkFile + '\n';
    details += outcome.repeatCommand.empty() ? "" : "Repeat: " + outcome.repeatCommand + '\n';
    return details.empty() ? outcome.message
                           : outcome.message + '\n' + indented(details.substr(0, details.size() - 1), 2);
}

} // namespace dmlref::conformance
