#pragma once

#include "format/format_error.h"

#include <cstdio>
#include <filesystem>
#include <functional>
#include <string_view>

namespace dmlref::format {

using Path = std::filesystem::path;

/// Throws FormatError, as do all functions here.
std::string readFile(const Path& path);

/// Refuses UTF-16 and UTF-32 by name, and binary data.
void requireUtf8(std::string_view text);

/// A file in UTF-8, without its BOM.
std::string readText(const Path& path);

/// Is shown each file that a "sourcePath" names, and throws FormatError to keep it from being read. May be empty.
using FileGuard = std::function<void(const Path&)>;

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
    /// Removes what was written, for a program that ends without destructors. Any thread may call it.
    void abandon() const;

private:
    [[noreturn]] void fail(const std::string& reason) const;

    Path path_;
    Path temporary_;
    std::FILE* file_ = nullptr;
    std::uint64_t size_ = 0;
};

/// Through an AtomicFile.
void writeFile(const Path& path, std::string_view bytes);

/// A name that is safe as part of a file name on every system: "GEMM/a b" gives "GEMM-a-b". One that is too long
/// or not ASCII ends in its hash, so that such names stay apart.
std::string safeFileName(std::string_view name);

} // namespace dmlref::format
