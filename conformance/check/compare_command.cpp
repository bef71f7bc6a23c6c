#include "check/suite_run.h"
#include "command/terminal.h"
#include "format/result_file.h"
#include "localize/localizer.h"

namespace dmlref::conformance {
namespace {

class CompareCommand : public Command {
public:
    std::string summary() const override { return "Judge results that were computed elsewhere"; }

    Options options() override {
        return Options{
                   {"CASES", &cases_, "A case file or folder", "", true},
                   {"RESULTS", &results_, "A result file", "", true},
                   {"--allow-missing", &allowMissing_, "Skip a case that has no result, in place of failing it"},
                   {"--allow-extra", &allowExtra_, "Ignore results that have no case, in place of failing the run"}} +
               judge_.options() + suite_.options() + report_.options();
    }

    int run() override {
        const Suite suite({cases_}, suite_);
        const format::ResultFile results(results_);
        SuiteRun run(suite, report_);
        run.protect(results_);
        run.setRepeatCommand("compare", std::vector{results_} + judge_.arguments());
        Judge judge(judge_, suite_.maxCaseBytes(), results.profile());
        run.describe(results.backend(), &judge);
        run.forEachCase([&](const format::Case& testCase) { return judgeOne(testCase, suite, results, judge); });

        std::vector<std::string> strays = results.names();
        std::erase_if(strays, [&](const std::string& name) { return suite.hasCase(name) || !suite_.chooses(name); });
        if (!strays.empty() && !allowExtra_) {
            run.fail(fmt::format("{} has results without a case: {}, such as {} (--allow-extra ignores them)", results_,
                                 strays.size(), strays[0]));
        }
        return run.finish();
    }

private:
    Outcome judgeOne(const format::Case& testCase, const Suite& suite, const format::ResultFile& results,
                     Judge& judge) const {
        Outcome outcome = Outcome::of(testCase);
        std::optional<format::Result> result;
        try {
            result = results.load(testCase, suite.guardFor(testCase.name, results_));
        } catch (const format::FormatError& error) {
            outcome.fail(error.what(), Failure::NoResult);
            return outcome;
        }
        if (result) {
            return judgeAndLocalize(testCase, std::move(*result), judge, nullptr).outcome;
        }
        if (allowMissing_) {
            outcome.skip(results_ + " has no result for it");
        } else {
            outcome.fail(results_ + " has no result for it (--allow-missing skips such cases)", Failure::NoResult);
        }
        return outcome;
    }

    std::string cases_;
    std::string results_;
    bool allowMissing_ = false;
    bool allowExtra_ = false;
    JudgeOptions judge_;
    SuiteOptions suite_;
    ReportOptions report_;
};

} // namespace

std::unique_ptr<Command> compareCommand() {
    return std::make_unique<CompareCommand>();
}

} // namespace dmlref::conformance
