#include "check/suite_run.h"

#include "command/program.h"
#include "command/terminal.h"
#include "format/names.h"

#include <algorithm>

namespace dmlref::conformance {

Options ReportOptions::options() {
    return {
        {"--report", &reports, "Write a report: .json, .xml (JUnit) or .html. May be repeated", "FILE"},
        {"--known-failures", &knownFailures, "Cases that may fail: a name or wildcard to a line, # for comments",
         "FILE"},
        {"--verbose", &isVerbose, "Also list the cases that pass or are skipped"},
    };
}

SuiteRun::SuiteRun(const Suite& suite, const ReportOptions& options) : suite_(suite), options_(options) {
    catchInterrupts();
    for (const std::string& path : options.reports) {
        reportFormatOf(path);
        suite.requireNoCaseFile("--report", path);
        const format::AtomicFile trial(path);
    }
    if (!options.knownFailures.empty()) {
        knownFailures_ = KnownFailures(options.knownFailures);
    }
    report_.errors = suite.errors();
}

void SuiteRun::setRepeatCommand(std::string command, std::vector<std::string> arguments) {
    command_ = std::move(command);
    arguments_ = std::move(arguments);
}

std::string SuiteRun::repeatCommand(const Suite::Entry& entry) const {
    std::vector<std::string> words = {programInvocation(), command_, entry.file->path().string()};
    words.insert(words.end(), arguments_.begin(), arguments_.end());
    words.insert(words.end(), {"--case", entry.name});
    std::transform(words.begin(), words.end(), words.begin(), shellQuoted);
    return command_.empty() ? "" : format::joined(words, " ");
}

Outcome SuiteRun::attempt(const Suite::Entry& entry, FunctionRef<Outcome(const format::Case&)> work) const {
    Outcome malformed{
        .name = entry.name, .operatorName = entry.file->operatorName(entry.position), .isMalformed = true};
    std::string place;
    try {
        const format::Case testCase = suite_.load(entry);
        place = fmt::format("{}: case {}: ", entry.file->path().string(), entry.name);
        return work(testCase);
    } catch (const format::FormatError& error) {
        malformed.fail(place + error.what());
    } catch (const InvalidArgument& error) {
        malformed.fail(place + error.what());
    } catch (const std::bad_alloc&) {
        malformed.fail("out of memory");
    }
    return malformed;
}

void SuiteRun::forEachCase(FunctionRef<Outcome(const format::Case&)> work) {
    ProgressBar progress(std::ssize(suite_.entries()));
    for (const Suite::Entry& entry : suite_.entries()) {
        progress.begin(entry.name);
        const auto start = std::chrono::steady_clock::now();
        Outcome& outcome = report_.outcomes.emplace_back(attempt(entry, work));
        outcome.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
        report_.seconds += outcome.seconds;
        throwIfInterrupted();
        if (outcome.status == Status::Fail) {
            outcome.repeatCommand = outcome.isMalformed ? "" : repeatCommand(entry);
            if (const std::optional<std::string> reason = knownFailures_.reasonFor(entry.name)) {
                outcome.status = Status::Skip;
                outcome.isKnownFailure = true;
                outcome.message =
                    fmt::format("known failure{}: {}", reason->empty() ? "" : " (" + *reason + ')', outcome.message);
            }
        }
        show(outcome);
    }
}

void SuiteRun::show(const Outcome& outcome) const {
    if (outcome.status == Status::Fail && outcome.isMalformed) {
        warn(outcome.message);
        print(printable(fmt::format("FAIL {}: it could not be run or judged\n", outcome.name)));
    } else if (outcome.status == Status::Fail) {
        print(printable(fmt::format("FAIL {}: {}\n", outcome.name, explanationOf(outcome))));
    } else if (outcome.status == Status::Pass && knownFailures_.listsByName(outcome.name)) {
        print(printable(fmt::format("PASS {}: it can leave {}\n", outcome.name, options_.knownFailures)));
    } else if (options_.isVerbose) {
        print(printable(outcome.status == Status::Pass ? fmt::format("PASS {}\n", outcome.name)
                                                       : fmt::format("SKIP {}: {}\n", outcome.name, outcome.message)));
    }
}

int SuiteRun::finish(std::string backend, std::string criterion) {
    report_.backend = std::move(backend);
    report_.criterion = std::move(criterion);
    print(printable(fmt::format("{} in {:.1f} s ({}{}{})\n", report_.tally().text(), report_.seconds, report_.backend,
                                report_.backend.empty() || report_.criterion.empty() ? "" : "; ", report_.criterion)));
    for (const std::string& path : options_.reports) {
        format::writeFile(path, reportFormatOf(path)(report_));
    }
    return exitStatus();
}

int SuiteRun::exitStatus() const {
    const auto wasJudged = [](const Outcome& outcome) {
        return !outcome.isMalformed && (outcome.status != Status::Skip || outcome.isKnownFailure);
    };
    if (!report_.errors.empty()) {
        warn(fmt::format("{} file{} could not be read", report_.errors.size(), report_.errors.size() == 1 ? "" : "s"));
        return exitTrouble;
    }
    if (std::none_of(report_.outcomes.begin(), report_.outcomes.end(), wasJudged)) {
        warn("nothing was judged: " +
             (report_.outcomes.empty() ? suite_.whyEmpty() : "every case is skipped or malformed"));
        return exitTrouble;
    }
    return report_.tally().failed > 0 ? exitCaseFailed : exitSuccess;
}

} // namespace dmlref::conformance
