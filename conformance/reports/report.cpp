#include "reports/report.h"

#include "command/terminal.h"
#include "format/json.h"
#include "format/json_text.h"
#include "format/names.h"

namespace dmlref::conformance {

void Tally::add(const Outcome& outcome) {
    ++(outcome.status == Status::Pass ? passed : outcome.status == Status::Fail ? failed : skipped);
    knownFailures += outcome.isKnownFailure ? 1 : 0;
}

std::string Tally::text() const {
    const std::string known = fmt::format(" ({} known failure{})", knownFailures, knownFailures == 1 ? "" : "s");
    return fmt::format("{} passed, {} failed, {} skipped{}", passed, failed, skipped, knownFailures > 0 ? known : "");
}

Tally Report::tally() const {
    Tally tally;
    for (const Outcome& outcome : outcomes) {
        tally.add(outcome);
    }
    return tally;
}

ReportFormat reportFormatOf(const format::Path& path) {
    const std::string extension = format::upperCase(path.extension().string());
    if (extension == ".JSON") {
        return jsonReport;
    }
    if (extension == ".XML") {
        return junitReport;
    }
    require(extension == ".HTML" || extension == ".HTM", "--report", path.string(),
            "it must end in .json, .xml (JUnit) or .html");
    return htmlReport;
}

std::string escapedMarkup(std::string_view text) {
    // The trip through JSON replaces bytes that are not UTF-8.
    const std::string valid = printable(format::Json::parse(format::jsonString(text)).text());
    std::string escaped;
    for (const char letter : valid) {
        if (std::string_view("<>&\"'").find(letter) != std::string_view::npos) {
            escaped += fmt::format("&#{};", static_cast<int>(letter));
        } else {
            escaped += letter;
        }
        if (escaped.ends_with("\xef\xbf\xbe") || escaped.ends_with("\xef\xbf\xbf")) {
            escaped.back() = '\xbd'; // XML forbids U+FFFE and U+FFFF
        }
    }
    return escaped;
}

} // namespace dmlref::conformance
