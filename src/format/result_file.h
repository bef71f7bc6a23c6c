// Files of the format "dmlref-results/1". Errors are FormatError.
#pragma once

#include "format/buffer_json.h"
#include "format/case.h"

namespace dmlref::format {

/// A hash of all that a backend is given: the desc or graph, flags, bindings and inputs. It does not depend on how a
/// file spells them.
std::string fingerprintOf(const Case& value);

/// One result's object. The case gives the outputs their types and lengths. Refuses another case's fingerprint.
Result readResult(const Json& object, const Case& ofCase, const Path& folder, const FileGuard& guard = {});

/// One result's object, on one line, after writing its .npy files, if any.
std::string resultJson(const Result& result, const Case& ofCase, const NpyPlacement& npy = {});

class ResultFile {
public:
    explicit ResultFile(Path path);

    const std::string& backend() const { return backend_; }
    /// The arithmetic that the backend declared; may be empty.
    const std::string& profile() const { return profile_; }
    std::vector<std::string> names() const;
    /// The result with the case's name, if there is one.
    std::optional<Result> load(const Case& ofCase, const FileGuard& guard = {}) const;

private:
    Path path_;
    std::string backend_;
    std::string profile_;
    std::map<std::string, Json> results_;
};

/// Writes results as they come. The file appears at commit.
class ResultWriter {
public:
    ResultWriter(const Path& path, std::string_view backend, std::string_view profile,
                 Index npyFromElements = INT64_MAX);

    void add(const Result& result, const Case& ofCase);
    void commit();
    void abandon() const { file_.abandon(); }

private:
    AtomicFile file_;
    NpyPlacement npy_;
    bool isEmpty_ = true;
};

} // namespace dmlref::format
