// A subcommand of dmlref. Its folder's CMakeLists.txt registers it with dmlref_add_commands.
#pragma once

#include "core/dims.h"

#include <memory>
#include <variant>
#include <vector>

namespace dmlref::conformance {

constexpr int exitSuccess = 0;
constexpr int exitCaseFailed = 1;
/// Bad usage, an unreadable file, or nothing was judged.
constexpr int exitTrouble = 2;
/// Nothing failed, but a verdict was inconclusive.
constexpr int exitInconclusive = 3;
constexpr int exitInterrupted = 130;

/// The status of two pieces of work together.
constexpr int worseStatus(int one, int other) {
    const auto rank = [](int status) { return status == exitInconclusive ? 1 : 2 * status; };
    return rank(one) > rank(other) ? one : other;
}

/// One argument. The target's value before parsing is the default.
struct Option {
    /// "--out", or a positional argument's name, such as "CASES".
    std::string name;
    /// A bool is a flag; a vector takes the option several times, or several positional arguments.
    std::variant<bool*, Index*, std::uint64_t*, double*, std::string*, std::vector<std::string>*> target;
    std::string help;
    /// How the help shows the value: "FILE".
    std::string valueName = {};
    bool isRequired = false;
    /// If any, the only values allowed, in any letter case.
    std::vector<std::string> choices = {};
};

using Options = std::vector<Option>;

/// Joins lists of options or of arguments.
template <typename T>
std::vector<T> operator+(std::vector<T> list, const std::vector<T>& more) {
    list.insert(list.end(), more.begin(), more.end());
    return list;
}

class Command {
public:
    virtual ~Command() = default;

    /// One line for the help.
    virtual std::string summary() const = 0;
    virtual Options options() = 0;
    /// Returns the exit status. The message of an exception is printed, and gives exitTrouble.
    virtual int run() = 0;
};

} // namespace dmlref::conformance
