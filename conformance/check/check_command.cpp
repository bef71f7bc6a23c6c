#include "check/shrinker.h"
#include "check/suite_run.h"
#include "command/program.h"
#include "localize/localizer.h"

namespace dmlref::conformance {
namespace {

class CheckCommand : public Command {
public:
    std::string summary() const override { return "Run cases on a backend and judge them"; }

    Options options() override {
        return Options{{"PATH", &paths_, "Case files or folders (default: the shipped suite)"}} + backend_.options() +
               judge_.options() + suite_.options() + report_.options() +
               Options{
                   {"--shrink", &shrinkFolder_, "Reduce each failure to a small case file in this folder", "FOLDER"},
                   {"--no-localize", &skipsNodes_, "Judge a graph by its outputs alone, not node by node"}};
    }

    int run() override {
        const Suite suite(paths_.empty() ? std::vector{shippedFolder("cases").string()} : paths_, suite_);
        SuiteRun run(suite, report_);
        run.setRepeatCommand("check", backend_.arguments() + judge_.arguments() +
                                          std::vector<std::string>(skipsNodes_ ? 1 : 0, "--no-localize"));
        const std::unique_ptr<Backend> backend = backend_.open(suite_.maxCaseBytes());
        Judge judge(judge_, suite_.maxCaseBytes(), backend->declaredProfile());
        run.describe(backend->description(), &judge);
        Shrinker shrinker(*backend, judge, suite, shrinkFolder_);
        run.forEachCase([&](const format::Case& testCase) {
            format::Result result = backend->run(testCase);
            auto [outcome, culprits] = skipsNodes_
                                           ? Finding{judge.judge(testCase, std::move(result), backend->isReference())}
                                           : judgeAndLocalize(testCase, std::move(result), judge, backend.get());
            if (outcome.status == Status::Fail && outcome.failure != Failure::NoResult && !shrinkFolder_.empty() &&
                !run.isKnownFailure(outcome)) {
                shrinker.shrink(testCase, culprits, outcome);
            }
            return std::move(outcome);
        });
        run.fail(backend->close());
        return run.finish();
    }

private:
    std::vector<std::string> paths_;
    std::string shrinkFolder_;
    bool skipsNodes_ = false;
    BackendOptions backend_;
    JudgeOptions judge_;
    SuiteOptions suite_;
    ReportOptions report_;
};

} // namespace

std::unique_ptr<Command> checkCommand() {
    return std::make_unique<CheckCommand>();
}

} // namespace dmlref::conformance
