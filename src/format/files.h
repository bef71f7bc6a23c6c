#pragma once

#include "format/format_error.h"

#include <cstdio>
#include <filesystem>
#include <string_view>

namespace dmlref::format {

using Path = std::filesystem::path;

/// Throws FormatError, as do all functions here.
std::string readFile(const Path& path);

/// A file that appears whole or not at all: until commit, an earlier file of that name stays as it is.
/// Missing folders are created. A device or pipe, such as /dev/stdout, is written directly.
class AtomicFile {
public:
    explicit AtomicFile(const Path& path);
    AtomicFile(const AtomicFile&) = delete;
    AtomicFile& operator=(const AtomicFile&) = delete;
    /// Without a commit, discards what was written.
    ~AtomicFile();

    void write(std::string_view bytes);
    void commit();

private:
    [[noreturn]] void fail(const std::string& reason) const;

    Path path_;
    Path temporary_;
    std::FILE* file_ = nullptr;
};

/// Through an AtomicFile.
void writeFile(const Path& path, std::string_view bytes);

/// A name that is safe as part of a file name on every system: "GEMM/a b" gives "GEMM-a-b".
std::string safeFileName(std::string_view name);

} // namespace dmlref::format
