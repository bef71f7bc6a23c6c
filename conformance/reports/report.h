#pragma once

#include "format/files.h"
#include "judging/outcome.h"

namespace dmlref::conformance {

struct Tally {
    Index passed = 0;
    Index failed = 0;
    /// Known failures included.
    Index skipped = 0;
    Index knownFailures = 0;

    void add(const Outcome& outcome);
    /// "12 passed, 1 failed, 3 skipped (2 known failures)"
    std::string text() const;
};

struct Report {
    std::string backend;
    /// How outputs were judged: "profile default". Empty for a benchmark.
    std::string criterion;
    std::vector<Outcome> outcomes;
    /// Files that could not be read, whose cases are therefore missing.
    std::vector<std::string> errors;
    double seconds = 0;

    Tally tally() const;
};

std::string jsonReport(const Report& report);
std::string junitReport(const Report& report);
/// One page that needs no other file and no script.
std::string htmlReport(const Report& report);

using ReportFormat = std::string (*)(const Report&);

/// By the extension. Throws InvalidArgument for an unknown one.
ReportFormat reportFormatOf(const format::Path& path);

/// Safe as text or as an attribute's value, in XML and in HTML.
std::string escapedMarkup(std::string_view text);

} // namespace dmlref::conformance
