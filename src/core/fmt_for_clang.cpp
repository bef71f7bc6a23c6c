// GCC and clang mangle this function of fmt 9 differently, so clang does not find it in a library that GCC built.
#include <fmt/core.h>

#if defined(__clang__) && FMT_VERSION / 10000 == 9
#include <fmt/format.h>

template void fmt::detail::vformat_to<char>(buffer<char>&, string_view, format_args, locale_ref);
#endif
