#include "reports/report.h"

namespace dmlref::conformance {
namespace {

std::string testCaseXml(const Outcome& outcome) {
    const std::string opening =
        fmt::format(R"(    <testcase classname="{}" name="{}" time="{:.6f}")",
                    outcome.operatorName.empty() ? "dmlref" : outcome.operatorName, escapedMarkup(outcome.name),
                    outcome.medianSeconds.value_or(outcome.seconds));
    if (outcome.status == Status::Pass) {
        return opening + "/>\n";
    }
    const bool hasFailed = outcome.status == Status::Fail;
    const std::string details = hasFailed ? explanationOf(outcome) : "";
    return fmt::format("{0}><{1} message=\"{2}\">{3}</{1}></testcase>\n", opening, hasFailed ? "failure" : "skipped",
                       escapedMarkup(outcome.message), escapedMarkup(details));
}

} // namespace

std::string junitReport(const Report& report) {
    const Tally tally = report.tally();
    const std::string counts =
        fmt::format(R"(name="dmlref" tests="{}" failures="{}" errors="{}" skipped="{}" time="{:.3f}")",
                    report.outcomes.size() + report.errors.size(), tally.failed, report.errors.size(), tally.skipped,
                    report.seconds);
    std::string xml = fmt::format(R"(<?xml version="1.0" encoding="UTF-8"?>
<testsuites {0}>
  <testsuite {0}>
    <properties><property name="backend" value="{1}"/></properties>
)",
                                  counts, escapedMarkup(report.backend));
    for (const std::string& error : report.errors) {
        xml += fmt::format(
            "    <testcase classname=\"dmlref\" name=\"unreadable file\"><error message=\"{}\"/></testcase>\n",
            escapedMarkup(error));
    }
    for (const Outcome& outcome : report.outcomes) {
        xml += testCaseXml(outcome);
    }
    return xml + "  </testsuite>\n</testsuites>\n";
}

} // namespace dmlref::conformance
