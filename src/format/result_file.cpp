#include "format/result_file.h"

#include "format/case_file.h"
#include "format/json_text.h"
#include "format/names.h"

namespace dmlref::format {
namespace {

constexpr std::string_view resultsTag = "dmlref-results/1";

} // namespace

Result readResult(const Json& object, const Case& ofCase, const Path& folder) {
    object.allowKeys({"name", "outputs", "error", "message", "unsupported", "overruns"});
    const auto text = [&](std::string_view key) { return object.find(key) ? object[key].text() : ""; };
    Result result{.name = object["name"].text(), .error = text("error"), .message = text("message")};
    if (const std::optional<std::int32_t> code = hresultNamed(result.error)) {
        result.error = hresultName(*code);
    }
    result.unsupported = text("unsupported");
    // An invalid desc gives no meaning to outputs, and having any is failure enough.
    if (result.error.empty() && result.unsupported.empty() && ofCase.error.empty()) {
        result.outputs = readBuffers(object["outputs"], ofCase.outputSlots(), folder);
    }
    for (const Json& name : object.find("overruns") ? object["overruns"].items() : std::vector<Json>()) {
        result.overruns.push_back(name.text());
    }
    return result;
}

std::string resultJson(const Result& result, const Case& ofCase, const NpyPlacement& npy) {
    JsonObject object;
    object.add("name", jsonString(result.name));
    if (result.error.empty() && result.unsupported.empty()) {
        object.add("outputs", buffersJson(result.outputs, ofCase.outputSlots(), npy));
    }
    object.addText("error", result.error).addText("message", result.message).addText("unsupported", result.unsupported);
    if (!result.overruns.empty()) {
        std::vector<std::string> names;
        for (const std::string& name : result.overruns) {
            names.push_back(jsonString(name));
        }
        object.add("overruns", jsonList(names));
    }
    return object.text();
}

ResultFile::ResultFile(Path path) : path_(std::move(path)) {
    const Json document = Json::read(path_);
    within(path_.string(), [&] {
        for (const Json& result : listInDocument(document, resultsTag, "results").items()) {
            if (!results_.emplace(result["name"].text(), result.asRoot()).second) {
                result["name"].refuse("an earlier result has that name");
            }
        }
        backend_ = document.find("backend") ? document["backend"].text() : "";
    });
}

std::vector<std::string> ResultFile::names() const {
    std::vector<std::string> all;
    for (const auto& result : results_) {
        all.push_back(result.first);
    }
    return all;
}

std::optional<Result> ResultFile::load(const Case& ofCase) const {
    const auto found = results_.find(ofCase.name);
    if (found == results_.end()) {
        return std::nullopt;
    }
    return within(fmt::format("{}: result {}", path_.string(), ofCase.name),
                  [&] { return readResult(found->second, ofCase, path_.parent_path()); });
}

ResultWriter::ResultWriter(const Path& path, std::string_view backend, Index npyFromElements)
    : file_(path), npy_{path, npyFromElements} {
    file_.write(fmt::format(R"({{"format": "{}", "backend": {}, "results": [)", resultsTag, jsonString(backend)));
}

void ResultWriter::add(const Result& result, const Case& ofCase) {
    file_.write(isEmpty_ ? "\n" : ",\n");
    file_.write(resultJson(result, ofCase, npy_));
    isEmpty_ = false;
}

void ResultWriter::commit() {
    file_.write("\n]}\n");
    file_.commit();
}

} // namespace dmlref::format
