// The one file that includes CLI11, which is slow to compile.
#include "command_line.h"

#include "command/terminal.h"
#include "core/version.h"
#include "format/names.h"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

#include <charconv>
#include <sstream>

namespace dmlref::conformance {
namespace {

std::string chosen(const Option& option, const std::string& text) {
    for (const std::string& choice : option.choices) {
        if (format::upperCase(choice) == format::upperCase(text)) {
            return choice;
        }
    }
    require(option.choices.empty(), option.name, '"' + text + '"', "it must be one of {}{}",
            format::joined(option.choices), format::didYouMean(text, option.choices));
    return text;
}

template <typename Value>
void assign(const Option& option, const std::vector<std::string>& texts, Value& target) {
    if constexpr (std::is_same_v<Value, std::vector<std::string>>) {
        for (const std::string& text : texts) {
            target.push_back(chosen(option, text));
        }
    } else if constexpr (std::is_same_v<Value, std::string>) {
        target = chosen(option, texts.back());
    } else {
        const std::string& text = texts.back();
        const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), target);
        require(error == std::errc() && end == text.data() + text.size(), option.name, '"' + text + '"',
                "it must be a {}number",
                std::is_unsigned_v<Value>   ? "non-negative whole "
                : std::is_integral_v<Value> ? "whole "
                                            : "");
    }
}

void declare(CLI::App& app, const Option& option, bool* target) {
    app.add_flag_callback(
        option.name, [target] { *target = true; }, option.help);
}

template <typename Value>
void declare(CLI::App& app, const Option& option, Value* target) {
    const CLI::callback_t store = [option, target](const CLI::results_t& texts) {
        assign(option, texts, *target);
        return true;
    };
    CLI::Option* declared = app.add_option(option.name, store, option.help);
    declared->required(option.isRequired);
    declared->type_name(option.choices.empty() ? option.valueName : format::joined(option.choices, "|"));
    if constexpr (std::is_same_v<Value, std::vector<std::string>>) {
        declared->take_all();
        if (declared->get_positional()) {
            declared->expected(1, -1)->allow_extra_args();
        }
    } else if (*target != Value()) {
        declared->default_str(fmt::format("{}", *target));
    }
}

/// For a mistyped command or option.
std::string hintFor(std::span<const NamedCommand> commands, const std::vector<std::string>& arguments) {
    std::vector<std::string> commandNames;
    std::vector<std::string> optionNames;
    for (const auto& [name, command] : commands) {
        commandNames.push_back(name);
        for (const Option& option : name == arguments[0] ? command->options() : Options()) {
            optionNames.push_back(option.name);
        }
    }
    const auto has = [](const std::vector<std::string>& names, const std::string& name) {
        return std::find(names.begin(), names.end(), name) != names.end();
    };
    if (!has(commandNames, arguments[0])) {
        return fmt::format("there is no command \"{}\"{}", arguments[0],
                           format::didYouMean(arguments[0], commandNames));
    }
    for (const std::string& argument : arguments) {
        const std::string name = argument.substr(0, argument.find('='));
        if (name.starts_with("--") && name != "--" && !has(optionNames, name)) {
            return fmt::format("{} has no option {}{}", arguments[0], name, format::didYouMean(name, optionNames));
        }
    }
    return "";
}

} // namespace

int runCommandLine(std::span<const NamedCommand> commands, std::vector<std::string> arguments) {
    CLI::App app("DirectML on the CPU, and an oracle for GPU backends.", "dmlref");
    // On Windows, CLI11 would take a path that starts with a slash for a flag.
    app.allow_windows_style_options(false);
    app.set_version_flag("--version", std::string("dmlref " DMLREF_VERSION));
    app.require_subcommand(1);
    app.footer("For ONNX models and backends, the Python package adds `dmlref onnx`.\n\n"
               "Exit status: 0 all passed; 1 a case failed; 2 bad usage, an unreadable file, or nothing was judged;\n"
               "3 nothing failed, but a verdict was inconclusive; 130 interrupted.");
    for (const auto& [name, command] : commands) {
        CLI::App* subcommand = app.add_subcommand(name, command->summary());
        for (const Option& option : command->options()) {
            std::visit([&](auto* target) { declare(*subcommand, option, target); }, option.target);
        }
    }
    if (arguments.empty()) {
        print(app.help());
        return exitTrouble;
    }
    try {
        app.parse(std::vector(arguments.rbegin(), arguments.rend()));
    } catch (const CLI::Success& helpOrVersion) {
        std::ostringstream text;
        const int status = app.exit(helpOrVersion, text);
        print(text.str());
        return status;
    } catch (const CLI::ParseError& error) {
        const std::string hint = hintFor(commands, arguments);
        warn((hint.empty() ? error.what() : hint) + "\nRun with --help for the usage.");
        return exitTrouble;
    }
    const auto isChosen = [&](const NamedCommand& named) { return app.got_subcommand(named.name); };
    return std::find_if(commands.begin(), commands.end(), isChosen)->command->run();
}

} // namespace dmlref::conformance
