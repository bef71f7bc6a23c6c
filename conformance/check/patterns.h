// Choosing cases by name.
#pragma once

#include "format/files.h"

#include <map>
#include <optional>

namespace dmlref::conformance {

/// Whether all of `name` matches, where * stands for any text.
bool matchesWildcard(std::string_view pattern, std::string_view name);

/// Whether a part of `name` matches. A filter without capitals ignores letter case.
bool matchesFilter(std::string_view filter, std::string_view name);

/// The file of --known-failures: a case's name or a wildcard to a line, and after " #" the reason.
class KnownFailures {
public:
    KnownFailures() = default;
    explicit KnownFailures(const format::Path& path);

    /// For a listed case, the reason, which may be empty.
    std::optional<std::string> reasonFor(const std::string& name) const;
    bool listsByName(const std::string& name) const { return names_.contains(name); }

private:
    std::map<std::string, std::string> names_;
    std::map<std::string, std::string> wildcards_;
};

} // namespace dmlref::conformance
