#pragma once

#include <fmt/format.h>

#include <stdexcept>
#include <string_view>

namespace dmlref {

/// The caller broke a rule of the API. It reaches the caller as E_INVALIDARG, and what() goes to stderr.
class InvalidArgument : public std::runtime_error {
public:
    using std::runtime_error::runtime_error;
};

[[noreturn]] void throwRefusal(std::string_view field, fmt::format_args value, fmt::string_view rule,
                               fmt::format_args ruleArguments);

/// Throws InvalidArgument with the text "<field> is <value>: <rule>".
template <typename Value, typename... Args>
[[noreturn]] void refuse(std::string_view field, const Value& value, fmt::format_string<const Args&...> rule,
                         const Args&... args) {
    throwRefusal(field, fmt::make_format_args(value), fmt::string_view(rule), fmt::make_format_args(args...));
}

/// require(op.GroupCount >= 1, "GroupCount", op.GroupCount, "it must be at least 1");
template <typename Value, typename... Args>
void require(bool holds, std::string_view field, const Value& value, fmt::format_string<const Args&...> rule,
             const Args&... args) {
    if (!holds) {
        refuse<Value, Args...>(field, value, rule, args...);
    }
}

/// Base of the fmt formatter of a type that has a toString overload.
template <typename T>
struct ToStringFormatter {
    constexpr auto parse(fmt::format_parse_context& context) { return context.begin(); }
    auto format(const T& value, fmt::format_context& context) const {
        return fmt::format_to(context.out(), "{}", toString(value));
    }
};

} // namespace dmlref
