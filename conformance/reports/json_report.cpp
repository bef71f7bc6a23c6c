#include "reports/report.h"

#include "format/json_text.h"

namespace dmlref::conformance {
namespace {

using format::jsonList;
using format::jsonNumber;
using format::JsonObject;
using format::jsonString;

std::string textList(const std::vector<std::string>& texts) {
    std::vector<std::string> items;
    for (const std::string& text : texts) {
        items.push_back(jsonString(text));
    }
    return jsonList(items);
}

std::string hexText(Scalar value) {
    return fmt::format("0x{:0{}x}", value.bits, bitsOf(value.type) / 4);
}

std::string elementJson(const oracle::ElementFacts& element) {
    return JsonObject()
        .add("coordinates", toString(element.coordinates))
        .add("actual", jsonNumber(element.actual))
        .addText("actual_hex", hexText(element.actual))
        .add("expected", jsonNumber(element.expected))
        .addText("expected_hex", hexText(element.expected))
        .add("absolute_error", jsonNumber(element.absoluteError))
        .add("relative_error", jsonNumber(element.relativeError))
        .add("ulp_error", jsonNumber(element.ulpError))
        .add("limit", jsonNumber(element.limit))
        .add("error_over_bound", jsonNumber(element.errorOverBound))
        .text();
}

std::string tensorJson(const oracle::TensorVerdict& tensor) {
    JsonObject object;
    object.addText("name", tensor.name)
        .addText("data_type", toString(tensor.type))
        .add("sizes", toString(tensor.sizes));
    object.add("elements", std::to_string(tensor.elements)).add("failing", std::to_string(tensor.failing));
    object.add("unconstrained", std::to_string(tensor.unconstrained)).add("resolution", jsonNumber(tensor.resolution));
    if (tensor.failing > 0) {
        object.add("worst", elementJson(tensor.worst));
    }
    if (tensor.statistic) {
        object.add("rms", jsonNumber(tensor.statistic->rootMeanSquare));
        object.add("rms_limit", jsonNumber(tensor.statistic->limit));
    }
    return object.add("likely_causes", textList(tensor.likelyCauses)).text();
}

void addVerdict(const oracle::Verdict& verdict, JsonObject& object) {
    object.add("unconstrained_share", jsonNumber(verdict.unconstrainedShare()));
    object.add("resolution", jsonNumber(verdict.resolution())).add("estimated", verdict.estimated ? "true" : "false");
    object.addText("passes_under", verdict.passesUnder).addText("overflowing_node", verdict.overflowingNode);
    if (verdict.passed()) {
        return;
    }
    std::vector<std::string> tensors;
    for (const oracle::TensorVerdict& tensor : verdict.tensors) {
        if (!tensor.passed()) {
            tensors.push_back(tensorJson(tensor));
        }
    }
    std::vector<std::string> readings;
    std::vector<std::string> ids;
    for (const oracle::Reading& reading : verdict.readings) {
        readings.push_back(reading.text);
        ids.push_back(reading.id);
    }
    object.add("tensors", jsonList(tensors)).add("readings", textList(readings)).add("reading_ids", textList(ids));
}

std::string groupJson(const FailureGroup& group, const Report& report) {
    std::vector<std::string> names;
    for (const Index index : group.cases) {
        names.push_back(report.outcomes[index].name);
    }
    return JsonObject()
        .addText("title", group.title)
        .add("facts", textList(group.facts))
        .add("cases", textList(names))
        .text();
}

void addLocalization(const Localization& found, JsonObject& object) {
    if (found.firstFailingNode) {
        object.add("first_failing_node", jsonString(*found.firstFailingNode));
    }
    if (!found.failingSubgraph.empty()) {
        object.add("failing_subgraph", textList(found.failingSubgraph));
    }
    JsonObject nodes;
    nodes.add("count", std::to_string(found.nodes)).add("passing", std::to_string(found.passingNodes));
    object.add("nodes", nodes.addText("method", nameOf(found.method)).text());
    std::vector<std::string> trace;
    for (const NodeError& node : found.trace) {
        JsonObject step;
        step.add("node", jsonString(node.name)).add("relative_error", jsonNumber(node.error));
        if (node.errorOverBound) {
            step.add("error_over_bound", jsonNumber(*node.errorOverBound));
        }
        trace.push_back(step.text());
    }
    if (!trace.empty()) {
        object.add("error_trace", jsonList(trace));
    }
}

std::string outcomeJson(const Outcome& outcome) {
    JsonObject object;
    object.add("name", jsonString(outcome.name));
    object.addText("status", nameOf(outcome.status));
    object.addText("operator", outcome.operatorName).addText("data_type", outcome.dataType);
    object.addText("message", outcome.message);
    if (outcome.isKnownFailure) {
        object.add("known_failure", "true");
    }
    if (outcome.errorOverBound) {
        object.add("error_over_bound", jsonNumber(*outcome.errorOverBound));
    }
    if (!outcome.verdict.tensors.empty()) {
        addVerdict(outcome.verdict, object.addText("arithmetic", outcome.arithmetic));
    }
    if (outcome.localization) {
        addLocalization(*outcome.localization, object);
    }
    if (outcome.medianSeconds) {
        object.add("median_ms", fmt::format("{:.6g}", *outcome.medianSeconds * 1e3));
        object.add("min_ms", fmt::format("{:.6g}", outcome.fastestSeconds * 1e3));
        object.add("repeats", std::to_string(outcome.repeats));
    }
    return object.addText("repeat", outcome.repeatCommand).addText("shrunk", outcome.shrunkFile).text();
}

} // namespace

std::string jsonReport(const Report& report) {
    const Tally tally = report.tally();
    JsonObject summary;
    summary.add("passed", std::to_string(tally.passed)).add("failed", std::to_string(tally.failed));
    summary.add("skipped", std::to_string(tally.skipped)).add("inconclusive", std::to_string(tally.inconclusive));
    std::vector<std::string> groups;
    for (const FailureGroup& group : report.groups) {
        groups.push_back(groupJson(group, report));
    }
    std::vector<std::string> cases;
    for (const Outcome& outcome : report.outcomes) {
        cases.push_back(outcomeJson(outcome));
    }
    JsonObject document;
    document.addText("format", "dmlref-report/1").addText("backend", report.backend);
    document.addText("criterion", report.criterion).addText("profile", report.profile).add("summary", summary.text());
    document.addText("suggested_profile", report.suggestion.profile);
    if (report.isInterrupted) {
        document.add("interrupted", "true");
    }
    document.add("errors", textList(report.errors)).add("warnings", textList(report.warnings));
    return document.add("groups", jsonList(groups, 2)).add("cases", jsonList(cases, 2)).text(0) + '\n';
}

} // namespace dmlref::conformance
