#include "core/error.h"

namespace dmlref {

void throwRefusal(std::string_view field, fmt::format_args value, fmt::string_view rule,
                  fmt::format_args ruleArguments) {
    throw InvalidArgument(
        fmt::format("{} is {}: {}", field, fmt::vformat("{}", value), fmt::vformat(rule, ruleArguments)));
}

} // namespace dmlref
