#include "backends/backend.h"
#include "backends/runner_backend.h"
#include "check/suite.h"
#include "command/terminal.h"
#include "format/json_text.h"
#include "format/result_file.h"

#include <iostream>

namespace dmlref::conformance {
namespace {

/// The runner's side of the protocol. It puts a DirectML library in a process of its own, where it may crash.
class ServeCommand : public Command {
public:
    std::string summary() const override { return "Be a runner: answer the cases on stdin with results on stdout"; }

    Options options() override { return backend_.options() + Options{suite_.limitOption()}; }

    int run() override {
        const std::unique_ptr<Backend> backend = backend_.open(suite_.maxCaseBytes());
        print(format::JsonObject().addText("format", runnerTag).addText("backend", backend->description()).text() +
              '\n');
        for (std::string line; std::getline(std::cin, line);) {
            const format::Json request = format::Json::parse(line);
            try {
                const format::Case testCase = format::readCase(request, "", suite_.maxCaseBytes());
                print(format::resultJson(backend->run(testCase), testCase) + '\n');
            } catch (const format::FormatError& error) {
                print(format::resultJson({.name = request["name"].text(), .error = "NOT_RUN", .message = error.what()},
                                         {}) +
                      '\n');
            }
        }
        return exitSuccess;
    }

private:
    BackendOptions backend_;
    SuiteOptions suite_;
};

} // namespace

std::unique_ptr<Command> serveCommand() {
    return std::make_unique<ServeCommand>();
}

} // namespace dmlref::conformance
