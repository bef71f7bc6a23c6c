// Choosing cases by name.
#pragma once

#include "format/files.h"

#include <map>
#include <vector>

namespace dmlref::conformance {

/// Whether all of `name` matches, where * stands for any text.
bool matchesWildcard(std::string_view pattern, std::string_view name);

/// Whether a part of `name` matches. A filter without capitals ignores letter case.
bool matchesFilter(std::string_view filter, std::string_view name);

/// The file of --known-failures or --known-skips: a case's name or a wildcard to a line, and after " #" the reason.
class CaseList {
public:
    CaseList() = default;
    explicit CaseList(const format::Path& path);

    /// One for each entry that matches, that of the exact name first. A reason may be empty.
    std::vector<std::string> reasonsFor(const std::string& name) const;
    bool listsByName(const std::string& name) const { return names_.contains(name); }
    /// `names` is sorted.
    std::vector<std::string> entriesMatchingNone(const std::vector<std::string>& names) const;

private:
    std::map<std::string, std::string> names_;
    std::map<std::string, std::string> wildcards_;
};

} // namespace dmlref::conformance
