// Files of the format "dmlref-results/1". Errors are FormatError.
#pragma once

#include "format/buffer_json.h"
#include "format/case.h"

namespace dmlref::format {

/// One result's object. The case gives the outputs their types and lengths.
Result readResult(const Json& object, const Case& ofCase, const Path& folder);

/// One result's object, on one line, after writing its .npy files, if any.
std::string resultJson(const Result& result, const Case& ofCase, const NpyPlacement& npy = {});

class ResultFile {
public:
    explicit ResultFile(Path path);

    const std::string& backend() const { return backend_; }
    std::vector<std::string> names() const;
    /// The result with the case's name, if there is one.
    std::optional<Result> load(const Case& ofCase) const;

private:
    Path path_;
    std::string backend_;
    std::map<std::string, Json> results_;
};

/// Writes results as they come. The file appears at commit.
class ResultWriter {
public:
    ResultWriter(const Path& path, std::string_view backend, Index npyFromElements = INT64_MAX);

    void add(const Result& result, const Case& ofCase);
    void commit();

private:
    AtomicFile file_;
    NpyPlacement npy_;
    bool isEmpty_ = true;
};

} // namespace dmlref::format
