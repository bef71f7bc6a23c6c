// An operator is rewritten as a case file would have it, for format/desc_json.h to read.
#include "dispatch/dialect.h"

#include "command/terminal.h"
#include "format/desc_json.h"
#include "format/json_text.h"
#include "format/names.h"

#include <algorithm>
#include <functional>
#include <optional>

namespace dmlref::conformance::dxdispatch {
namespace {

using format::Json;
using format::JsonObject;

/// An array with a count beside it: DirectML never looks past the count.
std::vector<Json> countedItems(const Json& list, const std::optional<Json>& count) {
    std::vector<Json> items = list.items();
    if (count && count->integer(0, UINT32_MAX) < list.size()) {
        items.erase(items.begin() + count->integer(0, UINT32_MAX), items.end());
    }
    return items;
}

template <typename Rewrite>
std::string listOf(const std::vector<Json>& items, const Rewrite& rewrite) {
    std::vector<std::string> texts;
    std::transform(items.begin(), items.end(), std::back_inserter(texts), rewrite);
    return format::jsonList(texts);
}

std::string strictTensor(const Json& wrapper) {
    const Json tensor = wrapper.find("Desc").value_or(wrapper);
    const std::vector<std::string> keys = {
        "Type",    "DataType", "DimensionCount",         "Sizes",
        "Strides", "Flags",    "TotalTensorSizeInBytes", "GuaranteedBaseOffsetAlignment"};
    warnOfOtherKeys(tensor, keys);
    JsonObject strict;
    for (const std::string& key : keys) {
        const std::optional<Json> value = (key == "Type" ? wrapper : tensor).find(key);
        if (!value || (key == "TotalTensorSizeInBytes" && value->number() == 0)) {
            continue;
        }
        const bool isCounted = key == "Sizes" || key == "Strides";
        strict.add(key, isCounted
                            ? listOf(countedItems(*value, tensor.find("DimensionCount")), std::mem_fn(&Json::dump))
                            : value->dump());
    }
    return strict.text();
}

Json typeOf(const Json& object) {
    return object.find("Type") ? object["Type"] : object["type"];
}

JsonObject strictFields(const Json& object, std::vector<std::string> otherKeys, bool isNested);

std::string strictElement(const FieldSchema& field, const Json& value) {
    if (field.kind == FieldKind::Activation) {
        return strictFields(value, {}, true).add("Type", typeOf(value).dump()).text();
    }
    return field.isTensor() ? strictTensor(value) : value.dump();
}

JsonObject strictFields(const Json& object, std::vector<std::string> otherKeys, bool isNested) {
    const Json type = typeOf(object);
    const OperatorSchema* schema = format::operatorNamed(type.text());
    if (schema == nullptr) {
        type.refuse("there is no such operator" + format::didYouMeanOperator(type.text()));
    }
    otherKeys.insert(otherKeys.end(), {"type", "Type", "desc", "Desc"});
    const std::optional<Json> desc = object.find("Desc") ? object.find("Desc") : object.find("desc");
    if (desc) {
        warnOfOtherKeys(object, otherKeys);
        otherKeys.clear();
    }
    const Json fields = desc.value_or(object);
    JsonObject strict;
    for (const FieldSchema& field : schema->fields) {
        otherKeys.emplace_back(field.name);
        const std::optional<Json> value = fields.find(field.name);
        if (!value || (isNested && field.isTensor())) {
            continue;
        }
        const auto rewrite = [&](const Json& element) { return strictElement(field, element); };
        strict.add(field.name,
                   field.isArray()
                       ? listOf(countedItems(*value, fields.find(schema->fields[field.countField].name)), rewrite)
                       : rewrite(*value));
    }
    warnOfOtherKeys(fields, otherKeys);
    if (schema->type == OperatorType::BatchNormalizationGrad && !fields.find("Epsilon")) {
        strict.add("Epsilon", "0"); // the one number that DxDispatch lets a model leave out
    }
    return strict;
}

} // namespace

void warnOfOtherKeys(const Json& object, const std::vector<std::string>& known) {
    for (const std::string& key : object.keys()) {
        const bool isKnown = key.starts_with('$') || std::find(known.begin(), known.end(), key) != known.end();
        if (const std::optional<Json> value = isKnown ? std::nullopt : object.find(key)) {
            warn(fmt::format("{} is ignored, as DxDispatch ignores it{}", value->place(),
                             format::didYouMean(key, known)));
        }
    }
}

OperatorDesc readOperator(const Json& object, std::vector<std::string> otherKeys) {
    const Json fields = Json::parse(strictFields(object, std::move(otherKeys), false).text());
    try {
        return format::readOperatorDesc(typeOf(object), fields);
    } catch (const format::FormatError& error) {
        throw format::FormatError(object.place() + ": " + error.what());
    }
}

std::string upperExtension(const format::Path& path) {
    return format::upperCase(path.extension().string());
}

bool isImage(const format::Path& path) {
    return upperExtension(path) == ".JPG" || upperExtension(path) == ".PNG";
}

format::Path pathOf(const Json& text) {
    std::string path = text.text();
    if (path.empty() || path.find('\0') != std::string::npos) {
        text.refuse("it must be the name of a file");
    }
    std::replace(path.begin(), path.end(), '\\', '/');
    return path;
}

} // namespace dmlref::conformance::dxdispatch
