#include "judging/outcome.h"

#include <algorithm>

namespace dmlref::conformance {
namespace {

HeatMap heatMapOf(std::span<const float> errorOverBound, Index lastSize) {
    constexpr Index mostRows = 48;
    constexpr Index mostColumns = 96;
    const Index rows = std::ssize(errorOverBound) / lastSize;
    HeatMap map{std::min(rows, mostRows), std::min(lastSize, mostColumns)};
    map.cells.resize(map.rows * map.columns);
    for (Index position = 0; position < rows * lastSize; ++position) {
        const Index row = position / lastSize * map.rows / rows;
        const Index column = position % lastSize * map.columns / lastSize;
        float& cell = map.cells[row * map.columns + column];
        cell = std::max(cell, errorOverBound[position]);
    }
    return map;
}

} // namespace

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

void Outcome::fail(const std::string& reason) {
    message += (message.empty() ? "" : "; ") + reason;
    status = Status::Fail;
}

bool Outcome::record(oracle::Verdict compared, const std::string& reason) {
    errorOverBound = std::max(errorOverBound.value_or(0), compared.errorOverBound());
    if (compared.passed()) {
        return true;
    }
    fail(reason);
    verdict = std::move(compared);
    std::erase_if(verdict.tensors, [](const oracle::TensorVerdict& tensor) { return tensor.passed(); });
    for (oracle::TensorVerdict& tensor : verdict.tensors) {
        heatMaps.push_back(heatMapOf(tensor.errorOverBound, tensor.sizes.back()));
        tensor.errorOverBound = std::vector<float>();
    }
    return false;
}

std::string explanationOf(const Outcome& outcome) {
    std::string details = outcome.verdict.passed() ? "" : oracle::toString(outcome.verdict);
    details += outcome.shrunkFile.empty() ? "" : "Shrunk to: " + outcome.shrunkFile + '\n';
    details += outcome.repeatCommand.empty() ? "" : "Repeat: " + outcome.repeatCommand + '\n';
    std::string text = outcome.message;
    for (std::size_t start = 0; start < details.size();) {
        const std::size_t end = details.find('\n', start);
        text += "\n  " + details.substr(start, end - start);
        start = end + 1;
    }
    return text;
}

} // namespace dmlref::conformance
