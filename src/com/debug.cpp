#include "com/debug.h"

#include "core/error.h"
#include "core/settings.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <sstream>

namespace dmlref::com {
namespace {

/// In the order of Finding.
constexpr std::array<std::string_view, 16> findingNames{
    "missing-barrier", "resource-state",     "descriptor-heap",    "descriptors-overwritten",
    "released-in-use", "allocator-reset",    "overwritten-in-use", "early-read",
    "queue-race",      "unwritten-read",     "aliased-read",       "unbound-resource",
    "not-initialized", "index-out-of-range", "in-place",           "size-limit"};
static_assert(findingNames.size() == static_cast<std::size_t>(Finding::SizeLimit) + 1);

std::string lowerCase(std::string text) {
    std::transform(text.begin(), text.end(), text.begin(), [](unsigned char letter) { return std::tolower(letter); });
    return text;
}

std::uint32_t readSuppressed() {
    std::string text = lowerCase(environmentVariable("DMLREF_SUPPRESS"));
    std::replace(text.begin(), text.end(), ',', ' ');
    std::istringstream words(text);
    std::uint32_t suppressed = 0;
    for (std::string word; words >> word;) {
        const auto found = std::find(findingNames.begin(), findingNames.end(), word);
        if (found == findingNames.end()) {
            std::string names;
            for (const std::string_view name : findingNames) {
                names += fmt::format("{}{}", names.empty() ? "" : ", ", name);
            }
            refuse("a word of DMLREF_SUPPRESS", '"' + word + '"', "it must be one of {}", names);
        }
        suppressed |= 1U << (found - findingNames.begin());
    }
    return suppressed;
}

} // namespace

DebugSettings DebugSettings::fromEnvironment() {
    const std::string level = environmentVariable("DMLREF_DEBUG");
    const bool isFatal = lowerCase(level) == "fatal";
    require(level.empty() || level == "0" || level == "1" || isFatal, "DMLREF_DEBUG", '"' + level + '"',
            "it must be 0, 1 or fatal");
    requireWritableLog();
    return {isFatal || level == "1", isFatal, readSuppressed()};
}

void DebugSettings::reportFault(const Message& message, bool isMuted) const noexcept {
    if (isFatal) {
        reportAndExit(message);
    }
    if (!isMuted) {
        report(message);
    }
}

void DebugSettings::reportFinding(Finding finding, std::string_view text, bool isMuted) const noexcept {
    if (isSuppressed(finding)) {
        return;
    }
    const std::string_view name = findingNames[static_cast<std::size_t>(finding)];
    try {
        reportFault({"debug layer", fmt::format("{} [{}]", text, name).c_str(), finding}, isMuted);
    } catch (const std::bad_alloc&) {
        reportFault({"debug layer", name.data(), finding}, isMuted);
    }
}

} // namespace dmlref::com
