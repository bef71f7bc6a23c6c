#include "dispatch/resources.h"

#include "command/terminal.h"
#include "dispatch/dialect.h"
#include "format/buffer_json.h"
#include "format/desc_json.h"
#include "format/json_text.h"
#include "format/npy.h"

#include <cmath>

namespace dmlref::conformance::dxdispatch {
namespace {

namespace fs = std::filesystem;
using format::Buffer;
using format::Json;

void append(Resource& resource, const void* data, Index size) {
    const auto* bytes = static_cast<const std::byte*>(data);
    resource.bytes.insert(resource.bytes.end(), bytes, bytes + size);
}

void append(Resource& resource, const Buffer& values) {
    append(resource, values.bytes.data(), bytesOf(values.type, values.count));
}

void requireRoom(const Json& place, std::uintmax_t bytes, Index maxBytes) {
    if (bytes > static_cast<std::uintmax_t>(maxBytes)) {
        place.refuse(fmt::format("it needs {} bytes, and --max-case-mib leaves {}", bytes, maxBytes));
    }
}

void requireType(const Resource& resource, const Json& object) {
    if (resource.type == DataType::Unknown) {
        throw format::FormatError(object.place() + ".initialValuesDataType is missing: these initial values need it");
    }
}

/// [{"type": "UINT32", "value": 42}, ...], without padding between them.
void appendMixed(Resource& resource, const Json& list) {
    for (const Json& item : list.items()) {
        if (!item.isObject()) {
            item.refuse(R"(without initialValuesDataType, each value must be like {"type": "UINT32", "value": 1})");
        }
        const DataType type = format::readDataType(item["type"]);
        if (bitsOf(type) < 8) {
            item["type"].refuse("it must be a type of whole bytes");
        }
        const Scalar value = item["value"].scalar(type);
        append(resource, &value.bits, bytesOf(type, 1));
    }
}

void appendList(Resource& resource, const Json& list) {
    const Buffer values = format::readValues(list, resource.type, INT64_MAX);
    if (!values.ignored.empty()) {
        list.refuse("it must hold numbers only, and no null");
    }
    append(resource, values);
}

void appendSequence(Resource& resource, const Json& object, Index maxBytes) {
    const std::vector<std::string> keys = object.find("value")
                                              ? std::vector<std::string>{"valueCount", "value"}
                                              : std::vector<std::string>{"valueCount", "valueStart", "valueDelta"};
    warnOfOtherKeys(object, keys);
    format::JsonObject known;
    for (const std::string& key : keys) {
        known.add(key, object[key].dump());
    }
    const Index count = object["valueCount"].integer(1, UINT32_MAX);
    requireRoom(object["valueCount"], bytesOf(resource.type, count), maxBytes);
    append(resource, format::within(object.place(), [&] {
               return format::readValues(Json::parse(known.text()), resource.type, count);
           }));
}

void appendFile(Resource& resource, const Json& sourcePath, const format::Path& modelFolder,
                const format::AllowedFolders& allowed, Index maxBytes) {
    const format::Path given = pathOf(sourcePath);
    if (isImage(given)) {
        sourcePath.refuse("images are not supported; convert it to a .npy file");
    }
    std::error_code error;
    resource.source = fs::exists(modelFolder / given, error) ? modelFolder / given : given;
    if (!fs::is_regular_file(resource.source, error)) {
        sourcePath.refuse("there is no such regular file beside the model or in the current folder");
    }
    format::withinPlaceOf(sourcePath, [&] { allowed.require(resource.source); });
    requireRoom(sourcePath, fs::file_size(resource.source), maxBytes);
    const std::string bytes = format::readFile(resource.source);
    if (upperExtension(given) != ".NPY") {
        return append(resource, bytes.data(), std::ssize(bytes));
    }
    const Buffer values = format::within(resource.source.string(), [&] { return format::parseNpy(bytes).elements; });
    if (resource.type != DataType::Unknown && resource.type != values.type) {
        sourcePath.refuse(fmt::format("it holds {}, and initialValuesDataType is {}", values.type, resource.type));
    }
    resource.type = values.type;
    append(resource, values);
}

/// As a C++ stream shows it: six significant digits. The sign of a NaN means nothing, and is left out.
std::string streamText(Scalar value) {
    const bool isRounded = isFloat(value.type) && !std::isnan(value.as<double>());
    return isRounded ? fmt::format("{:g}", value.as<double>()) : format::decimalText(value);
}

} // namespace

Resource readResource(const Json& object, const format::Path& modelFolder, const format::AllowedFolders& allowed,
                      Index maxBytes) {
    warnOfOtherKeys(object, {"initialValues", "initialValuesDataType", "sizeInBytes", "initialValuesOffsetInBytes",
                             "resampleSize", "resampleMode"});
    Resource resource;
    if (const std::optional<Json> type = object.find("initialValuesDataType")) {
        resource.type = format::readDataType(*type);
        if (resource.type != DataType::Unknown && bitsOf(resource.type) == 0) {
            type->refuse("it must be a DML_TENSOR_DATA_TYPE");
        }
    }
    const Json values = object["initialValues"];
    if (values.isList()) {
        resource.type == DataType::Unknown ? appendMixed(resource, values) : appendList(resource, values);
    } else if (!values.isObject()) {
        values.refuse("it must be a list or an object; deferred resources belong to ONNX dispatchables");
    } else if (values.find("value") && (values.find("valueStart") || values.find("sourcePath"))) {
        values.refuse("it may have only one of value, valueStart and sourcePath");
    } else if (values.find("value") || values.find("valueStart")) {
        requireType(resource, object);
        appendSequence(resource, values, maxBytes);
    } else if (const std::optional<Json> sourcePath = values.find("sourcePath")) {
        appendFile(resource, *sourcePath, modelFolder, allowed, maxBytes);
        requireType(resource, object);
    } else {
        values.refuse("it must have value, valueStart or sourcePath");
    }
    resource.valueBytes = std::ssize(resource.bytes);
    if (resource.valueBytes == 0) {
        values.refuse("it must hold at least one value");
    }

    const std::optional<Json> size = object.find("sizeInBytes");
    const Index bytes = size ? size->integer(resource.valueBytes, INT64_MAX) : resource.valueBytes;
    requireRoom(size.value_or(values), bytes, maxBytes);
    resource.bytes.resize(roundUp(bytes, 4));
    if (const std::optional<Json> offset = object.find("initialValuesOffsetInBytes"); offset && offset->number() != 0) {
        warn(offset->place() + " is ignored: DxDispatch puts the values at the start of the buffer");
    }
    return resource;
}

std::string printedText(const Print& command, const Resource& resource) {
    const Buffer values =
        Buffer::of(resource.type, elementsIn(resource.valueBytes, resource.type), resource.bytes.data());
    const std::size_t indexWidth = std::to_string(values.count).size();
    std::string text = fmt::format("Resource '{}':{}", printable(command.resource), command.isVerbose ? '\n' : ' ');
    for (Index index = 0; index < values.count; ++index) {
        const Scalar value = values.at(index);
        if (command.isVerbose) {
            text += fmt::format("[{:{}}] {} (0x{:{}X})\n", index, indexWidth, streamText(value), value.bits,
                                bitsOf(value.type) / 4);
        } else {
            text += (index == 0 ? "" : ", ") + streamText(value);
        }
    }
    return text + '\n';
}

std::string fileContents(const WriteFile& command, const Resource& resource) {
    if (!command.shape) {
        return {reinterpret_cast<const char*>(resource.bytes.data()), resource.bytes.size()};
    }
    Index count = 1;
    for (const Index size : *command.shape) {
        count *= size;
    }
    return format::npyBytes(Buffer::of(resource.type, count, resource.bytes.data()), *command.shape);
}

} // namespace dmlref::conformance::dxdispatch
