#include "format/result_file.h"

#include "core/function_ref.h"
#include "format/case_file.h"
#include "format/graph_json.h"
#include "format/hash.h"
#include "format/json_text.h"
#include "format/names.h"

namespace dmlref::format {
namespace {

constexpr std::string_view resultsTag = "dmlref-results/1";

/// The outputs, and those of a graph's intermediates that a result has.
std::vector<Slot> resultSlots(const Case& ofCase, FunctionRef<bool(const std::string&)> has) {
    std::vector<Slot> slots = ofCase.outputSlots();
    if (ofCase.graph) {
        for (const auto& [name, source] : intermediatesOf(*ofCase.graph)) {
            if (has(name)) {
                slots.push_back({name, -1, ofCase.graph->tensorAt(source)});
            }
        }
    }
    return slots;
}

} // namespace

std::string fingerprintOf(const Case& value) {
    std::uint64_t hash = hashOf(caseJson({.desc = value.desc,
                                          .graph = value.graph,
                                          .executionFlags = value.executionFlags,
                                          .bindingOffsets = value.bindingOffsets,
                                          .inPlace = value.inPlace}));
    for (const auto& [name, input] : value.inputs) {
        hash = hashOf({reinterpret_cast<const char*>(input.bytes.data()), input.bytes.size()}, hashOf(name, hash));
    }
    return fmt::format("{:016x}", hash);
}

Result readResult(const Json& object, const Case& ofCase, const Path& folder, const FileGuard& guard) {
    object.allowKeys({"name", "outputs", "error", "message", "unsupported", "overruns", "fingerprint"});
    const auto text = [&](std::string_view key) { return object.find(key) ? object[key].text() : ""; };
    Result result{.name = object["name"].text(), .error = text("error"), .message = text("message")};
    if (const std::optional<std::int32_t> code = hresultNamed(result.error)) {
        result.error = hresultName(*code);
    }
    result.fingerprint = text("fingerprint");
    if (!result.fingerprint.empty() && upperCase(result.fingerprint) != upperCase(fingerprintOf(ofCase))) {
        object["fingerprint"].refuse("the result is stale: it was computed from other inputs or another desc than "
                                     "the case has now. Run the case again");
    }
    result.unsupported = text("unsupported");
    if (!result.unsupported.empty() && object.find("outputs") && !object["outputs"].keys().empty()) {
        object["unsupported"].refuse("a result that has outputs cannot be unsupported too");
    }
    // An invalid desc gives no meaning to outputs, and having any is failure enough.
    if (result.error.empty() && result.unsupported.empty() && ofCase.error.empty()) {
        const auto has = [&](const std::string& name) { return object["outputs"].find(name).has_value(); };
        result.outputs = readBuffers(object["outputs"], resultSlots(ofCase, has), folder, guard);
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
        const auto has = [&](const std::string& name) { return result.outputs.contains(name); };
        object.add("outputs", buffersJson(result.outputs, resultSlots(ofCase, has), npy));
    }
    object.addText("error", result.error).addText("message", result.message).addText("unsupported", result.unsupported);
    if (!result.overruns.empty()) {
        std::vector<std::string> names;
        for (const std::string& name : result.overruns) {
            names.push_back(jsonString(name));
        }
        object.add("overruns", jsonList(names));
    }
    return object.addText("fingerprint", result.fingerprint).text();
}

ResultFile::ResultFile(Path path) : path_(std::move(path)) {
    const Json document = Json::read(path_);
    within(path_.string(), [&] {
        for (const Json& result : listInDocument(document, resultsTag, "results", {"profile"}).items()) {
            if (!results_.emplace(result["name"].text(), result.asRoot()).second) {
                result["name"].refuse("an earlier result has that name");
            }
        }
        backend_ = document.find("backend") ? document["backend"].text() : "";
        profile_ = document.find("profile") ? document["profile"].text() : "";
    });
}

std::vector<std::string> ResultFile::names() const {
    std::vector<std::string> all;
    for (const auto& result : results_) {
        all.push_back(result.first);
    }
    return all;
}

std::optional<Result> ResultFile::load(const Case& ofCase, const FileGuard& guard) const {
    const auto found = results_.find(ofCase.name);
    if (found == results_.end()) {
        return std::nullopt;
    }
    return within(fmt::format("{}: result {}", path_.string(), ofCase.name),
                  [&] { return readResult(found->second, ofCase, path_.parent_path(), guard); });
}

ResultWriter::ResultWriter(const Path& path, std::string_view backend, std::string_view profile, Index npyFromElements)
    : file_(path), npy_{path, npyFromElements} {
    file_.write(fmt::format(R"({{"format": "{}", "backend": {}, {}"results": [)", resultsTag, jsonString(backend),
                            profile.empty() ? "" : "\"profile\": " + jsonString(profile) + ", "));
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
