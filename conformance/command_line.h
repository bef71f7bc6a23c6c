#pragma once

#include "command/command.h"

namespace dmlref::conformance {

struct NamedCommand {
    std::string name;
    std::unique_ptr<Command> command;
};

/// Fills the options of the command that the arguments name and runs it, or prints the help or what is wrong.
/// Returns the exit status.
int runCommandLine(std::span<const NamedCommand> commands, std::vector<std::string> arguments);

} // namespace dmlref::conformance
