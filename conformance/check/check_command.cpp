#include "check/shrinker.h"
#include "check/suite_run.h"
#include "command/program.h"
#include "judging/judge.h"

namespace dmlref::conformance {
namespace {

class CheckCommand : public Command {
public:
    std::string summary() const override { return "Run cases on a backend and judge them"; }

    Options options() override {
        return Options{{"PATH", &paths_, "Case files or folders (default: the shipped suite)"}} + backend_.options() +
               judge_.options() + suite_.options() + report_.options() +
               Options{
                   {"--shrink", &shrinkFolder_, "Reduce each failure to a small case file in this folder", "FOLDER"}};
    }

    int run() override {
        const Suite suite(paths_.empty() ? std::vector{shippedFolder("cases").string()} : paths_, suite_);
        SuiteRun run(suite, report_);
        run.setRepeatCommand("check", backend_.arguments() + judge_.arguments());
        const std::unique_ptr<Backend> backend = backend_.open(suite_.maxCaseBytes());
        Judge judge(judge_, suite_.maxCaseBytes(), backend->declaredProfile());
        run.describe(backend->description(), &judge);
        Shrinker shrinker(*backend, judge, suite, shrinkFolder_);
        run.forEachCase([&](const format::Case& testCase) {
            Outcome outcome = judge.judge(testCase, backend->run(testCase), backend->isReference());
            if (outcome.status == Status::Fail && outcome.failure != Failure::NoResult && !shrinkFolder_.empty() &&
                !run.isKnownFailure(outcome)) {
                shrinker.shrink(testCase, outcome);
            }
            return outcome;
        });
        run.fail(backend->close());
        return run.finish();
    }

private:
    std::vector<std::string> paths_;
    std::string shrinkFolder_;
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
