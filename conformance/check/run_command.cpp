#include "backends/backend.h"
#include "check/suite_run.h"
#include "command/terminal.h"
#include "format/result_file.h"
#include "localize/localizer.h"

namespace dmlref::conformance {
namespace {

class RunCommand : public Command {
public:
    std::string summary() const override { return "Run cases on a backend and write a result file"; }

    Options options() override {
        return Options{{"CASES", &paths_, "Case files or folders", "", true},
                       {"--out", &out_, "The result file", "FILE", true},
                       {"--npy", &writesNpy_, "Write outputs as .npy files, in a folder beside the result file"},
                       {"--intermediates", &writesIntermediates_,
                        "Write what each node of a graph computes too, so that compare can name one"}} +
               backend_.options() + suite_.options();
    }

    int run() override {
        const Suite suite(paths_, suite_);
        suite.requireNoCaseFile("--out", out_);
        SuiteRun run(suite, {});
        const std::unique_ptr<Backend> backend = backend_.open(suite_.maxCaseBytes());
        format::ResultWriter writer(out_, backend->description(), backend->declaredProfile(),
                                    writesNpy_ ? 0 : INT64_MAX);
        Index written = 0;
        Index errors = 0;
        const auto runOne = [&](const format::Case& testCase) {
            format::Result result =
                writesIntermediates_ ? runWithIntermediates(testCase, *backend) : backend->run(testCase);
            result.fingerprint = format::fingerprintOf(testCase);
            try {
                writer.add(result, testCase);
            } catch (const format::FormatError& error) {
                throw std::runtime_error(error.what()); // a full disk is no fault of this case: it ends the run
            }
            ++written;
            errors += result.error.empty() ? 0 : 1;
            Outcome outcome = Outcome::of(testCase);
            if (!result.error.empty() && !isRefusal(result.error) && result.error != testCase.error) {
                outcome.failWith(result);
            } else if (!result.unsupported.empty()) {
                outcome.skip(result.unsupported);
            }
            return outcome;
        };
        run.forEachCase(runOne, [&] { writer.abandon(); });
        throwIfInterrupted();
        run.fail(backend->close());
        print(printable(skipsText(run.report())));
        if (run.report().tally().passed == 0 && std::filesystem::exists(out_)) {
            warn("nothing was computed, so " + out_ + " stays as it was");
        } else if (written > 0) {
            writer.commit();
            warn(fmt::format("wrote {} results, {} of them errors, to {}", written, errors, out_));
        }
        return run.conclude();
    }

private:
    std::vector<std::string> paths_;
    std::string out_;
    bool writesNpy_ = false;
    bool writesIntermediates_ = false;
    BackendOptions backend_;
    SuiteOptions suite_;
};

} // namespace

std::unique_ptr<Command> runCommand() {
    return std::make_unique<RunCommand>();
}

} // namespace dmlref::conformance
