#include "runtime/options.h"

#include "core/error.h"

#include <algorithm>
#include <cctype>
#include <charconv>

namespace dmlref::runtime {
namespace {

std::string lowerCase(std::string text) {
    for (char& letter : text) {
        letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
    }
    return text;
}

std::uint32_t readFeatureLevel() {
    const std::string text = environmentVariable("DMLREF_FEATURE_LEVEL");
    if (text.empty()) {
        return latestFeatureLevel;
    }
    std::string wanted = lowerCase(text);
    std::replace(wanted.begin(), wanted.end(), '.', '_');
    std::string names;
    for (const std::uint32_t level : featureLevels) {
        const std::string name = featureLevelName(level);
        if (wanted == name || wanted == "dml_feature_level_" + name) {
            return level;
        }
        names += (names.empty() ? "" : ", ") + name;
    }
    refuse("DMLREF_FEATURE_LEVEL", '"' + text + '"', "it must be one of {}", names);
}

std::int64_t readCaptureLimit() {
    const std::string text = environmentVariable("DMLREF_CAPTURE_LIMIT_MB");
    std::int32_t megabytes = text.empty() ? 1024 : 0;
    const char* end = text.data() + text.size();
    const bool isNumber = std::from_chars(text.data(), end, megabytes).ptr == end;
    require(isNumber && megabytes >= 1, "DMLREF_CAPTURE_LIMIT_MB", '"' + text + '"',
            "it must be a whole number from 1 to {}", INT32_MAX);
    return std::int64_t{megabytes} << 20;
}

CaptureMode readCaptureMode() {
    const std::string text = environmentVariable("DMLREF_CAPTURE_MODE");
    const std::string mode = lowerCase(text);
    require(mode.empty() || mode == "all" || mode == "distinct" || mode == "graphs", "DMLREF_CAPTURE_MODE",
            '"' + text + '"', "it must be all, distinct or graphs");
    return mode == "distinct" ? CaptureMode::Distinct : mode == "graphs" ? CaptureMode::Graphs : CaptureMode::All;
}

} // namespace

Options Options::fromEnvironment() {
    return {settingsFromEnvironment(),
            com::DebugSettings::fromEnvironment(),
            readFeatureLevel(),
            {environmentVariable("DMLREF_CAPTURE"), readCaptureLimit(), readCaptureMode()}};
}

} // namespace dmlref::runtime
