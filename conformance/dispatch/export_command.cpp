#include "backends/backend.h"
#include "check/suite.h"
#include "command/program.h"
#include "command/terminal.h"
#include "dispatch/model_writer.h"
#include "format/names.h"
#include "judging/judge.h"

#include <set>

namespace dmlref::conformance {
namespace {

/// A model's outputs start as zeros, so the gaps between their strides are zeros in the expected values too.
void zeroOutputs(format::Case& testCase) {
    for (const Slot& slot : testCase.outputSlots()) {
        if (testCase.error.empty() && slot.tensor != nullptr && initialValues(testCase, slot.name) == nullptr) {
            testCase.inputs[slot.name] = format::Buffer::of(*slot.tensor);
        }
    }
}

class ExportCommand : public Command {
public:
    std::string summary() const override { return "Write operator cases as DxDispatch models"; }

    Options options() override {
        return Options{{"CASES", &paths_, "Case files or folders (default: the shipped suite)"},
                       {"--out", &out_, "The folder for the models, one for each case", "FOLDER", true}} +
               suite_.options();
    }

    int run() override {
        const Suite suite(paths_.empty() ? std::vector{shippedFolder("cases").string()} : paths_, suite_);
        const std::unique_ptr<Backend> reference = openStrictReference(suite_.maxCaseBytes());
        Index written = 0;
        Index leftOut = 0;
        for (const Suite::Entry& entry : suite.entries()) {
            throwIfInterrupted();
            try {
                format::Case testCase = suite.load(entry);
                if (const std::string reason = dxdispatch::whyNoModel(testCase); !reason.empty()) {
                    warn(fmt::format("{}: left out, as {}", entry.name, reason));
                    ++leftOut;
                    continue;
                }
                const format::Path path = unusedPathFor(entry.name);
                suite.requireNoCaseFile("--out", path);
                zeroOutputs(testCase);
                const format::Result result = reference->run(testCase);
                if (testCase.error.empty() && result.outputs.empty()) {
                    throw InvalidArgument("the reference cannot run it: " + result.unsupported + describeError(result));
                }
                dxdispatch::writeModel(path, testCase, result.outputs);
                print(printable(path.string()) + '\n');
                ++written;
            } catch (const std::runtime_error& error) {
                warn(fmt::format("{}: {}", entry.name, error.what()));
            }
        }
        if (suite.entries().empty()) {
            warn(suite.whyEmpty());
        }
        const bool isComplete = suite.errors().empty() && written + leftOut == std::ssize(suite.entries());
        return isComplete && written > 0 ? exitSuccess : exitTrouble;
    }

private:
    /// Names that differ only in punctuation or letter case must not share a file.
    format::Path unusedPathFor(const std::string& caseName) {
        std::string stem = format::safeFileName(caseName);
        for (int copy = 2; !usedStems_.insert(format::upperCase(stem)).second; ++copy) {
            stem = fmt::format("{}-{}", format::safeFileName(caseName), copy);
        }
        return format::Path(out_) / (stem + ".json");
    }

    std::vector<std::string> paths_;
    std::string out_;
    SuiteOptions suite_;
    std::set<std::string> usedStems_;
};

} // namespace

std::unique_ptr<Command> exportCommand() {
    return std::make_unique<ExportCommand>();
}

} // namespace dmlref::conformance
