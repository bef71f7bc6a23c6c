#include "dispatch/model.h"

#include "command/terminal.h"
#include "dispatch/dialect.h"
#include "dispatch/resources.h"
#include "dispatch/target_path.h"
#include "format/desc_json.h"
#include "format/names.h"

#include <algorithm>

namespace dmlref::conformance::dxdispatch {
namespace {

using format::Json;

/// The text of `name`, which must be a key of `entries`.
template <typename Entry>
std::string nameAmong(const Json& name, const std::map<std::string, Entry>& entries, std::string_view kind) {
    if (!entries.contains(name.text())) {
        std::vector<std::string> names;
        for (const auto& entry : entries) {
            names.push_back(entry.first);
        }
        name.refuse(fmt::format("the model has no such {}{}", kind, format::didYouMean(name.text(), names)));
    }
    return name.text();
}

void requireDirectMlOperator(const Json& dispatchable) {
    if (const std::optional<Json> type = dispatchable.find("type")) {
        for (const auto& [name, kind] : {std::pair("HLSL", "HLSL"), std::pair("ONNX", "ONNX"),
                                         std::pair("DMLSERIALIZEDGRAPH", "serialized-graph")}) {
            if (format::upperCase(type->text()) == name) {
                type->refuse(fmt::format("{} dispatchables are not supported, only DirectML operators", kind));
            }
        }
    }
}

enum class Stage { Initialization, Execution };

class ModelReader {
public:
    ModelReader(const format::Path& path, const ModelLimits& limits)
        : path_(path), limits_(limits), inputFiles_{path} {}

    Model read(const Json& document) {
        const Json dispatchables = document["dispatchables"];
        // First, as the resources of such a model would be refused with less to go on.
        for (const std::string& name : dispatchables.keys()) {
            requireDirectMlOperator(dispatchables[name]);
        }
        format::AllowedFolders allowed;
        allowed.addFolderOf(path_);
        allowed.add(".");
        for (const std::string& folder : limits_.allowedFolders) {
            allowed.add(folder);
        }
        Index bytesLeft = limits_.maxBytes;
        for (const std::string& name : document["resources"].keys()) {
            const Resource& resource = model_.resources[name] =
                readResource(document["resources"][name], path_.parent_path(), allowed, bytesLeft);
            bytesLeft -= std::min(bytesLeft, std::ssize(resource.bytes));
            inputFiles_.push_back(resource.source);
        }
        for (const std::string& name : dispatchables.keys()) {
            model_.dispatchables.emplace(name, readDispatchable(dispatchables[name]));
        }
        for (const Json& command : document["commands"].items()) {
            model_.commands.push_back(readCommand(command));
        }
        return std::move(model_);
    }

private:
    Dispatchable readDispatchable(const Json& object) const {
        Dispatchable result{readOperator(object, {"dmlCompileType", "executionFlags", "bindings"})};
        if (const std::optional<Json> flags = object.find("executionFlags")) {
            result.executionFlags = format::readExecutionFlags(*flags);
        }
        if (const std::optional<Json> compileType = object.find("dmlCompileType")) {
            const std::string name = format::upperCase(compileType->text());
            result.isCompiledAsGraph = name == "DMLCOMPILEGRAPH";
            if (!result.isCompiledAsGraph && name != "DMLCOMPILEOP") {
                compileType->refuse("it must be DmlCompileOp or DmlCompileGraph");
            }
        }
        // Those that are missing matter only when the dispatchable is dispatched.
        if (const std::optional<Json> bindings = object.find("bindings")) {
            result.ownedBindings = readBindings(*bindings, result.desc, Stage::Initialization);
        }
        return result;
    }

    Binding readBinding(const Json& source, const Slot& slot) const {
        Binding binding{nameAmong(source.isText() ? source : source["name"], model_.resources, "resource")};
        const Resource& resource = model_.resources.at(binding.resource);
        const auto number = [&](std::string_view key) {
            return source.isObject() && source.find(key) ? source[key].integer(0, UINT32_MAX) : 0;
        };
        if (source.isObject()) {
            // A DirectML binding runs to the end of its resource, whatever elementCount says.
            warnOfOtherKeys(source, {"name", "elementOffset", "elementSizeInBytes", "elementCount", "format", "shape"});
        }
        const std::uint64_t elementSize =
            number("elementSizeInBytes") != 0 ? number("elementSizeInBytes") : bitsOf(resource.type) / 8;
        if (elementSize == 0 && number("elementOffset") != 0) {
            source["elementOffset"].refuse("the resource's elements have no size in bytes, so give elementSizeInBytes");
        }
        const std::uint64_t offset = elementSize * number("elementOffset");
        if (offset > resource.bytes.size() || slot.tensor->totalBytes > resource.bytes.size() - offset) {
            source.refuse(fmt::format("{} needs {} bytes from byte {} on, and the resource has {}", slot.name,
                                      slot.tensor->totalBytes, offset, resource.bytes.size()));
        }
        binding.byteOffset = static_cast<Index>(offset);
        return binding;
    }

    /// Those that `object` gives for tensors of this stage.
    Bindings readBindings(const Json& object, const OperatorDesc& desc, Stage stage) const {
        const std::vector<Slot> slots = allSlots(desc);
        std::vector<std::string> fieldNames;
        Bindings bindings;
        for (auto first = slots.begin(), end = first; first != slots.end(); first = end) {
            end = std::find_if(first, slots.end(), [&](const Slot& slot) { return slot.field != first->field; });
            const std::optional<Json> value =
                object.find(fieldNames.emplace_back(desc.schema->fields[first->field].name));
            if (!value) {
                continue;
            }
            const std::vector<Json> sources = value->isList() ? value->items() : std::vector{*value};
            if (std::ssize(sources) != end - first) {
                value->refuse(fmt::format("it must bind {} resources, not {}", end - first, sources.size()));
            }
            for (auto slot = first; slot != end; ++slot) {
                const Json& source = sources[slot - first];
                if (slot->tensor != nullptr && slot->tensor->ownedByDml() == (stage == Stage::Initialization)) {
                    bindings[slot->name] = readBinding(source, *slot);
                } else if (end - first == 1) {
                    warn(fmt::format("{} is ignored: the tensor is {}", source.place(),
                                     slot->tensor == nullptr      ? "not in the desc"
                                     : slot->tensor->ownedByDml() ? "OWNED_BY_DML"
                                                                  : "not OWNED_BY_DML"));
                }
            }
        }
        warnOfOtherKeys(object, fieldNames);
        return bindings;
    }

    static std::vector<Slot> allSlots(const OperatorDesc& desc) {
        std::vector<Slot> slots = slotsOf(desc, FieldKind::Input);
        const std::vector<Slot> outputs = slotsOf(desc, FieldKind::Output);
        slots.insert(slots.end(), outputs.begin(), outputs.end());
        return slots;
    }

    Dispatch readDispatch(const Json& object) const {
        warnOfOtherKeys(object, {"type", "dispatchable", "bindings", "threadGroupCount"});
        const std::string name = nameAmong(object["dispatchable"], model_.dispatchables, "dispatchable");
        const Dispatchable& dispatchable = model_.dispatchables.at(name);
        Dispatch command{name, readBindings(object["bindings"], dispatchable.desc, Stage::Execution)};
        for (const Slot& slot : allSlots(dispatchable.desc)) {
            if (slot.tensor == nullptr || command.bindings.contains(slot.name) ||
                dispatchable.ownedBindings.contains(slot.name)) {
                continue;
            }
            throw format::FormatError(
                slot.tensor->ownedByDml()
                    ? fmt::format(
                          "dispatchables.{}.bindings.{} is missing: a tensor that is OWNED_BY_DML is bound there", name,
                          slot.name)
                    : fmt::format("{}.{} is missing", object["bindings"].place(), slot.name));
        }
        return command;
    }

    const Resource& typedResource(const Json& name) const {
        const Resource& resource = model_.resources.at(nameAmong(name, model_.resources, "resource"));
        if (resource.type == DataType::Unknown) {
            name.refuse("its values have mixed types, so it can only be written as raw bytes");
        }
        return resource;
    }

    /// Without dimensions, the whole buffer is one row.
    std::vector<Index> readShape(const Json& object) const {
        const Resource& resource = typedResource(object["resource"]);
        const Index capacity = elementsIn(std::ssize(resource.bytes), resource.type);
        const std::optional<Json> dimensions = object.find("dimensions");
        if (!dimensions || dimensions->size() == 0) {
            return {capacity};
        }
        std::vector<Index> shape;
        Index room = capacity;
        for (const Json& size : dimensions->items()) {
            room /= shape.emplace_back(size.integer(1, UINT32_MAX));
        }
        if (room == 0) {
            dimensions->refuse(fmt::format("the resource has only {} elements", capacity));
        }
        return shape;
    }

    Step readCommand(const Json& object) const {
        const std::string type = format::upperCase(object["type"].text());
        if (type == "DISPATCH") {
            return readDispatch(object);
        }
        if (type == "PRINT") {
            warnOfOtherKeys(object, {"type", "resource", "verbose"});
            typedResource(object["resource"]);
            return Print{object["resource"].text(), object.find("verbose") && object["verbose"].flag()};
        }
        if (type != "WRITEFILE") {
            object["type"].refuse("it must be dispatch, print or writeFile");
        }
        warnOfOtherKeys(object, {"type", "resource", "targetPath", "dimensions"});
        WriteFile command{nameAmong(object["resource"], model_.resources, "resource"),
                          resolveTarget(object["targetPath"], limits_.outputFolder, inputFiles_)};
        if (upperExtension(pathOf(object["targetPath"])) == ".NPY") {
            command.shape = readShape(object);
        }
        return command;
    }

    format::Path path_;
    ModelLimits limits_;
    std::vector<format::Path> inputFiles_;
    Model model_;
};

} // namespace

Model readModel(const format::Path& path, const ModelLimits& limits) {
    if (upperExtension(path) == ".ONNX") {
        throw format::FormatError(path.string() + ": ONNX models are not supported, only DxDispatch's JSON models");
    }
    const Json document = Json::read(path);
    return format::within(path.string(), [&] { return ModelReader(path, limits).read(document); });
}

} // namespace dmlref::conformance::dxdispatch
