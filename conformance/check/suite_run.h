// The loop that check, compare, run and bench share.
#pragma once

#include "check/patterns.h"
#include "check/suite.h"
#include "core/function_ref.h"
#include "reports/report.h"

namespace dmlref::conformance {

/// The flags that say what to make of the outcomes.
struct ReportOptions {
    std::vector<std::string> reports;
    std::string knownFailures;
    bool isVerbose = false;

    Options options();
};

class SuiteRun {
public:
    /// Refuses a report that could not be written now, and not after a long run.
    SuiteRun(const Suite& suite, const ReportOptions& options);

    /// A failure can be repeated by `dmlref <command> <its file> <arguments> --case <its name>`.
    void setRepeatCommand(std::string command, std::vector<std::string> arguments);

    /// Prints failures as they come. A case that cannot be read, or makes `work` throw, fails alone.
    void forEachCase(FunctionRef<Outcome(const format::Case&)> work);

    /// Prints the summary, writes the reports, and returns the exit status.
    int finish(std::string backend, std::string criterion);

    bool isKnownFailure(const std::string& name) const { return knownFailures_.reasonFor(name).has_value(); }
    const Report& report() const { return report_; }
    int exitStatus() const;

private:
    Outcome attempt(const Suite::Entry& entry, FunctionRef<Outcome(const format::Case&)> work) const;
    std::string repeatCommand(const Suite::Entry& entry) const;
    void show(const Outcome& outcome) const;

    const Suite& suite_;
    ReportOptions options_;
    KnownFailures knownFailures_;
    std::string command_;
    std::vector<std::string> arguments_;
    Report report_;
};

} // namespace dmlref::conformance
