#include "format/allowed_folders.h"

#include <algorithm>

namespace dmlref::format {
namespace {

namespace fs = std::filesystem;

/// Absolute and without links. Empty when that cannot be found out.
Path resolved(const Path& path) {
    std::error_code error;
    const Path real = fs::weakly_canonical(fs::absolute(path.empty() ? "." : path, error), error);
    return real.has_filename() ? real : real.parent_path();
}

} // namespace

void AllowedFolders::add(const Path& folder) {
    if (Path real = resolved(folder); !real.empty()) {
        folders_.push_back(std::move(real));
    }
}

void AllowedFolders::addFolderOf(const Path& file) {
    add(file.parent_path());
    if (std::error_code error; fs::is_regular_file(file, error)) {
        add(resolved(file).parent_path());
    }
}

bool AllowedFolders::contains(const Path& path) const {
    const Path real = resolved(path);
    return std::any_of(folders_.begin(), folders_.end(), [&](const Path& folder) {
        return std::mismatch(folder.begin(), folder.end(), real.begin(), real.end()).first == folder.end();
    });
}

void AllowedFolders::require(const Path& file) const {
    if (!contains(file)) {
        throw FormatError("sourcePath " + file.string() +
                          " leads outside the folders given; if you trust it, name its folder with --allow-folder");
    }
}

} // namespace dmlref::format
