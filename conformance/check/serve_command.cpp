#include "backends/backend.h"
#include "backends/runner_backend.h"
#include "check/suite.h"
#include "command/terminal.h"
#include "format/json_text.h"
#include "format/result_file.h"

#include <iostream>

namespace dmlref::conformance {
namespace {

/// A request never has an `error`: an invalid desc is known by its lack of inputs.
bool asksForRefusal(const format::Case& request) {
    const std::vector<Slot> slots = request.inputSlots();
    return request.inputs.empty() &&
           std::any_of(slots.begin(), slots.end(), [](const Slot& slot) { return slot.tensor != nullptr; });
}

/// The runner's side of the protocol. It puts a DirectML library in a process of its own, where it may crash.
class ServeCommand : public Command {
public:
    std::string summary() const override { return "Be a runner: answer the cases on stdin with results on stdout"; }

    Options options() override { return backend_.options() + Options{suite_.limitOption()}; }

    int run() override {
        const std::unique_ptr<Backend> backend = backend_.open(suite_.maxCaseBytes());
        format::JsonObject greeting;
        greeting.addText("format", runnerTag).addText("backend", backend->description()).add("npy", "true");
        print(greeting.addText("profile", backend->declaredProfile()).text() + '\n');
        for (std::string line; std::getline(std::cin, line);) {
            print(answer(format::Json::parse(line), *backend) + '\n');
        }
        const std::string trouble = backend->close();
        if (!trouble.empty()) {
            warn(trouble);
        }
        return trouble.empty() ? exitSuccess : exitTrouble;
    }

private:
    std::string answer(const format::Json& request, Backend& backend) const {
        try {
            format::Case testCase = format::readCase(request.without("npyFolder"), "", suite_.maxCaseBytes());
            if (asksForRefusal(testCase)) {
                testCase.error = "E_INVALIDARG";
            }
            format::NpyPlacement npy;
            if (const std::optional<format::Json> folder = request.find("npyFolder")) {
                npy = {format::Path(folder->text()) / "outputs", runnerNpyFromElements, true};
            }
            return format::resultJson(backend.run(testCase), testCase, npy);
        } catch (const format::FormatError& error) {
            return format::resultJson(
                {.name = request["name"].text(), .error = std::string(notRun), .message = error.what()}, {});
        }
    }

    BackendOptions backend_;
    SuiteOptions suite_;
};

} // namespace

std::unique_ptr<Command> serveCommand() {
    return std::make_unique<ServeCommand>();
}

} // namespace dmlref::conformance
