#pragma once

#include "format/files.h"
#include "reports/failure_groups.h"

namespace dmlref::conformance {

struct Tally {
    Index passed = 0;
    Index failed = 0;
    /// Known failures included.
    Index skipped = 0;
    Index knownFailures = 0;
    Index inconclusive = 0;

    Index judged() const { return passed + failed + inconclusive; }
    void add(const Outcome& outcome);
    /// "12 passed, 1 failed, 3 skipped (2 known failures), 1 inconclusive"
    std::string text() const;
};

/// The cases that were skipped, or are inconclusive, for the same reason.
struct Reason {
    std::string text;
    /// Indices into Report::outcomes.
    std::vector<Index> cases;
};

struct Report {
    std::string backend;
    /// How outputs were judged: "profile default". Empty for a benchmark.
    std::string criterion;
    /// The arithmetic in force, as --profile takes it. Empty where no bounds were used.
    std::string profile;
    bool allowsInconclusive = false;
    std::vector<Outcome> outcomes;
    /// More than the outcomes, after an interrupt.
    Index chosenCases = 0;
    bool isInterrupted = false;
    /// What fails the run and belongs to no case, such as a file that could not be read.
    std::vector<std::string> errors;
    std::vector<std::string> warnings;
    double seconds = 0;
    /// Set at the end, from the outcomes.
    std::vector<FailureGroup> groups;
    Suggestion suggestion;

    Tally tally() const;
    /// The backend, the criterion, and how many cases were judged more loosely than that.
    std::string conditions() const;
    /// The most common first.
    std::vector<Reason> reasonsFor(Status status) const;
};

/// "passed", "failed", "skipped" or "inconclusive".
const char* wordFor(Status status);
/// One sentence.
std::string suggestionText(const Suggestion& suggestion);

/// For the terminal: what was skipped and why. Empty if nothing was.
std::string skipsText(const Report& report);
/// For the terminal. It starts with the skips and ends with the tally.
std::string summaryText(const Report& report);

std::string jsonReport(const Report& report);
std::string junitReport(const Report& report);
/// One page that needs no other file.
std::string htmlReport(const Report& report);

using ReportFormat = std::string (*)(const Report&);

/// By the extension. Throws InvalidArgument for an unknown one.
ReportFormat reportFormatOf(const format::Path& path);

/// Safe as text or as an attribute's value, in XML and in HTML.
std::string escapedMarkup(std::string_view text);

} // namespace dmlref::conformance
