#include "check/suite_run.h"
#include "command/terminal.h"
#include "format/result_file.h"
#include "judging/judge.h"

namespace dmlref::conformance {
namespace {

class CompareCommand : public Command {
public:
    std::string summary() const override { return "Judge results that were computed elsewhere"; }

    Options options() override {
        return Options{{"CASES", &cases_, "A case file or folder", "", true},
                       {"RESULTS", &results_, "A result file", "", true},
                       {"--allow-missing", &allowMissing_, "Skip a case that has no result, in place of failing it"}} +
               judge_.options() + suite_.options() + report_.options();
    }

    int run() override {
        const Suite suite({cases_}, suite_);
        const format::ResultFile results(results_);
        for (const std::string& report : report_.reports) {
            std::error_code isNew;
            require(!std::filesystem::equivalent(report, results_, isNew), "--report", report,
                    "that would replace the results");
        }
        SuiteRun run(suite, report_);
        run.setRepeatCommand("compare", std::vector{results_} + judge_.arguments() + suite_.arguments());
        Judge judge(judge_, suite_.maxCaseBytes());
        run.forEachCase([&](const format::Case& testCase) { return judgeOne(testCase, results, judge); });

        std::vector<std::string> strays = results.names();
        std::erase_if(strays, [&](const std::string& name) { return suite.hasCase(name); });
        if (!strays.empty()) {
            warn(fmt::format("results without a case: {}, such as {}", strays.size(), strays[0]));
        }
        return run.finish(results.backend(), judge_.description());
    }

private:
    Outcome judgeOne(const format::Case& testCase, const format::ResultFile& results, Judge& judge) const {
        Outcome outcome = Outcome::of(testCase);
        std::optional<format::Result> result;
        try {
            result = results.load(testCase);
        } catch (const format::FormatError& error) {
            outcome.fail(error.what()); // an output of the wrong length or range is the backend's fault
            return outcome;
        }
        if (result) {
            return judge.judge(testCase, std::move(*result));
        }
        outcome.status = allowMissing_ ? Status::Skip : Status::Fail;
        outcome.message =
            results_ + " has no result for it" + (allowMissing_ ? "" : " (--allow-missing skips such cases)");
        return outcome;
    }

    std::string cases_;
    std::string results_;
    bool allowMissing_ = false;
    JudgeOptions judge_;
    SuiteOptions suite_;
    ReportOptions report_;
};

} // namespace

std::unique_ptr<Command> compareCommand() {
    return std::make_unique<CompareCommand>();
}

} // namespace dmlref::conformance
