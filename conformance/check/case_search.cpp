#include "check/case_search.h"

#include "format/names.h"

#include <algorithm>
#include <set>

namespace dmlref::conformance {
namespace {

namespace fs = std::filesystem;
using format::Json;
using format::Path;

void addFolder(const Path& folder, std::set<Path>& seen, FolderListing& listing) {
    std::error_code error;
    const Path real = fs::canonical(folder, error);
    if (!seen.insert(error ? folder : real).second) {
        return;
    }
    std::vector<Path> paths;
    for (fs::directory_iterator entry(folder, error), end; !error && entry != end; entry.increment(error)) {
        paths.push_back(entry->path());
    }
    if (error) {
        listing.errors.push_back(folder.string() + ": cannot be read: " + error.message());
    } else if (paths.empty()) {
        listing.emptyFolders.push_back(folder);
    }
    std::erase_if(paths, [](const Path& path) { return path.filename().string().starts_with('.'); });
    std::sort(paths.begin(), paths.end());
    for (const Path& path : paths) {
        const fs::file_status status = fs::status(path, error);
        const bool isJson = format::upperCase(path.extension().string()) == ".JSON";
        if (fs::is_directory(status)) {
            addFolder(path, seen, listing);
        } else if (isJson && fs::is_regular_file(status)) {
            listing.jsonFiles.push_back(path);
        } else if (!fs::exists(status)) { // it may have been a folder of cases
            listing.errors.push_back(fmt::format("{}: cannot be read: {}{}", path.string(),
                                                 fs::is_symlink(path) ? "a broken link: " : "", error.message()));
        } else if (isJson) {
            listing.errors.push_back(path.string() + ": not a regular file, but a pipe, a socket or a device");
        }
    }
}

bool looksLikeCase(const Json& value) {
    return value.isObject() &&
           ((value.find("type") && value.find("desc")) || (value.find("name") && value.find("graph")));
}

bool listsCases(const Json& value) {
    for (Index position = 0; value.isList() && position < value.size(); ++position) {
        if (looksLikeCase(value.at(position))) {
            return true;
        }
    }
    return false;
}

} // namespace

FolderListing listFolder(const Path& folder) {
    FolderListing listing;
    std::set<Path> seen;
    addFolder(folder, seen, listing);
    return listing;
}

bool isMeantToHoldCases(const Json& document) {
    if (!document.isObject()) {
        return listsCases(document);
    }
    const std::optional<Json> tag = document.find("format");
    if (const std::string text = tag && tag->isText() ? format::upperCase(tag->text()) : "";
        text.starts_with("DMLREF-CASE") || text.starts_with("DMLREF-REPORT")) {
        return text.starts_with("DMLREF-CASE");
    }
    const std::vector<std::string> keys = document.keys();
    return looksLikeCase(document) || std::any_of(keys.begin(), keys.end(), [&](const std::string& key) {
               return format::upperCase(key) == "CASES" || (document.find(key) && listsCases(document[key]));
           });
}

} // namespace dmlref::conformance
