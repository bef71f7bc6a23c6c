#include "dispatch/target_path.h"

#include "dispatch/dialect.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>

namespace dmlref::conformance::dxdispatch {
namespace {

namespace fs = std::filesystem;
using format::Path;

bool isDataFile(const Path& path) {
    const std::string extension = upperExtension(path);
    return extension == ".NPY" || extension == ".DAT" || extension == ".BIN" || extension == ".RAW";
}

/// "C:/temp/out.npy" names no place on a system without drives, so only its file name is kept.
Path withoutForeignDrive(const Path& path) {
    const std::string text = path.generic_string();
    const bool hasDrive = std::isalpha(static_cast<unsigned char>(text[0])) != 0 && text.substr(1, 2) == ":/";
    return hasDrive && !path.is_absolute() ? path.filename() : path;
}

} // namespace

Path resolveTarget(const format::Json& targetPath, const Path& folder, const std::vector<Path>& inputs) {
    const Path given = withoutForeignDrive(pathOf(targetPath));
    if (isImage(given)) {
        targetPath.refuse("images are not supported; write a .npy file");
    }
    // ".." goes first, so that it cannot hide a link from weakly_canonical, which stops at the first missing folder.
    const Path root = fs::weakly_canonical(fs::absolute(folder) / ".").lexically_normal();
    std::error_code error;
    Path target = fs::weakly_canonical((root / given).lexically_normal(), error);
    if (error) {
        targetPath.refuse(error.message());
    }
    const Path inside = target.lexically_relative(root);
    if (inside.empty() || *inside.begin() == "..") {
        targetPath.refuse(fmt::format("a model may write only within {}; --out chooses that folder", root.string()));
    }
    const fs::file_status status = fs::symlink_status(target, error);
    if (!target.has_filename() || (fs::exists(status) && !fs::is_regular_file(status))) {
        targetPath.refuse("it must name a regular file");
    }
    for (const Path& part : inside) {
        if (part.string().starts_with('.') || part.string().find(':') != std::string::npos) {
            targetPath.refuse("a model may not write to a name that starts with a dot or holds a colon");
        }
    }
    if (fs::exists(status)) {
        if (std::any_of(inputs.begin(), inputs.end(),
                        [&](const Path& input) { return fs::equivalent(input, target, error); })) {
            targetPath.refuse("it would replace a file that the model is read from; choose another folder with --out");
        }
        if (!isDataFile(target)) {
            targetPath.refuse("that file exists, and a model may replace only .npy, .dat, .bin and .raw files");
        }
    }
    return target;
}

} // namespace dmlref::conformance::dxdispatch
