// The functions of libdmlref that read case files.
#include "com/platform.h"
#include "format/allowed_folders.h"
#include "format/case_file.h"
#include "oracle_library/answer.h"

namespace dmlref::library {
namespace {

format::Path pathOf(std::string_view utf8) {
    return std::u8string(utf8.begin(), utf8.end());
}

bool holdsSomethingElse(const format::Json& document) {
    if (!document.isObject()) {
        return false;
    }
    const std::optional<format::Json> tag = document.find("format");
    return tag && tag->isText() ? !tag->text().starts_with("dmlref-cases/") : !document.find("cases");
}

struct OwnedCaseFile : DmlrefCaseFile {
    explicit OwnedCaseFile(const format::Path& path) : DmlrefCaseFile{} {
        const format::Json document = format::Json::read(path);
        if (!holdsSomethingElse(document)) {
            cases.emplace(path, document);
            for (Index position = 0; position < cases->size(); ++position) {
                ownedNames.push_back(cases->name(position));
            }
        }
        nameList = nullTerminated(ownedNames);
        names = nameList.data();
    }

    std::optional<format::CaseFile> cases;
    std::vector<std::string> ownedNames;
    std::vector<const char*> nameList;
};

class ValuesList {
public:
    explicit ValuesList(format::Buffers buffers) : buffers_(std::move(buffers)) {
        for (const auto& [name, buffer] : buffers_) {
            values_.push_back({name.c_str(),
                               static_cast<std::uint32_t>(buffer.type),
                               static_cast<std::uint64_t>(buffer.count),
                               {buffer.bytes.data(), buffer.bytes.size()},
                               buffer.ignored.empty() ? nullptr : buffer.ignored.data()});
        }
        list_ = nullTerminated<DmlrefValues>(values_, [](const DmlrefValues& values) { return &values; });
    }

    const DmlrefValues* const* data() const { return list_.data(); }

private:
    format::Buffers buffers_;
    std::vector<DmlrefValues> values_;
    std::vector<const DmlrefValues*> list_;
};

class OwnedCase : public DmlrefCase {
public:
    explicit OwnedCase(format::Case value)
        : DmlrefCase{}, inputs_(std::exchange(value.inputs, {})), expected_(std::exchange(value.expected, {})),
          text_(format::caseJson(value)) {
        json = text_.c_str();
        inputs = inputs_.data();
        expected = expected_.data();
    }

private:
    ValuesList inputs_;
    ValuesList expected_;
    std::string text_;
};

} // namespace
} // namespace dmlref::library

using namespace dmlref;
using namespace dmlref::library;

DMLREF_EXPORT DmlrefStatus dmlrefOpenCases(const char* path, const DmlrefCaseFile** file,
                                           const DmlrefVerdict** verdict) {
    return answer(verdict, [&] {
        require(file != nullptr, "file", "null", "it must point to where the file goes");
        *file = nullptr;
        require(path != nullptr, "path", "null", "it must name a case file");
        *file = new OwnedCaseFile(pathOf(path));
    });
}

DMLREF_EXPORT DmlrefStatus dmlrefLoadCase(const DmlrefCaseFile* file, uint64_t position, const char* const* folders,
                                          const DmlrefCase** loaded, const DmlrefVerdict** verdict) {
    return answer(verdict, [&] {
        require(loaded != nullptr, "loaded", "null", "it must point to where the case goes");
        *loaded = nullptr;
        require(file != nullptr, "file", "null", "it must come from dmlrefOpenCases");
        const auto& owned = static_cast<const OwnedCaseFile&>(*file);
        require(position < owned.ownedNames.size(), "position", position, "the file has {} cases",
                owned.ownedNames.size());
        format::AllowedFolders allowed;
        for (const char* const* folder = folders; folder != nullptr && *folder != nullptr; ++folder) {
            allowed.add(pathOf(*folder));
        }
        allowed.addFolderOf(owned.cases->path());
        *loaded = new OwnedCase(owned.cases->load(static_cast<Index>(position), format::defaultMaxCaseBytes,
                                                  [&](const format::Path& source) { allowed.require(source); }));
    });
}

DMLREF_EXPORT void dmlrefFreeCase(const DmlrefCase* loaded) {
    delete static_cast<const OwnedCase*>(loaded);
}

DMLREF_EXPORT void dmlrefCloseCases(const DmlrefCaseFile* file) {
    delete static_cast<const OwnedCaseFile*>(file);
}
