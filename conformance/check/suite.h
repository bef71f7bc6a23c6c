#pragma once

#include "command/command.h"
#include "format/case_file.h"

namespace dmlref::conformance {

/// The flags that choose among the cases.
struct SuiteOptions {
    std::vector<std::string> filters;
    std::vector<std::string> names;
    std::string shard;
    Index maxCaseMib = format::defaultMaxCaseBytes >> 20;

    Options options();
    Option limitOption();
    /// The flags that a command which repeats a failure needs again.
    std::vector<std::string> arguments() const;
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

    /// A file that cannot be read is reported and listed in errors(); the others still count.
    Suite(const std::vector<std::string>& paths, const SuiteOptions& options);

    const std::vector<Entry>& entries() const { return entries_; }
    const std::vector<std::string>& errors() const { return errors_; }
    /// Of all cases, chosen or not.
    bool hasCase(const std::string& name) const { return filesByName_.contains(name); }
    /// Why there are no entries.
    std::string whyEmpty() const;

    format::Case load(const Entry& entry) const;
    /// Throws InvalidArgument when writing to `path` would replace one of the case files.
    void requireNoCaseFile(std::string_view flag, const format::Path& path) const;

private:
    void addPath(const format::Path& path);
    void addFile(const format::Path& path, bool isInFolder);
    void choose();

    SuiteOptions options_;
    std::map<format::Path, std::shared_ptr<const format::CaseFile>> files_;
    std::map<std::string, std::shared_ptr<const format::CaseFile>> filesByName_;
    std::vector<Entry> entries_;
    std::vector<std::string> errors_;
};

} // namespace dmlref::conformance
