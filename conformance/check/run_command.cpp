#include "backends/backend.h"
#include "check/suite_run.h"
#include "command/terminal.h"
#include "format/result_file.h"

namespace dmlref::conformance {
namespace {

class RunCommand : public Command {
public:
    std::string summary() const override { return "Run cases on a backend and write a result file"; }

    Options options() override {
        return Options{{"CASES", &paths_, "Case files or folders", "", true},
                       {"--out", &out_, "The result file", "FILE", true},
                       {"--npy", &writesNpy_, "Write outputs as .npy files, in a folder beside the result file"}} +
               backend_.options() + suite_.options();
    }

    int run() override {
        const Suite suite(paths_, suite_);
        suite.requireNoCaseFile("--out", out_);
        SuiteRun run(suite, {});
        const std::unique_ptr<Backend> backend = backend_.open(suite_.maxCaseBytes());
        format::ResultWriter writer(out_, backend->description(), writesNpy_ ? 0 : INT64_MAX);
        Index errors = 0;
        run.forEachCase([&](const format::Case& testCase) {
            const format::Result result = backend->run(testCase);
            errors += result.error.empty() ? 0 : 1;
            try {
                writer.add(result, testCase);
            } catch (const format::FormatError& error) {
                throw std::runtime_error(error.what()); // a full disk is no fault of this case: it ends the run
            }
            return Outcome::of(testCase);
        });
        // A run that computed nothing must not replace an earlier file.
        if (const Index written = run.report().tally().passed; written > 0) {
            writer.commit();
            warn(fmt::format("wrote {} results, {} of them errors, to {}", written, errors, out_));
        }
        return run.exitStatus();
    }

private:
    std::vector<std::string> paths_;
    std::string out_;
    bool writesNpy_ = false;
    BackendOptions backend_;
    SuiteOptions suite_;
};

} // namespace

std::unique_ptr<Command> runCommand() {
    return std::make_unique<RunCommand>();
}

} // namespace dmlref::conformance
