#include "check/suite.h"

#include "check/case_search.h"
#include "check/patterns.h"
#include "command/terminal.h"
#include "format/allowed_folders.h"
#include "format/names.h"

#include <algorithm>
#include <charconv>

namespace dmlref::conformance {
namespace {

namespace fs = std::filesystem;
using format::Path;

struct Shard {
    Index number = 1;
    Index count = 1;
};

Shard parseShard(const std::string& text) {
    Shard shard;
    if (!text.empty()) {
        const char* end = text.data() + text.size();
        const auto slash = std::from_chars(text.data(), end, shard.number);
        const bool isPair =
            slash.ec == std::errc() && *slash.ptr == '/' &&
            std::from_chars(slash.ptr + 1, end, shard.count) == std::from_chars_result{end, std::errc()};
        require(isPair && shard.number >= 1 && shard.number <= shard.count, "--shard", '"' + text + '"',
                "it must be I/N with I from 1 to N, such as 2/4");
    }
    return shard;
}

/// With links resolved, unless it is a pipe or absent.
Path identityOf(const Path& path) {
    std::error_code error;
    const Path real = fs::canonical(path, error);
    return error ? path : real;
}

bool isFolder(const Path& path) {
    std::error_code unreadable; // reading it as a file will say why
    return fs::is_directory(path, unreadable);
}

} // namespace

Options SuiteOptions::options() {
    return {
        {"--filter", &filters, "Only cases whose name contains this; * stands for any text. May be repeated", "TEXT"},
        {"--case", &names, "Only the case with exactly this name. May be repeated", "NAME"},
        {"--shard", &shard, "Only every Nth of the chosen cases, starting with the Ith (from 1)", "I/N"},
        folderOption(),
        limitOption(),
    };
}

Option SuiteOptions::folderOption() {
    return {"--allow-folder", &allowedFolders, "Let a sourcePath lead into this folder too. May be repeated", "FOLDER"};
}

Option SuiteOptions::limitOption() {
    return {"--max-case-mib", &maxCaseMib, "Refuse a case whose tensors take more than this together", "MIB"};
}

bool SuiteOptions::chooses(const std::string& name) const {
    const auto matches = [&](const std::string& filter) { return matchesFilter(filter, name); };
    return (filters.empty() && names.empty()) || std::any_of(filters.begin(), filters.end(), matches) ||
           std::count(names.begin(), names.end(), name) > 0;
}

Index SuiteOptions::maxCaseBytes() const {
    constexpr Index most = Index{1} << 30;
    require(maxCaseMib >= 1 && maxCaseMib <= most, "--max-case-mib", maxCaseMib, "it must be from 1 to {}", most);
    return maxCaseMib << 20;
}

Suite::Suite(const std::vector<std::string>& paths, const SuiteOptions& options) : options_(options) {
    for (const std::string& path : paths) {
        addPath(path);
    }
    choose();
}

void Suite::addError(std::string message) {
    warn(errors_.emplace_back(std::move(message)));
}

void Suite::addPath(const Path& path) {
    givenPaths_.push_back(path);
    const bool isInFolder = isFolder(path);
    const FolderListing listing = isInFolder ? listFolder(path) : FolderListing{.jsonFiles = {path}};
    bool isAccountedFor = !listing.errors.empty();
    for (const std::string& error : listing.errors) {
        addError(error);
    }
    for (const Path& file : listing.jsonFiles) {
        isAccountedFor |= addFile(file, isInFolder);
    }
    if (!isAccountedFor) {
        return addError(path.string() + ": it holds no cases");
    }
    for (const Path& folder : listing.emptyFolders) {
        warn(folder.string() + ": the folder is empty");
    }
}

bool Suite::addFile(const Path& path, bool isInFolder) {
    const Path identity = identityOf(path);
    if (!files_.insert(identity).second) {
        return true;
    }
    try {
        const format::Json document = format::Json::read(path);
        if (isInFolder && !isMeantToHoldCases(document)) {
            files_.erase(identity);
            return false;
        }
        const auto file = std::make_shared<const format::CaseFile>(path, document);
        for (Index position = 0; position < file->size(); ++position) {
            const auto [first, isNew] = filesByName_.emplace(file->name(position), file);
            entries_.push_back({file, position, first->first, isNew ? nullptr : first->second});
        }
        if (isInFolder && file->size() == 0) {
            warn(path.string() + ": its list of cases is empty");
        }
        return file->size() > 0;
    } catch (const format::FormatError& error) {
        addError(error.what());
    } catch (const std::bad_alloc&) {
        addError(path.string() + ": too large for memory; keep large tensors in .npy files");
    }
    return true;
}

std::vector<std::string> Suite::allNames() const {
    std::vector<std::string> names;
    for (const auto& named : filesByName_) {
        names.push_back(named.first);
    }
    return names;
}

void Suite::choose() {
    const Shard shard = parseShard(options_.shard);
    const std::vector<std::string> names = allNames();
    for (const std::string& name : options_.names) {
        if (!hasCase(name)) {
            refuse("--case", name, "no case has that name{}", format::didYouMean(name, names));
        }
    }
    for (const std::string& filter : options_.filters) {
        const auto matches = [&](const std::string& name) { return matchesFilter(filter, name); };
        if (std::none_of(names.begin(), names.end(), matches)) {
            addError(fmt::format("--filter is \"{}\": it matches none of the {} cases", filter, names.size()));
        }
    }
    std::vector<Entry> kept;
    Index chosen = 0;
    for (Entry& entry : entries_) {
        if (options_.chooses(entry.name) && chosen++ % shard.count == shard.number - 1) {
            kept.push_back(std::move(entry));
        }
    }
    entries_ = std::move(kept);
}

std::string Suite::whyEmpty() const {
    return filesByName_.empty() ? "no cases were found"
                                : fmt::format("--filter and --shard leave none of the {} cases", filesByName_.size());
}

format::Case Suite::load(const Entry& entry) const {
    if (entry.namesake) {
        throw format::FormatError(fmt::format("{}: case {}: an earlier case in {} has that name",
                                              entry.file->path().string(), entry.name,
                                              entry.namesake->path().string()));
    }
    format::Case loaded = entry.file->load(entry.position, options_.maxCaseBytes(), guardFor(entry.name));
    loaded.name = entry.name; // in place of an empty one
    return loaded;
}

format::FileGuard Suite::guardFor(const std::string& name, const Path& resultFile) const {
    return [this, name, resultFile](const Path& source) {
        format::AllowedFolders allowed;
        const Path& caseFile = filesByName_.at(name)->path();
        allowed.addFolderOf(caseFile);
        allowed.addFolderOf(resultFile.empty() ? caseFile : resultFile);
        for (const std::string& folder : options_.allowedFolders) {
            allowed.add(folder);
        }
        for (auto given = givenPaths_.begin(); given != givenPaths_.end() && !allowed.contains(source); ++given) {
            const Path folder = isFolder(*given) ? *given : given->has_parent_path() ? given->parent_path() : ".";
            allowed.add(folder);
            if (allowed.contains(source)) {
                neededFolders_.insert(folder.string());
            }
        }
        allowed.require(source);
    };
}

std::vector<std::string> Suite::arguments() const {
    std::vector<std::string> words;
    for (const std::string& folder :
         options_.allowedFolders + std::vector(neededFolders_.begin(), neededFolders_.end())) {
        words.insert(words.end(), {"--allow-folder", folder});
    }
    if (options_.maxCaseMib != SuiteOptions().maxCaseMib) {
        words.insert(words.end(), {"--max-case-mib", std::to_string(options_.maxCaseMib)});
    }
    return words;
}

bool Suite::wouldFind(const Path& path) const {
    format::AllowedFolders folders;
    for (const Path& given : givenPaths_) {
        folders.add(given);
    }
    return folders.contains(path);
}

void Suite::requireNoCaseFile(std::string_view flag, const Path& path) const {
    require(!files_.contains(identityOf(path)), flag, path.string(), "that would replace a file of cases");
}

} // namespace dmlref::conformance
