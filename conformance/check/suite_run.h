// The loop that check, compare, run and bench share.
#pragma once

#include "check/patterns.h"
#include "check/suite.h"
#include "core/function_ref.h"
#include "judging/judge.h"
#include "reports/report.h"

#include <mutex>

namespace dmlref::conformance {

/// The flags that say what to make of the outcomes.
struct ReportOptions {
    std::vector<std::string> reports;
    std::string knownFailures;
    std::string knownSkips;
    /// "120", or "95%".
    std::string minPassed;
    bool isVerbose = false;

    Options options();
};

class SuiteRun {
public:
    /// Refuses a report that could not be written now, and not after a long run.
    SuiteRun(const Suite& suite, const ReportOptions& options);

    /// Throws InvalidArgument when a report would replace this file.
    void protect(const format::Path& input) const;
    /// A failure can be repeated by `dmlref <command> <its file> <arguments> --case <its name>`.
    void setRepeatCommand(std::string command, std::vector<std::string> arguments);
    /// A benchmark has no judge.
    void describe(std::string backend, const Judge* judge);

    /// Prints failures as they come. A case that cannot be read, or makes `work` throw, fails alone. An interrupt ends
    /// the loop; where `work` does not yield to it, `whenStuck` is called from another thread and the program ends.
    void forEachCase(FunctionRef<Outcome(const format::Case&)> work, const std::function<void()>& whenStuck);
    /// When stuck, it finishes.
    void forEachCase(FunctionRef<Outcome(const format::Case&)> work);

    /// Fails the run for a reason that belongs to no case, unless that is empty.
    void fail(const std::string& reason);
    /// Holds the run to the options' demands, and returns the exit status.
    int conclude();
    /// Concludes, writes the reports and prints the summary.
    int finish();

    bool isKnownFailure(const Outcome& outcome) const;
    const Report& report() const { return report_; }

private:
    Outcome attempt(const Suite::Entry& entry, FunctionRef<Outcome(const format::Case&)> work) const;
    std::string repeatCommand(const Suite::Entry& entry) const;
    void applyLists(Outcome& outcome) const;
    void show(const Outcome& outcome);

    const Suite& suite_;
    ReportOptions options_;
    CaseList knownFailures_;
    CaseList knownSkips_;
    Index leastPassed_;
    std::string command_;
    std::vector<std::string> arguments_;
    Report report_;
    std::map<Status, Index> shown_;
    /// Keeps `whenStuck` from seeing half an outcome.
    std::mutex mutex_;
};

} // namespace dmlref::conformance
