// What the terminal shows at the end of a run.
#include "command/terminal.h"
#include "format/names.h"
#include "reports/report.h"

namespace dmlref::conformance {
namespace {

std::string reasonsText(const std::vector<Reason>& reasons, const Report& report) {
    constexpr std::size_t mostReasons = 10;
    std::string text;
    Index others = 0;
    for (std::size_t index = 0; index < reasons.size(); ++index) {
        const std::vector<Index>& cases = reasons[index].cases;
        if (index < mostReasons) {
            text += fmt::format("{:>7}  {} ({}{})\n", cases.size(), reasons[index].text,
                                cases.size() > 1 ? "such as " : "", report.outcomes[cases[0]].name);
        } else {
            others += std::ssize(cases);
        }
    }
    return others == 0 ? text
                       : text + fmt::format("{:>7}  for {} other reasons\n", others, reasons.size() - mostReasons);
}

std::string statusText(const Report& report, Status status, std::string_view heading, Index count) {
    return count == 0 ? ""
                      : fmt::format("{} {} of {} cases:\n{}", heading, count, report.outcomes.size(),
                                    reasonsText(report.reasonsFor(status), report));
}

/// A few failures speak for themselves.
std::string groupsText(const Report& report) {
    constexpr Index leastFailures = 4;
    constexpr std::size_t mostInFull = 8;
    constexpr std::size_t mostGroups = 40;
    const Index failed = report.tally().failed;
    if (failed < leastFailures) {
        return "";
    }
    const std::size_t count = report.groups.size();
    std::string text = fmt::format("Failed {} of {} cases, in {} group{}:\n", failed, report.outcomes.size(), count,
                                   count == 1 ? "" : "s");
    Index others = failed;
    for (std::size_t number = 0; number < std::min(count, mostGroups); ++number) {
        const FailureGroup& group = report.groups[number];
        const Outcome& smallest = report.outcomes[group.cases[0]];
        others -= std::ssize(group.cases);
        text += fmt::format("{:>7}  {}\n", group.cases.size(), group.title);
        std::vector<std::string> lines = number < mostInFull ? group.facts : std::vector<std::string>();
        lines.push_back("smallest: " + smallest.name + (number < mostInFull ? ": " + explanationOf(smallest) : ""));
        text += indented(format::joined(lines, "\n"), 11) + '\n';
    }
    return others == 0
               ? text
               : text + fmt::format("{:>7}  in {} more groups, which --report lists\n", others, count - mostGroups);
}

} // namespace

std::string skipsText(const Report& report) {
    return statusText(report, Status::Skip, "Skipped", report.tally().skipped);
}

std::string summaryText(const Report& report) {
    const Tally tally = report.tally();
    std::string text = skipsText(report) + groupsText(report);
    text += statusText(report, Status::Inconclusive, "Inconclusive on", tally.inconclusive);
    text += report.suggestion.failures > 0 ? suggestionText(report.suggestion) + '\n' : "";
    return text + fmt::format("{} in {:.1f} s ({})\n", tally.text(), report.seconds, report.conditions());
}

} // namespace dmlref::conformance
