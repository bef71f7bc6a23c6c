#include "check/patterns.h"

#include "format/names.h"

#include <algorithm>
#include <cctype>

namespace dmlref::conformance {
namespace {

constexpr std::size_t npos = std::string_view::npos;

std::string trimmed(std::string_view text) {
    text = text.substr(0, text.find_last_not_of(" \t") + 1);
    return std::string(text.substr(std::min(text.find_first_not_of(" \t"), text.size())));
}

} // namespace

bool matchesWildcard(std::string_view pattern, std::string_view name) {
    std::size_t star = pattern.find('*');
    if (star == npos || !name.starts_with(pattern.substr(0, star))) {
        return pattern == name;
    }
    for (std::size_t found = 0; star != npos; star = pattern.find('*')) {
        found = name.find(pattern.substr(0, star));
        if (found == npos) {
            return false;
        }
        name.remove_prefix(found + star);
        pattern.remove_prefix(star + 1);
    }
    return name.ends_with(pattern);
}

bool matchesFilter(std::string_view filter, std::string_view name) {
    const std::string pattern = '*' + std::string(filter) + '*';
    if (std::any_of(filter.begin(), filter.end(), [](unsigned char letter) { return std::isupper(letter) != 0; })) {
        return matchesWildcard(pattern, name);
    }
    return matchesWildcard(format::upperCase(pattern), format::upperCase(name));
}

CaseList::CaseList(const format::Path& path) {
    const std::string text = format::readText(path);
    std::string_view rest = text;
    while (!rest.empty()) {
        const std::size_t end = std::min(rest.find_first_of("\r\n"), rest.size());
        const std::string line = ' ' + std::string(rest.substr(0, end));
        rest.remove_prefix(std::min(end + 1, rest.size()));
        const std::size_t comment = std::min(line.find(" #"), line.find("\t#"));
        if (const std::string name = trimmed(line.substr(0, comment)); !name.empty()) {
            (name.find('*') == npos ? names_ : wildcards_)[name] =
                comment == npos ? "" : trimmed(line.substr(comment + 2));
        }
    }
}

std::vector<std::string> CaseList::reasonsFor(const std::string& name) const {
    std::vector<std::string> reasons;
    if (listsByName(name)) {
        reasons.push_back(names_.at(name));
    }
    for (const auto& [pattern, reason] : wildcards_) {
        if (matchesWildcard(pattern, name)) {
            reasons.push_back(reason);
        }
    }
    return reasons;
}

std::vector<std::string> CaseList::entriesMatchingNone(const std::vector<std::string>& names) const {
    std::vector<std::string> entries;
    for (const auto& entry : names_) {
        if (!std::binary_search(names.begin(), names.end(), entry.first)) {
            entries.push_back(entry.first);
        }
    }
    for (const auto& entry : wildcards_) {
        const auto matches = [&](const std::string& name) { return matchesWildcard(entry.first, name); };
        if (std::none_of(names.begin(), names.end(), matches)) {
            entries.push_back(entry.first);
        }
    }
    return entries;
}

} // namespace dmlref::conformance
