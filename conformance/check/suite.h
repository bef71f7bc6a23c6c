#pragma once

#include "command/command.h"
#include "format/case_file.h"

#include <set>

namespace dmlref::conformance {

/// The flags that choose among the cases.
struct SuiteOptions {
    std::vector<std::string> filters;
    std::vector<std::string> names;
    std::string shard;
    std::vector<std::string> allowedFolders;
    Index maxCaseMib = format::defaultMaxCaseBytes >> 20;

    Options options();
    Option folderOption();
    Option limitOption();
    /// Whether --filter and --case let this name through.
    bool chooses(const std::string& name) const;
    Index maxCaseBytes() const;
};

/// The chosen cases of some files and folders, in order. They are decoded one at a time.
class Suite {
public:
    struct Entry {
        std::shared_ptr<const format::CaseFile> file;
        Index position;
        std::string name;
        /// The file of an earlier case with the same name.
        std::shared_ptr<const format::CaseFile> namesake;
    };

    /// What cannot be read, and a path or filter that yields no case, is reported and listed in errors(). The rest
    /// still counts.
    Suite(const std::vector<std::string>& paths, const SuiteOptions& options);

    const std::vector<Entry>& entries() const { return entries_; }
    const std::vector<std::string>& errors() const { return errors_; }
    /// Of all cases, chosen or not.
    bool hasCase(const std::string& name) const { return filesByName_.contains(name); }
    /// Likewise; sorted.
    std::vector<std::string> allNames() const;
    /// Why there are no entries.
    std::string whyEmpty() const;

    format::Case load(const Entry& entry) const;
    /// For the case of that name, or its result in `resultFile`: lets a "sourcePath" lead into the folders of those
    /// files and the folders given.
    format::FileGuard guardFor(const std::string& name, const format::Path& resultFile = {}) const;
    /// The flags that a command which repeats a failure, from its file alone, needs again.
    std::vector<std::string> arguments() const;
    /// Whether the same command would find a new file at `path`.
    bool wouldFind(const format::Path& path) const;
    /// Throws InvalidArgument when writing to `path` would replace one of the case files.
    void requireNoCaseFile(std::string_view flag, const format::Path& path) const;

private:
    void addPath(const format::Path& path);
    /// Returns whether it holds cases, or was reported.
    bool addFile(const format::Path& path, bool isInFolder);
    void addError(std::string message);
    void choose();

    SuiteOptions options_;
    /// A file stands for its folder.
    std::vector<format::Path> givenPaths_;
    /// The given folders that some "sourcePath" has needed so far, beyond its own file's.
    mutable std::set<std::string> neededFolders_;
    /// The files of cases, readable or not, with links resolved.
    std::set<format::Path> files_;
    std::map<std::string, std::shared_ptr<const format::CaseFile>> filesByName_;
    std::vector<Entry> entries_;
    std::vector<std::string> errors_;
};

} // namespace dmlref::conformance
