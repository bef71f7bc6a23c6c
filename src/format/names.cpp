#include "format/names.h"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <numeric>

namespace dmlref::format {
namespace {

constexpr std::pair<std::string_view, std::uint32_t> hresults[] = {
    {"E_NOTIMPL", 0x80004001},
    {"E_NOINTERFACE", 0x80004002},
    {"E_POINTER", 0x80004003},
    {"E_FAIL", 0x80004005},
    {"E_UNEXPECTED", 0x8000ffff},
    {"E_OUTOFMEMORY", 0x8007000e},
    {"E_INVALIDARG", 0x80070057},
    {"DXGI_ERROR_INVALID_CALL", 0x887a0001},
    {"DXGI_ERROR_NOT_FOUND", 0x887a0002},
    {"DXGI_ERROR_UNSUPPORTED", 0x887a0004},
    {"DXGI_ERROR_DEVICE_REMOVED", 0x887a0005},
    {"DXGI_ERROR_DEVICE_HUNG", 0x887a0006},
    {"DXGI_ERROR_DEVICE_RESET", 0x887a0007},
    {"DXGI_ERROR_DRIVER_INTERNAL_ERROR", 0x887a0020},
    {"DXGI_ERROR_SDK_COMPONENT_MISSING", 0x887a002d},
};

std::size_t editDistance(std::string_view from, std::string_view to) {
    std::vector<std::size_t> row(to.size() + 1);
    std::iota(row.begin(), row.end(), 0);
    for (const char letter : from) {
        std::size_t diagonal = row[0]++;
        for (std::size_t column = 1; column <= to.size(); ++column) {
            const std::size_t replaced = diagonal + (letter == to[column - 1] ? 0 : 1);
            diagonal = row[column];
            row[column] = std::min({replaced, row[column] + 1, row[column - 1] + 1});
        }
    }
    return row.back();
}

std::string bareOperatorName(std::string_view name) {
    const std::string upper = upperCase(name);
    std::string_view bare = upper;
    for (const std::string_view prefix : {"DML_", "OPERATOR_"}) {
        bare.remove_prefix(bare.starts_with(prefix) ? prefix.size() : 0);
    }
    constexpr std::string_view suffix = "_OPERATOR_DESC";
    bare.remove_suffix(bare.ends_with(suffix) ? suffix.size() : 0);
    return std::string(bare);
}

} // namespace

std::string upperCase(std::string_view text) {
    std::string upper(text);
    for (char& letter : upper) {
        letter = static_cast<char>(std::toupper(static_cast<unsigned char>(letter)));
    }
    return upper;
}

std::string joined(const std::vector<std::string>& parts, std::string_view separator) {
    std::string text;
    for (const std::string& part : parts) {
        text.append(&part == parts.data() ? "" : separator).append(part);
    }
    return text;
}

std::string didYouMean(std::string_view name, const std::vector<std::string>& candidates) {
    constexpr std::size_t maxSuggestions = 3;
    constexpr std::size_t longestName = 200;
    const std::string typed = upperCase(name.substr(0, longestName));
    const std::size_t typoLimit = std::max<std::size_t>(2, typed.size() / 3);
    // A slip of the fingers ranks first, then a whole word of a longer name ("ADD"), then any part of one.
    std::size_t bestScore = typoLimit + 2;
    std::vector<std::string> best;
    for (const std::string& candidate : candidates) {
        const std::string upper = upperCase(candidate);
        std::size_t score = editDistance(typed, upper);
        if (score > typoLimit || score >= typed.size()) {
            score = typed.size() >= 3 && upper.find(typed) != std::string::npos ? typoLimit + 2 : SIZE_MAX;
        }
        if (upper.ends_with('_' + typed)) {
            score = std::min<std::size_t>(score, 1);
        }
        if (score < bestScore) {
            bestScore = score;
            best.clear();
        }
        if (score == bestScore && best.size() < maxSuggestions) {
            best.push_back(candidate);
        }
    }
    return best.empty() ? "" : "; did you mean " + joined(best, " or ") + "?";
}

const OperatorSchema* operatorNamed(std::string_view name) {
    return findOperator(bareOperatorName(name));
}

std::string didYouMeanOperator(std::string_view name) {
    std::vector<std::string> names;
    for (const OperatorSchema& schema : allOperators()) {
        names.emplace_back(schema.name);
    }
    return didYouMean(bareOperatorName(name), names);
}

std::string hresultName(std::int32_t code) {
    for (const auto& [name, value] : hresults) {
        if (value == static_cast<std::uint32_t>(code)) {
            return std::string(name);
        }
    }
    return fmt::format("0x{:08X}", static_cast<std::uint32_t>(code));
}

std::optional<std::int32_t> hresultNamed(std::string_view name) {
    const std::string upper = upperCase(name);
    for (const auto& [known, value] : hresults) {
        if (known == upper) {
            return static_cast<std::int32_t>(value);
        }
    }
    std::uint32_t code = 0;
    const char* end = upper.data() + upper.size();
    if (upper.size() == 10 && upper.starts_with("0X") && std::from_chars(upper.data() + 2, end, code, 16).ptr == end) {
        return static_cast<std::int32_t>(code);
    }
    return std::nullopt;
}

std::string didYouMeanHresult(std::string_view name) {
    std::vector<std::string> names;
    for (const auto& hresult : hresults) {
        names.emplace_back(hresult.first);
    }
    return didYouMean(name, names);
}

} // namespace dmlref::format
