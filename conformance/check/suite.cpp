#include "check/suite.h"

#include "check/patterns.h"
#include "command/terminal.h"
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

/// The .json files in and below a folder, in order of name. Hidden files and folders are left out.
std::vector<Path> jsonFilesIn(const Path& folder) {
    std::vector<Path> files;
    for (auto entry = fs::recursive_directory_iterator(folder); entry != fs::end(entry); ++entry) {
        if (entry->path().filename().string().starts_with('.')) {
            entry.disable_recursion_pending();
        } else if (format::upperCase(entry->path().extension().string()) == ".JSON" && !entry->is_directory()) {
            files.push_back(entry->path());
        }
    }
    std::sort(files.begin(), files.end());
    return files;
}

/// A folder may also hold results, reports and unrelated JSON.
bool claimsToHoldCases(const format::Json& document) {
    if (!document.isObject()) {
        return false;
    }
    const std::optional<format::Json> tag = document.find("format");
    const std::string text = tag && tag->isText() ? tag->text() : "";
    return text.starts_with("dmlref-cases") || (document.find("cases") && !text.starts_with("dmlref-report"));
}

} // namespace

Options SuiteOptions::options() {
    return {
        {"--filter", &filters, "Only cases whose name contains this; * stands for any text. May be repeated", "TEXT"},
        {"--case", &names, "Only the case with exactly this name. May be repeated", "NAME"},
        {"--shard", &shard, "Only every Nth of the chosen cases, starting with the Ith (from 1)", "I/N"},
        limitOption(),
    };
}

Option SuiteOptions::limitOption() {
    return {"--max-case-mib", &maxCaseMib, "Refuse a case whose tensors take more than this together", "MIB"};
}

std::vector<std::string> SuiteOptions::arguments() const {
    if (maxCaseMib == SuiteOptions().maxCaseMib) {
        return {};
    }
    return {"--max-case-mib", std::to_string(maxCaseMib)};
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

void Suite::addPath(const Path& path) {
    std::error_code unreadable; // reading it as a file will say why
    const bool isFolder = fs::is_directory(path, unreadable);
    for (const Path& file : isFolder ? jsonFilesIn(path) : std::vector{path}) {
        try {
            addFile(file, isFolder);
        } catch (const format::FormatError& error) {
            warn(errors_.emplace_back(error.what()));
        } catch (const std::bad_alloc&) {
            warn(errors_.emplace_back(file.string() + ": too large for memory; keep large tensors in .npy files"));
        }
    }
}

void Suite::addFile(const Path& path, bool isInFolder) {
    std::error_code isPipe;
    const Path canonical = fs::canonical(path, isPipe);
    const Path& identity = isPipe ? path : canonical;
    if (files_.contains(identity)) {
        return;
    }
    const format::Json document = format::Json::read(path);
    if (isInFolder && !claimsToHoldCases(document)) {
        return;
    }
    const auto file = std::make_shared<const format::CaseFile>(path, document);
    files_[identity] = file;
    for (Index position = 0; position < file->size(); ++position) {
        const auto [first, isNew] = filesByName_.emplace(file->name(position), file);
        entries_.push_back({file, position, first->first, isNew ? nullptr : first->second});
    }
}

void Suite::choose() {
    const Shard shard = parseShard(options_.shard);
    for (const std::string& name : options_.names) {
        if (!hasCase(name)) {
            std::vector<std::string> known;
            for (const Entry& entry : entries_) {
                known.push_back(entry.name);
            }
            refuse("--case", name, "no case has that name{}", format::didYouMean(name, known));
        }
    }
    const auto isChosen = [&](const std::string& name) {
        const auto matches = [&](const std::string& filter) { return matchesFilter(filter, name); };
        return (options_.filters.empty() && options_.names.empty()) ||
               std::any_of(options_.filters.begin(), options_.filters.end(), matches) ||
               std::count(options_.names.begin(), options_.names.end(), name) > 0;
    };
    std::vector<Entry> kept;
    Index chosen = 0;
    for (Entry& entry : entries_) {
        if (isChosen(entry.name) && chosen++ % shard.count == shard.number - 1) {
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
    return entry.file->load(entry.position, options_.maxCaseBytes());
}

void Suite::requireNoCaseFile(std::string_view flag, const Path& path) const {
    std::error_code isNew;
    require(!files_.contains(fs::canonical(path, isNew)), flag, path.string(), "that would replace a file of cases");
}

} // namespace dmlref::conformance
