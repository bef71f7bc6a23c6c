#include "command/program.h"
#include "command/terminal.h"
#include "command_line.h"

#ifdef _WIN32
#define WIN32_LEAN_AND_MEAN
#include <windows.h>

#include <shellapi.h>
#endif

namespace dmlref::conformance {

#define DMLREF_COMMAND(name) std::unique_ptr<Command> name##Command();
#include "commands.inc"
#undef DMLREF_COMMAND

namespace {

/// In UTF-8, the program's name first.
std::vector<std::string> argumentsOf([[maybe_unused]] int count, [[maybe_unused]] char** values) {
#ifdef _WIN32
    wchar_t** wide = CommandLineToArgvW(GetCommandLineW(), &count);
    std::vector<std::string> arguments;
    for (int position = 0; position < count; ++position) {
        arguments.push_back(format::Path(wide[position]).string());
    }
    LocalFree(wide);
    return arguments;
#else
    return {values, values + count};
#endif
}

int run(const std::vector<std::string>& arguments) {
    programInvocation() = arguments.at(0);
    std::vector<NamedCommand> commands;
#define DMLREF_COMMAND(name) commands.push_back({#name, name##Command()});
#include "commands.inc"
#undef DMLREF_COMMAND
    return runCommandLine(commands, {arguments.begin() + 1, arguments.end()});
}

} // namespace
} // namespace dmlref::conformance

int main(int count, char** values) {
    using namespace dmlref::conformance;
    try {
        surviveFileSizeLimit();
        const int status = run(argumentsOf(count, values));
        requireOutputWritten();
        return status;
    } catch (const Interrupted&) {
        warn("interrupted; no file was changed");
        return exitInterrupted;
    } catch (const std::bad_alloc&) {
        warn("out of memory");
    } catch (const std::exception& error) {
        warn(error.what());
    }
    return exitTrouble;
}
