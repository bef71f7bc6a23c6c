#include "check/suite.h"
#include "command/terminal.h"
#include "dispatch/dispatch_case.h"
#include "dispatch/resources.h"
#include "judging/judge.h"

#include <algorithm>

namespace dmlref::conformance {
namespace {

using namespace dxdispatch;

void printLine(const std::string& line) {
    print(printable(line) + '\n');
}

/// Runs one model's commands, and prints what DxDispatch would.
class ModelRun {
public:
    /// Without a judge, the backend is the reference, and a refusal is the model's fault.
    ModelRun(Model model, Backend& backend, Backend& reference, Judge* judge)
        : model_(std::move(model)), backend_(backend), reference_(reference), judge_(judge) {}

    /// Returns the exit status. Throws FormatError or InvalidArgument when the model is at fault.
    int run() {
        for (const auto& [name, dispatchable] : model_.dispatchables) {
            if (!initialize(name, dispatchable)) {
                return status();
            }
        }
        for (const Step& command : model_.commands) {
            throwIfInterrupted();
            if (!std::visit([this](const auto& step) { return execute(step); }, command)) {
                break;
            }
        }
        return status();
    }

private:
    // These four return whether the model can go on.

    bool initialize(const std::string& name, const Dispatchable& dispatchable) {
        format::Case creation = caseOf(name, dispatchable);
        creation.error = "E_INVALIDARG"; // so that it is created but not dispatched
        if (const format::Result refusal = reference_.run(creation); !refusal.error.empty()) {
            const std::string reason = fmt::format("dispatchable '{}' is invalid: {}", name, describeError(refusal));
            if (judge_ == nullptr) {
                throw InvalidArgument(reason);
            }
            printLine(reason);
            report(judge_->judge(creation, backend_.run(creation), backend_.isReference()));
            return false;
        }
        printLine(dispatchable.isCompiledAsGraph ? "Compiling op using IDMLDevice1::CompileGraph" : "Compile Op");
        ownedInputs_[name] = readTensors(model_, dispatchable.desc, dispatchable.ownedBindings);
        return true;
    }

    bool execute(const Dispatch& command) {
        const format::Case testCase = caseOf(model_, command, ownedInputs_.at(command.dispatchable));
        const auto start = std::chrono::steady_clock::now();
        const format::Result result = backend_.run(testCase);
        const std::chrono::duration<double, std::milli> elapsed = std::chrono::steady_clock::now() - start;

        const std::vector<Slot> outputs = testCase.outputSlots();
        const bool hasRun = std::all_of(outputs.begin(), outputs.end(), [&](const Slot& slot) {
            return slot.tensor == nullptr || result.outputs.contains(slot.name);
        });
        if (hasRun) {
            printLine(
                fmt::format("Dispatch '{}': 1 iterations, {:.4f} ms median (CPU)", testCase.name, elapsed.count()));
            storeOutputs(model_, command, result.outputs);
        }
        if (judge_ != nullptr && (hasRun || reference_.run(testCase).error.empty())) {
            report(judge_->judge(testCase, result, backend_.isReference()));
        } else if (!hasRun) {
            throw InvalidArgument(fmt::format("dispatch '{}' failed: {}", testCase.name,
                                              result.error.empty() ? result.unsupported : describeError(result)));
        }
        return hasRun;
    }

    bool execute(const Print& command) const {
        print(printedText(command, model_.resources.at(command.resource)));
        return true;
    }

    bool execute(const WriteFile& command) const {
        format::writeFile(command.target, fileContents(command, model_.resources.at(command.resource)));
        printLine(fmt::format("Resource '{}' written to '{}'", command.resource, command.target.string()));
        return true;
    }

    void report(const Outcome& outcome) {
        ++verdicts_[outcome.status];
        const std::string details = explanationOf(outcome);
        printLine(fmt::format("Verdict '{}': {}{}{}", outcome.name,
                              outcome.status == Status::Fail ? "FAIL" : nameOf(outcome.status),
                              details.empty()                  ? ""
                              : outcome.status == Status::Pass ? "\n  "
                                                               : ": ",
                              details));
    }

    int status() const {
        if (verdicts_.contains(Status::Fail)) {
            return exitCaseFailed;
        }
        if (judge_ != nullptr && (verdicts_.empty() || verdicts_.contains(Status::Skip))) {
            throw InvalidArgument(verdicts_.empty() ? "nothing was judged: it has no dispatch command"
                                                    : "the backend cannot run it");
        }
        return verdicts_.contains(Status::Inconclusive) && !judge_->options().allowsInconclusive ? exitInconclusive
                                                                                                 : exitSuccess;
    }

    Model model_;
    Backend& backend_;
    Backend& reference_;
    Judge* judge_;
    /// By dispatchable. Later writes to their resources do not reach them.
    std::map<std::string, format::Buffers> ownedInputs_;
    std::map<Status, Index> verdicts_;
};

class DispatchCommand : public Command {
public:
    std::string summary() const override { return "Run a DxDispatch model; with --backend, judge that backend on it"; }

    Options options() override {
        return Options{{"MODEL", &paths_, "DxDispatch's JSON models", "", true},
                       {"--out", &out_, "The only folder that writeFile commands may write in", "FOLDER"},
                       limits_.folderOption(),
                       limits_.limitOption()} +
               backend_.options() + judge_.options();
    }

    int run() override {
        const bool isJudged = !backend_.backend.empty();
        require(isJudged || judge_.arguments().empty(), "--backend", "not given", "--profile and --exact need it");
        if (!isJudged) {
            backend_.backend = BackendOptions().backend;
        }
        const Index maxBytes = limits_.maxCaseBytes();
        const std::unique_ptr<Backend> backend = backend_.open(maxBytes);
        const std::unique_ptr<Backend> reference = openStrictReference(maxBytes);
        Judge judge(judge_, maxBytes, backend->declaredProfile());
        printLine(fmt::format("Running on '{}'", backend->description()));
        int status = exitSuccess;
        for (const std::string& path : paths_) {
            if (paths_.size() > 1) {
                printLine(fmt::format("Model '{}'", path));
            }
            std::string place; // errors in reading name the file themselves
            try {
                ModelRun run(readModel(path, {out_, maxBytes, limits_.allowedFolders}), *backend, *reference,
                             isJudged ? &judge : nullptr);
                place = path + ": ";
                status = worseStatus(status, run.run());
            } catch (const std::runtime_error& error) {
                warn(place + error.what());
                status = exitTrouble;
            }
        }
        if (const std::string trouble = backend->close(); !trouble.empty()) {
            warn(trouble);
            status = worseStatus(status, exitCaseFailed);
        }
        return status;
    }

private:
    std::vector<std::string> paths_;
    std::string out_ = ".";
    BackendOptions backend_{.backend = ""};
    JudgeOptions judge_;
    SuiteOptions limits_;
};

} // namespace

std::unique_ptr<Command> dispatchCommand() {
    return std::make_unique<DispatchCommand>();
}

} // namespace dmlref::conformance
