#include "core/settings.h"

#include "core/console.h"
#include "core/error.h"

#include <cctype>
#include <charconv>
#include <cstdlib>
#include <initializer_list>
#include <utility>

#ifdef _WIN32
#include <windows.h>
#endif

namespace dmlref {
namespace {

constexpr int maxThreads = 1024;

template <typename Value>
void readChoice(const char* variable, std::initializer_list<std::pair<std::string_view, Value>> choices,
                Value& result) {
    const std::string text = environmentVariable(variable);
    if (text.empty()) {
        return;
    }
    const auto sameLetter = [](unsigned char a, unsigned char b) { return std::tolower(a) == std::tolower(b); };
    std::string names;
    for (const auto& [name, value] : choices) {
        if (std::equal(text.begin(), text.end(), name.begin(), name.end(), sameLetter)) {
            result = value;
            return;
        }
        names += fmt::format("{}{}", names.empty() ? "" : ", ", name);
    }
    refuse(variable, '"' + text + '"', "it must be one of {}", names);
}

int readThreads() {
    const std::string text = environmentVariable("DMLREF_THREADS");
    int threads = 0;
    const char* end = text.data() + text.size();
    const bool isNumber = std::from_chars(text.data(), end, threads).ptr == end;
    require(text.empty() || (isNumber && threads >= 1 && threads <= maxThreads), "DMLREF_THREADS", '"' + text + '"',
            "it must be a whole number from 1 to {}", maxThreads);
    return threads;
}

} // namespace

std::string environmentVariable(const char* name) {
#ifdef _WIN32
    const std::wstring wideName = toWide(name);
    std::wstring value(GetEnvironmentVariableW(wideName.c_str(), nullptr, 0), L'\0');
    value.resize(GetEnvironmentVariableW(wideName.c_str(), value.data(), static_cast<DWORD>(value.size())));
    return toNarrow(value);
#else
    const char* value = std::getenv(name);
    return value == nullptr ? "" : value;
#endif
}

Settings settingsFromEnvironment() {
    using enum SimdLevel;
    Settings settings{.threads = readThreads()};
    readChoice<SimdLevel>("DMLREF_SIMD",
                          {{"AVX3_SPR", Avx3},
                           {"AVX3_ZEN4", Avx3},
                           {"AVX3_DL", Avx3},
                           {"AVX3", Avx3},
                           {"AVX2", Avx2},
                           {"SSE4", Baseline},
                           {"SSSE3", Baseline},
                           {"SSE2", Baseline},
                           {"NEON", Baseline},
                           {"EMU128", Baseline},
                           {"SCALAR", Baseline}},
                          settings.simdCeiling);
    readChoice<Precision>("DMLREF_PRECISION", {{"reference", Precision::Reference}, {"fast", Precision::Fast}},
                          settings.precision);
    return settings;
}

} // namespace dmlref
