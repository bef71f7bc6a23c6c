#include "format/case_file.h"

#include "format/desc_json.h"
#include "format/graph_json.h"
#include "format/json_text.h"
#include "format/names.h"
#include "format/slots_json.h"
#include "format/suite_file.h"

#include <algorithm>
#include <cmath>

namespace dmlref::format {
namespace {

constexpr std::string_view casesTag = "dmlref-cases/1";

std::vector<Slot> allSlots(const Case& value) {
    std::vector<Slot> slots = value.inputSlots();
    const std::vector<Slot> outputs = value.outputSlots();
    slots.insert(slots.end(), outputs.begin(), outputs.end());
    return slots;
}

Tolerance readTolerance(const Json& object) {
    object.allowKeys({"ulp", "abs", "rel"});
    const auto member = [&](std::string_view key) {
        const std::optional<Json> value = object.find(key);
        if (value && !(value->number() >= 0)) {
            value->refuse("it must be at least 0");
        }
        return value ? value->number() : 0;
    };
    return {member("ulp"), member("abs"), member("rel")};
}

std::string toleranceJson(const Tolerance& tolerance) {
    JsonObject object;
    object.add("ulp", jsonNumber(tolerance.ulp));
    for (const auto& [key, value] : {std::pair("abs", tolerance.abs), std::pair("rel", tolerance.rel)}) {
        if (value != 0) {
            object.add(key, jsonNumber(value));
        }
    }
    return object.text();
}

std::string readError(const Json& value) {
    const std::optional<std::int32_t> code = hresultNamed(value.text());
    if (!code) {
        value.refuse("it must name an HRESULT, such as E_INVALIDARG" + didYouMeanHresult(value.text()));
    }
    return hresultName(*code);
}

/// DirectML sees only the count, so a list of another length would be cut or padded without a word.
void requireCountsMatch(const OperatorDesc& desc, const Json& object) {
    for (const FieldSchema& field : desc.schema->fields) {
        const std::optional<Json> array = field.isArray() ? object.find(field.name) : std::nullopt;
        if (array && array->size() != desc.fields[field.countField].integers[0]) {
            array->refuse(fmt::format("{} is {}", desc.schema->fields[field.countField].name,
                                      desc.fields[field.countField].integers[0]));
        }
    }
}

void readBindings(const Json& object, Case& result) {
    const std::vector<Slot> slots = allSlots(result);
    if (const std::optional<Json> offsets = object.find("bindingOffsets")) {
        forEachSlotValue(*offsets, slots, [&](Index slot, const Json& value) {
            const Index offset = result.bindingOffsets[slots[slot].name] = value.integer(0, UINT32_MAX);
            const Index alignment = std::max<Index>(16, slots[slot].tensor->alignment);
            if (offset % alignment != 0) {
                value.refuse(fmt::format("it must be a multiple of {}", alignment));
            }
        });
    }
    if (const std::optional<Json> inPlace = object.find("inPlace")) {
        std::vector<std::string> unused;
        for (const Slot& input : result.inputSlots()) {
            if (input.tensor != nullptr && !input.tensor->ownedByDml()) {
                unused.push_back(input.name);
            }
        }
        const std::vector<Slot> outputs = result.outputSlots();
        forEachSlotValue(*inPlace, outputs, [&](Index slot, const Json& value) {
            if (std::erase(unused, value.text()) == 0) {
                value.refuse("it must name an input that is not OWNED_BY_DML and that no other output overwrites" +
                             didYouMean(value.text(), unused));
            }
            result.inPlace[outputs[slot].name] = value.text();
        });
    }
}

void readData(const Json& object, const Path& folder, const FileGuard& guard, Case& result) {
    if (const std::optional<Json> inputs = object.find("inputs")) {
        result.inputs = readBuffers(*inputs, allSlots(result), folder, guard);
        for (auto& input : result.inputs) {
            input.second.ignored.clear(); // a null is a gap, or an element that does not matter: 0 will do
        }
    }
    if (const std::optional<Json> expected = object.find("expected")) {
        result.expected = readBuffers(*expected, result.outputSlots(), folder, guard);
    }
}

template <typename Value, typename ToJson>
std::string bySlotJson(const std::map<std::string, Value>& values, std::span<const Slot> slots, ToJson toJson) {
    std::vector<std::string> texts;
    for (const Slot& slot : slots) {
        const auto found = values.find(slot.name);
        texts.push_back(found == values.end() ? "" : toJson(found->second));
    }
    return slotValuesJson(slots, texts);
}

/// The one field with which a few bytes of desc can ask for days of work. Samples count against the same limit as
/// tensors, so that one flag raises both.
void requireFewSamples(const OperatorDesc& desc, Index maxCaseBytes) {
    constexpr Index alwaysAllowed = 16;
    constexpr Index bytesPerSample = 512;
    constexpr std::string_view field = "MinimumSamplesPerOutput";
    if (desc.schema->indexOf(field) < 0 || desc[field].integers[0] <= alwaysAllowed) {
        return;
    }
    const Index perAxis = desc[field].integers[0];
    double samples = std::pow(static_cast<double>(perAxis), 2);
    for (const TensorDesc& pooled :
         desc[desc.schema->indexOf("OutputTensor") < 0 ? "InputGradientTensor" : "OutputTensor"].tensors) {
        for (const Index size : pooled.sizes) {
            samples *= static_cast<double>(size);
        }
    }
    if (const Index limit = maxCaseBytes / bytesPerSample; samples > static_cast<double>(limit)) {
        throw FormatError(
            fmt::format("{} is {}, which makes {:.3g} samples: the limit for a case is {} (--max-case-mib raises it)",
                        field, perAxis, samples, limit));
    }
}

std::string textMember(const Json& object, std::string_view key) {
    const std::optional<Json> member = object.isObject() ? object.find(key) : std::nullopt;
    return member && member->isText() ? member->text() : "";
}

} // namespace

void requireWithinLimit(const Case& value, Index maxCaseBytes) {
    double bytes = 0; // cannot overflow
    const auto add = [&](const std::vector<Slot>& slots) {
        for (const Slot& slot : slots) {
            if (slot.tensor != nullptr) {
                bytes += std::max<double>(slot.tensor->totalBytes, slot.tensor->minimumBytes());
            }
        }
    };
    try {
        add(allSlots(value));
        for (std::size_t node = 0; value.graph && node < value.graph->nodes.size(); ++node) {
            if (const std::optional<OperatorDesc>& desc = value.graph->nodes[node].desc) {
                add(slotsOf(*desc, FieldKind::Output));
            }
        }
    } catch (const InvalidArgument&) {
        bytes = 0x1p63;
    }
    for (const auto& offset : value.bindingOffsets) {
        bytes += static_cast<double>(offset.second);
    }
    if (bytes > static_cast<double>(maxCaseBytes)) {
        throw FormatError(fmt::format("its tensors take {:.0f} MiB: the limit for a case is {} MiB (--max-case-mib)",
                                      std::ceil(bytes / 0x1p20), maxCaseBytes >> 20));
    }
    for (const OperatorDesc* desc : value.descs()) {
        requireFewSamples(*desc, maxCaseBytes);
    }
}

Json listInDocument(const Json& document, std::string_view tag, std::string_view key,
                    std::vector<std::string> otherKeys) {
    if (!document.isObject() || !document.find("format")) {
        throw FormatError(fmt::format(R"(it is {} without "format": it must be {{"format": "{}", "{}": [...]}})",
                                      document.isList() ? "a bare list" : "JSON", tag, key));
    }
    if (const Json format = document["format"]; format.text() != tag) {
        format.refuse(fmt::format("it must be \"{}\"", tag));
    }
    otherKeys.insert(otherKeys.begin(), {"format", std::string(key), "backend", "source", "note", "$schema"});
    document.allowKeys(otherKeys);
    const Json list = document[key];
    if (!list.isList()) {
        list.refuse("it must be a list");
    }
    return list;
}

Case readCase(const Json& object, const Path& folder, Index maxCaseBytes, const FileGuard& guard) {
    object.allowKeys({"name", "type", "desc", "graph", "inputs", "expected", "tolerance", "executionFlags",
                      "bindingOffsets", "inPlace", "error", "source", "note"});
    Case result{.name = object["name"].text()};
    if (const std::optional<Json> graph = object.find("graph")) {
        if (object.find("type") || object.find("desc")) {
            graph->refuse("a case has either a graph, or a type and a desc");
        }
        result.graph = readGraph(*graph, maxCaseBytes);
    } else {
        result.desc = readOperatorDesc(object["type"], object["desc"]);
    }
    if (const std::optional<Json> flags = object.find("executionFlags")) {
        result.executionFlags = readExecutionFlags(*flags);
    }
    if (const std::optional<Json> tolerance = object.find("tolerance")) {
        result.tolerance = readTolerance(*tolerance);
    }
    for (const auto& [key, text] : {std::pair("source", &result.source), std::pair("note", &result.note)}) {
        *text = object.find(key) ? object[key].text() : "";
    }
    if (const std::optional<Json> error = object.find("error")) {
        if (object.find("expected")) {
            error->refuse("a case has either an error or expected outputs");
        }
        result.error = readError(*error);
        return result;
    }
    readBindings(object, result);
    // Without data, a desc may be as wild as it likes: the backend will refuse it.
    if (object.find("inputs") || object.find("expected")) {
        if (result.desc) {
            requireCountsMatch(*result.desc, object["desc"]);
        }
        requireWithinLimit(result, maxCaseBytes);
        readData(object, folder, guard, result);
    }
    return result;
}

CaseFile::CaseFile(Path path, const Json& document)
    : path_(std::move(path)),
      cases_(within(path_.string(), [&] { return listInDocument(document, casesTag, "cases"); })) {}

std::string CaseFile::name(Index position) const {
    const std::string name = textMember(cases_.at(position), "name");
    return name.empty() ? fmt::format("{}#{}", path_.filename().string(), position + 1) : name;
}

std::string CaseFile::operatorName(Index position) const {
    const Json object = cases_.at(position);
    const OperatorSchema* schema = operatorNamed(textMember(object, "type"));
    return schema != nullptr ? schema->name : object.isObject() && object.find("graph") ? "GRAPH" : "";
}

Case CaseFile::load(Index position, Index maxCaseBytes, const FileGuard& guard) const {
    return within(fmt::format("{}: case {}", path_.string(), name(position)),
                  [&] { return readCase(cases_.at(position).asRoot(), path_.parent_path(), maxCaseBytes, guard); });
}

std::vector<Case> readCases(const Path& path) {
    const CaseFile file(path);
    std::vector<Case> cases;
    for (Index position = 0; position < file.size(); ++position) {
        cases.push_back(file.load(position));
    }
    return cases;
}

std::string caseJson(const Case& value, const NpyPlacement& npy, int indent) {
    const int nested = nestedIndent(indent);
    const std::vector<Slot> slots = allSlots(value);
    JsonObject object;
    object.add("name", jsonString(value.name));
    if (value.desc) {
        object.addText("type", operatorTypeName(*value.desc)).add("desc", operatorDescJson(*value.desc, nested));
    } else {
        object.add("graph", graphJson(*value.graph, nested));
    }
    if (value.executionFlags != 0) {
        object.add("executionFlags", executionFlagsJson(value.executionFlags));
    }
    if (!value.bindingOffsets.empty()) {
        object.add("bindingOffsets",
                   bySlotJson(value.bindingOffsets, slots, [](Index offset) { return std::to_string(offset); }));
    }
    if (!value.inPlace.empty()) {
        object.add("inPlace", bySlotJson(value.inPlace, slots, jsonString));
    }
    if (!value.inputs.empty()) {
        object.add("inputs", buffersJson(value.inputs, slots, npy, nested));
    }
    if (!value.expected.empty()) {
        object.add("expected", buffersJson(value.expected, slots, npy, nested));
    }
    if (value.tolerance) {
        object.add("tolerance", toleranceJson(*value.tolerance));
    }
    return object.addText("error", value.error)
        .addText("source", value.source)
        .addText("note", value.note)
        .text(indent);
}

std::string loneCaseJson(const Case& value, const NpyPlacement& npy) {
    return fmt::format("{{\"format\": \"{}\", \"cases\": [\n{}\n]}}\n", casesTag, caseJson(value, npy, 0));
}

void writeCases(const Path& path, std::span<const Case> cases, Index npyFromElements) {
    writeSuiteFile(path, cases, {path, npyFromElements});
}

void writeSuiteFile(const Path& path, std::span<const Case> cases, const NpyPlacement& npy) {
    // A lone case is there to be read and edited; a suite takes a line per case.
    if (cases.size() == 1) {
        return writeFile(path, loneCaseJson(cases[0], npy));
    }
    AtomicFile file(path);
    file.write(fmt::format(R"({{"format": "{}", "cases": [)", casesTag));
    for (const Case& value : cases) {
        file.write(&value == cases.data() ? "\n" : ",\n");
        file.write(caseJson(value, npy));
    }
    file.write("\n]}\n");
    file.commit();
}

} // namespace dmlref::format
