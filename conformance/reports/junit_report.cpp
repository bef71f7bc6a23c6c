#include "reports/report.h"

namespace dmlref::conformance {
namespace {

std::string propertyXml(std::string_view name, const std::string& value) {
    return value.empty() ? "" : fmt::format(R"(<property name="{}" value="{}"/>)", name, escapedMarkup(value));
}

std::string figuresXml(const Outcome& outcome) {
    const oracle::Verdict& verdict = outcome.verdict;
    if (verdict.tensors.empty()) {
        return "";
    }
    return "<properties>" + propertyXml("arithmetic", outcome.arithmetic) +
           propertyXml("unconstrained_share", fmt::format("{:.3g}", verdict.unconstrainedShare())) +
           propertyXml("resolution", fmt::format("{:.3g}", verdict.resolution())) +
           propertyXml("estimated", verdict.estimated ? "true" : "false") +
           propertyXml("passes_under", verdict.passesUnder) + "</properties>";
}

/// JUnit has no third verdict: it is an error, or a skip where it is allowed.
std::string statusXml(const Outcome& outcome, bool allowsInconclusive) {
    if (outcome.status == Status::Pass) {
        return "";
    }
    const bool isInconclusive = outcome.status == Status::Inconclusive;
    const char* tag = outcome.status == Status::Fail          ? "failure"
                      : isInconclusive && !allowsInconclusive ? "error"
                                                              : "skipped";
    return fmt::format(R"(<{0} message="{1}{2}">{3}</{0}>)", tag, isInconclusive ? "inconclusive: " : "",
                       escapedMarkup(outcome.message),
                       outcome.status == Status::Skip ? "" : escapedMarkup(explanationOf(outcome)));
}

std::string testCaseXml(const Outcome& outcome, bool allowsInconclusive) {
    return fmt::format("    <testcase classname=\"{}\" name=\"{}\" time=\"{:.6f}\">{}{}</testcase>\n",
                       outcome.operatorName.empty() ? "dmlref" : outcome.operatorName, escapedMarkup(outcome.name),
                       outcome.medianSeconds.value_or(outcome.seconds), figuresXml(outcome),
                       statusXml(outcome, allowsInconclusive));
}

} // namespace

std::string junitReport(const Report& report) {
    const Tally tally = report.tally();
    const Index allowed = report.allowsInconclusive ? tally.inconclusive : 0;
    const std::string counts =
        fmt::format(R"(name="dmlref" tests="{}" failures="{}" errors="{}" skipped="{}" time="{:.3f}")",
                    report.outcomes.size() + report.errors.size(), tally.failed,
                    std::ssize(report.errors) + tally.inconclusive - allowed, tally.skipped + allowed, report.seconds);
    std::string xml = fmt::format(R"(<?xml version="1.0" encoding="UTF-8"?>
<testsuites {0}>
  <testsuite {0}>
    <properties>{1}</properties>
)",
                                  counts,
                                  propertyXml("backend", report.backend) + propertyXml("criterion", report.criterion) +
                                      propertyXml("suggested_profile", report.suggestion.profile));
    for (const std::string& error : report.errors) {
        xml += fmt::format("    <testcase classname=\"dmlref\" name=\"the run\"><error message=\"{}\"/></testcase>\n",
                           escapedMarkup(error));
    }
    for (const Outcome& outcome : report.outcomes) {
        xml += testCaseXml(outcome, report.allowsInconclusive);
    }
    return xml + "  </testsuite>\n</testsuites>\n";
}

} // namespace dmlref::conformance
