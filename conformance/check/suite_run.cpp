#include "check/suite_run.h"

#include "check/interrupt_deadline.h"
#include "command/program.h"
#include "command/terminal.h"
#include "format/names.h"
#include "model/stop.h"

#include <algorithm>
#include <charconv>
#include <cmath>

namespace dmlref::conformance {
namespace {

/// Of each status. The summary groups the rest.
constexpr Index mostShownInFull = 10;

Index leastPassedOf(const std::string& text, Index cases) {
    const bool isShare = text.ends_with('%');
    const char* end = text.data() + text.size() - (isShare ? 1 : 0);
    double number = 0;
    const bool isNumber = std::from_chars(text.data(), end, number) == std::from_chars_result{end, std::errc()};
    require(text.empty() || (isNumber && number >= 0 && number <= (isShare ? 100 : 1e15) &&
                             (isShare || number == std::floor(number))),
            "--min-passed", '"' + text + '"', "it must be a count, such as 120, or a share, such as 95%");
    constexpr double decimalSlack = 1e-9;
    return static_cast<Index>(isShare ? std::ceil(number * static_cast<double>(cases) / 100 - decimalSlack) : number);
}

bool namesCrash(const std::string& reason) {
    return format::upperCase(reason).starts_with("CRASH");
}

/// A crash that is known to happen checks nothing, whereas a known wrong result was compared.
bool wasJudged(const Outcome& outcome) {
    if (outcome.isKnownFailure) {
        return outcome.failure == Failure::Wrong;
    }
    return outcome.status != Status::Skip && outcome.failure != Failure::Malformed;
}

} // namespace

Options ReportOptions::options() {
    return {
        {"--report", &reports, "Write a report: .json, .xml (JUnit) or .html. May be repeated", "FILE"},
        {"--known-failures", &knownFailures,
         "Cases whose result may be wrong: a name or wildcard to a line. After it, \"# crash\" allows a crash too",
         "FILE"},
        {"--known-skips", &knownSkips, "The only cases that may be skipped, in the same form; any other skip fails",
         "FILE"},
        {"--min-passed", &minPassed, "Fail unless so many cases pass: a count, or a share such as 95%", "N"},
        {"--verbose", &isVerbose, "List every case, and give every failure in full"},
    };
}

SuiteRun::SuiteRun(const Suite& suite, const ReportOptions& options)
    : suite_(suite), options_(options), leastPassed_(leastPassedOf(options.minPassed, std::ssize(suite.entries()))) {
    report_.errors = suite.errors();
    report_.chosenCases = std::ssize(suite.entries());
    for (const auto& [path, list] :
         {std::pair(options.knownFailures, &knownFailures_), std::pair(options.knownSkips, &knownSkips_)}) {
        if (!path.empty()) {
            protect(path);
            *list = CaseList(path);
            for (const std::string& entry : list->entriesMatchingNone(suite.allNames())) {
                warn(report_.warnings.emplace_back(fmt::format("{}: no case matches the entry {}", path, entry)));
            }
        }
    }
    catchInterrupts();
    for (const std::string& path : options.reports) {
        reportFormatOf(path);
        suite.requireNoCaseFile("--report", path);
        const format::AtomicFile trial(path);
    }
}

void SuiteRun::protect(const format::Path& input) const {
    for (const std::string& report : options_.reports) {
        std::error_code isNew;
        require(!std::filesystem::equivalent(report, input, isNew), "--report", report,
                "that would replace a file that this command reads");
    }
}

void SuiteRun::setRepeatCommand(std::string command, std::vector<std::string> arguments) {
    command_ = std::move(command);
    arguments_ = std::move(arguments);
}

void SuiteRun::describe(std::string backend, const Judge* judge) {
    report_.backend = std::move(backend);
    if (judge != nullptr) {
        protect(judge->options().profile);
        report_.criterion = judge->description();
        report_.profile = judge->options().exact ? "" : judge->profile().text();
        report_.allowsInconclusive = judge->options().allowsInconclusive;
    }
}

std::string SuiteRun::repeatCommand(const Suite::Entry& entry) const {
    std::vector<std::string> words = std::vector{programInvocation(), command_, entry.file->path().string()} +
                                     arguments_ + suite_.arguments() + std::vector<std::string>{"--case", entry.name};
    std::transform(words.begin(), words.end(), words.begin(), shellQuoted);
    return command_.empty() ? "" : format::joined(words, " ");
}

Outcome SuiteRun::attempt(const Suite::Entry& entry, FunctionRef<Outcome(const format::Case&)> work) const {
    Outcome malformed{.name = entry.name, .operatorName = entry.file->operatorName(entry.position)};
    std::string place;
    try {
        const format::Case testCase = suite_.load(entry);
        place = fmt::format("{}: case {}: ", entry.file->path().string(), entry.name);
        Outcome outcome = work(testCase);
        outcome.traits = traitsOf(testCase);
        if (outcome.status == Status::Fail || outcome.status == Status::Inconclusive) {
            outcome.exhibit = exhibitOf(testCase);
        }
        return outcome;
    } catch (const format::FormatError& error) {
        malformed.fail(place + error.what(), Failure::Malformed);
    } catch (const InvalidArgument& error) {
        malformed.fail(place + error.what(), Failure::Malformed);
    } catch (const std::bad_alloc&) {
        malformed.fail("out of memory", Failure::Malformed);
    }
    return malformed;
}

void SuiteRun::forEachCase(FunctionRef<Outcome(const format::Case&)> work) {
    forEachCase(work, [this] { finish(); });
}

void SuiteRun::forEachCase(FunctionRef<Outcome(const format::Case&)> work, const std::function<void()>& whenStuck) {
    const InterruptDeadline deadline([&] {
        mutex_.lock(); // until the program ends
        whenStuck();
    });
    ProgressBar progress(std::ssize(suite_.entries()));
    try {
        for (const Suite::Entry& entry : suite_.entries()) {
            throwIfInterrupted();
            progress.begin(entry.name);
            const auto start = std::chrono::steady_clock::now();
            Outcome outcome = attempt(entry, work);
            outcome.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
            if (outcome.status != Status::Pass && outcome.status != Status::Skip &&
                outcome.failure != Failure::Malformed) {
                outcome.repeatCommand = repeatCommand(entry);
            }
            applyLists(outcome);
            const std::lock_guard lock(mutex_);
            report_.seconds += outcome.seconds;
            show(report_.outcomes.emplace_back(std::move(outcome)));
        }
    } catch (const Interrupted&) {
        return; // what was done is still to be reported
    } catch (const model::Stopped&) {
        return;
    }
}

bool SuiteRun::isKnownFailure(const Outcome& outcome) const {
    const std::vector<std::string> reasons = knownFailures_.reasonsFor(outcome.name);
    return outcome.failure == Failure::Wrong
               ? !reasons.empty()
               : outcome.failure == Failure::Crash && std::any_of(reasons.begin(), reasons.end(), namesCrash);
}

void SuiteRun::applyLists(Outcome& outcome) const {
    const std::vector<std::string> reasons = knownFailures_.reasonsFor(outcome.name);
    if (outcome.status == Status::Skip && !options_.knownSkips.empty() &&
        knownSkips_.reasonsFor(outcome.name).empty()) {
        outcome.message = fmt::format("skipped, but not listed in {}: {}", options_.knownSkips, outcome.message);
        outcome.fail("", Failure::NoResult);
    } else if (isKnownFailure(outcome)) {
        outcome.status = Status::Skip;
        outcome.isKnownFailure = true;
        outcome.message =
            fmt::format("known failure{}: {}", reasons[0].empty() ? "" : " (" + reasons[0] + ')', outcome.message);
    } else if (outcome.status == Status::Fail && !reasons.empty()) {
        outcome.message += outcome.failure == Failure::Crash
                               ? " (--known-failures covers a crash only where the entry ends in \"# crash\")"
                               : " (--known-failures covers only a result that was judged)";
    }
}

void SuiteRun::show(const Outcome& outcome) {
    const std::string word = format::upperCase(nameOf(outcome.status));
    const auto say = [&](const std::string& text) {
        print(printable(fmt::format("{} {}{}{}\n", word, outcome.name, text.empty() ? "" : ": ", text)));
    };
    if (outcome.status == Status::Pass && knownFailures_.listsByName(outcome.name)) {
        say("it can leave " + options_.knownFailures);
    } else if (outcome.status == Status::Pass && knownSkips_.listsByName(outcome.name)) {
        say("it can leave " + options_.knownSkips);
    } else if (outcome.status == Status::Pass || outcome.status == Status::Skip) {
        if (options_.isVerbose || !outcome.verdict.overflowingNode.empty()) {
            say(outcome.status == Status::Pass ? explanationOf(outcome) : outcome.message);
        }
    } else if (outcome.failure == Failure::Malformed) { // each has a message of its own, which no group could give
        warn(outcome.message);
        say("it could not be run or judged");
    } else if (const Index count = ++shown_[outcome.status]; count <= mostShownInFull || options_.isVerbose) {
        say(explanationOf(outcome));
    } else if (count == mostShownInFull + 1) {
        print(fmt::format("Further {} verdicts are left to the summary; --verbose gives them all.\n", word));
    }
}

void SuiteRun::fail(const std::string& reason) {
    if (!reason.empty()) {
        warn(report_.errors.emplace_back(reason));
    }
}

int SuiteRun::conclude() {
    if (wasInterrupted()) {
        report_.isInterrupted = true;
        fail(fmt::format("interrupted after {} of {} cases", report_.outcomes.size(), report_.chosenCases));
        return exitInterrupted;
    }
    if (std::none_of(report_.outcomes.begin(), report_.outcomes.end(), wasJudged)) {
        fail("nothing was judged: " +
             (report_.outcomes.empty() ? suite_.whyEmpty() : "every case is skipped, malformed or known to crash"));
        return exitTrouble;
    }
    const Tally tally = report_.tally();
    if (tally.passed < leastPassed_) {
        fail(fmt::format("{} of {} cases passed, and --min-passed demands {}", tally.passed, report_.chosenCases,
                         leastPassed_));
    }
    if (!suite_.errors().empty()) {
        warn("cases are missing from this run: " + suite_.errors()[0]);
        return exitTrouble;
    }
    if (tally.failed > 0 || !report_.errors.empty()) {
        return exitCaseFailed;
    }
    return tally.inconclusive > 0 && !report_.allowsInconclusive ? exitInconclusive : exitSuccess;
}

int SuiteRun::finish() {
    int status = conclude();
    report_.groups = groupFailures(report_.outcomes);
    report_.suggestion = suggestProfile(report_.outcomes, report_.profile);
    for (const std::string& path : options_.reports) {
        try {
            format::writeFile(path, reportFormatOf(path)(report_));
        } catch (const format::FormatError& error) {
            warn(error.what());
            status = worseStatus(status, exitTrouble);
        }
    }
    print(printable(summaryText(report_)));
    return status;
}

} // namespace dmlref::conformance
