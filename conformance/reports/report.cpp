#include "reports/report.h"

#include "command/terminal.h"
#include "core/settings.h"
#include "format/json.h"
#include "format/json_text.h"
#include "format/names.h"

namespace dmlref::conformance {
namespace {

/// The message without what differs from case to case.
std::string reasonOf(const Outcome& outcome) {
    if (outcome.isKnownFailure) {
        return outcome.failure == Failure::Crash ? "known to crash" : "known to fail";
    }
    if (outcome.status == Status::Inconclusive) {
        return withoutNumbers(outcome.message);
    }
    constexpr std::string_view deviceHas = ", and the device has ";
    const std::string& message = outcome.message;
    const std::size_t level = message.find(deviceHas);
    const std::string cap = environmentVariable("DMLREF_FEATURE_LEVEL");
    const std::string byCap = cap.empty() ? "" : ", under DMLREF_FEATURE_LEVEL=" + cap;
    if (level != std::string::npos) {
        return "the device has only feature level " + message.substr(level + deviceHas.size()) + byCap;
    }
    return message.substr(0, message.find('\n')) + (message.starts_with("the device does not support") ? byCap : "");
}

} // namespace

const char* wordFor(Status status) {
    constexpr const char* words[] = {"passed", "failed", "skipped", "inconclusive"};
    return words[static_cast<int>(status)];
}

std::string suggestionText(const Suggestion& suggestion) {
    return fmt::format(
        "Arithmetic explains {} of the failures. If the backend is meant to compute so, declare it: --profile {}",
        suggestion.failures, shellQuoted(suggestion.profile));
}

void Tally::add(const Outcome& outcome) {
    passed += outcome.status == Status::Pass ? 1 : 0;
    failed += outcome.status == Status::Fail ? 1 : 0;
    skipped += outcome.status == Status::Skip ? 1 : 0;
    inconclusive += outcome.status == Status::Inconclusive ? 1 : 0;
    knownFailures += outcome.isKnownFailure ? 1 : 0;
}

std::string Tally::text() const {
    const std::string known = fmt::format(" ({} known failure{})", knownFailures, knownFailures == 1 ? "" : "s");
    return fmt::format("{} passed, {} failed, {} skipped{}{}", passed, failed, skipped, knownFailures > 0 ? known : "",
                       inconclusive > 0 ? fmt::format(", {} inconclusive", inconclusive) : "");
}

std::string Report::conditions() const {
    std::string text = backend + (backend.empty() || criterion.empty() ? "" : "; ") + criterion;
    const auto hasFlag = [](const Outcome& outcome) { return outcome.usedHalfFlag; };
    if (const Index count = std::count_if(outcomes.begin(), outcomes.end(), hasFlag); count > 0) {
        text +=
            fmt::format(", and half for {} case{} with ALLOW_HALF_PRECISION_COMPUTATION", count, count == 1 ? "" : "s");
    }
    return text;
}

Tally Report::tally() const {
    Tally tally;
    for (const Outcome& outcome : outcomes) {
        tally.add(outcome);
    }
    return tally;
}

std::vector<Reason> Report::reasonsFor(Status status) const {
    std::map<std::string, std::vector<Index>> byText;
    for (Index index = 0; index < std::ssize(outcomes); ++index) {
        if (outcomes[index].status == status) {
            byText[reasonOf(outcomes[index])].push_back(index);
        }
    }
    std::vector<Reason> reasons;
    for (auto& [text, cases] : byText) {
        const std::string& first = outcomes[cases[0]].message;
        const bool areAlike =
            status == Status::Inconclusive &&
            std::all_of(cases.begin(), cases.end(), [&](Index index) { return outcomes[index].message == first; });
        reasons.push_back({areAlike ? first : text, std::move(cases)});
    }
    std::stable_sort(reasons.begin(), reasons.end(),
                     [](const Reason& one, const Reason& other) { return one.cases.size() > other.cases.size(); });
    return reasons;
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
