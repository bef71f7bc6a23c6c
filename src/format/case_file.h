// Files of the format "dmlref-cases/1". Errors are FormatError.
#pragma once

#include "format/buffer_json.h"
#include "format/case.h"

namespace dmlref::format {

/// The most that the tensors of one case may hold together, unless the caller chooses otherwise.
constexpr Index defaultMaxCaseBytes = Index{2} << 30;

/// Refuses a case whose tensors need more than `maxCaseBytes`.
void requireWithinLimit(const Case& value, Index maxCaseBytes);

/// The list under `key` in a case or result file, whose "format" must be `tag`.
Json listInDocument(const Json& document, std::string_view tag, std::string_view key,
                    std::vector<std::string> otherKeys = {});

/// One case's object. Its .npy paths are relative to `folder`. Inputs may be missing: whoever runs the case decides.
Case readCase(const Json& object, const Path& folder, Index maxCaseBytes = defaultMaxCaseBytes,
              const FileGuard& guard = {});

/// A parsed file whose cases are decoded one at a time, so that a bad one spoils no other and only one is in memory.
class CaseFile {
public:
    explicit CaseFile(const Path& path) : CaseFile(path, Json::read(path)) {}
    CaseFile(Path path, const Json& document);

    const Path& path() const { return path_; }
    Index size() const { return cases_.size(); }
    /// These two never throw. A case without a name is called like "file.json#3"; an unknown operator is "".
    std::string name(Index position) const;
    std::string operatorName(Index position) const;
    Case load(Index position, Index maxCaseBytes = defaultMaxCaseBytes, const FileGuard& guard = {}) const;

private:
    Path path_;
    Json cases_;
};

/// All cases of a file.
std::vector<Case> readCases(const Path& path);

/// One case's object, after writing its .npy files, if any. The indent is as for JsonObject::text.
std::string caseJson(const Case& value, const NpyPlacement& npy = {}, int indent = -1);

/// The text of a file with one case.
std::string loneCaseJson(const Case& value, const NpyPlacement& npy);

/// Writes the file whole or not at all. See NpyPlacement for the last argument.
void writeCases(const Path& path, std::span<const Case> cases, Index npyFromElements = INT64_MAX);

} // namespace dmlref::format
