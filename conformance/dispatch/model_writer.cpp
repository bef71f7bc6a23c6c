#include "dispatch/model_writer.h"

#include "format/buffer_json.h"
#include "format/desc_json.h"
#include "format/json_text.h"
#include "format/npy.h"

#include <algorithm>
#include <cmath>
#include <cstring>

namespace dmlref::conformance::dxdispatch {
namespace {

using format::Buffer;
using format::JsonObject;

/// Longer buffers go to .npy files, and are not printed.
constexpr Index mostInlineElements = 1024;

/// DxDispatch takes "inf" and "nan" in a DML_SCALAR_UNION only by the member's name, and a float16 there as its bits.
std::string scalarUnionJson(Scalar value) {
    if (!isFloat(value.type) || std::isfinite(value.as<double>())) {
        return format::jsonNumber(value);
    }
    if (value.type == DataType::Float16) {
        return JsonObject().add("UInt16", std::to_string(value.bits & UINT16_MAX)).text();
    }
    return JsonObject().add(value.type == DataType::Float32 ? "Float32" : "Float64", format::jsonNumber(value)).text();
}

/// DxDispatch would work the size of a 4-bit tensor out as 0.
std::string tensorJson(const TensorDesc& tensor) {
    const format::Json asInCase = format::Json::parse(format::tensorDescJson(tensor));
    JsonObject object;
    for (const std::string& key : asInCase.keys()) {
        object.add(key, asInCase[key].dump());
    }
    if (bitsOf(tensor.type) == 4 && !asInCase.find("TotalTensorSizeInBytes")) {
        object.add("TotalTensorSizeInBytes", std::to_string(tensor.totalBytes));
    }
    return object.text();
}

std::string descJson(const OperatorDesc& desc, int indent) {
    const format::Json asInCase = format::Json::parse(format::operatorDescJson(desc));
    JsonObject object;
    for (std::size_t index = 0; index < desc.fields.size(); ++index) {
        const FieldSchema& field = desc.schema->fields[index];
        const std::optional<format::Json> value = asInCase.find(field.name);
        if (field.kind == FieldKind::Scalar && value->isText()) {
            const auto type = static_cast<DataType>(desc.fields[desc.schema->scalarTypeField()].integers[0]);
            object.add(field.name, scalarUnionJson(value->scalar(bitsOf(type) == 0 ? DataType::Float64 : type)));
        } else if (!desc.fields[index].tensors.empty()) {
            std::vector<std::string> tensors;
            for (const TensorDesc& tensor : desc.fields[index].tensors) {
                tensors.push_back(tensorJson(tensor));
            }
            object.add(field.name, field.isArray() ? format::jsonList(tensors) : tensors[0]);
        } else if (value || field.isArray()) {
            object.add(field.name, value ? value->dump() : "[]");
        }
    }
    return object.text(indent);
}

class ModelWriter {
public:
    ModelWriter(format::Path path, const format::Case& testCase) : path_(std::move(path)), case_(testCase) {}

    void addDispatch(const format::Buffers& expected) {
        for (const Slot& slot : case_.inputSlots()) {
            bind(slot, slot.name);
        }
        std::vector<std::string> afterwards;
        for (const Slot& slot : case_.outputSlots()) {
            const auto shared = case_.inPlace.find(slot.name);
            const std::string resource = shared == case_.inPlace.end() ? slot.name : shared->second;
            bind(slot, resource);
            if (slot.tensor == nullptr) {
                continue;
            }
            const Buffer wanted = placed(expected.at(slot.name), resource);
            addResource("Expected " + slot.name, wanted, 0);
            if (wanted.count <= mostInlineElements) {
                afterwards.push_back(command("print", resource).text());
                afterwards.push_back(command("print", "Expected " + slot.name).text());
            }
            const std::string file = fmt::format("{}.{}.npy", path_.stem().string(), format::safeFileName(slot.name));
            afterwards.push_back(command("writeFile", resource).addText("targetPath", file).text());
        }
        JsonObject dispatch;
        dispatch.addText("type", "dispatch").addText("dispatchable", name()).add("bindings", bindingsJson(false));
        commands_.push_back(dispatch.text());
        commands_.insert(commands_.end(), afterwards.begin(), afterwards.end());
    }

    void write(const std::string& comment) const {
        JsonObject dispatchable;
        dispatchable.addText("type", "DML_OPERATOR_" + name()).add("desc", descJson(*case_.desc, 6));
        if (case_.executionFlags != 0) {
            dispatchable.add("executionFlags", format::executionFlagsJson(case_.executionFlags));
        }
        if (const std::string owned = bindingsJson(true); owned != JsonObject().text()) {
            dispatchable.add("bindings", owned);
        }
        JsonObject model;
        model.addText("$comment", comment).add("resources", resources_.text(2));
        model.add("dispatchables", JsonObject().add(name(), dispatchable.text(4)).text(2));
        format::writeFile(path_, model.add("commands", format::jsonList(commands_, 2)).text(0) + '\n');
    }

private:
    struct BoundField {
        std::vector<std::string> sources;
        bool isOwned = false;
    };

    /// DxDispatch knows an operator that was renamed only by its older name.
    std::string name() const {
        return case_.desc->type() == OperatorType::ScatterElements ? "SCATTER" : case_.desc->schema->name;
    }

    static JsonObject command(std::string_view type, const std::string& resource) {
        return JsonObject().addText("type", type).addText("resource", resource);
    }

    Index offsetIn(const std::string& resource) const {
        const auto found = case_.bindingOffsets.find(resource);
        return found == case_.bindingOffsets.end() ? 0 : found->second;
    }

    /// After zeros up to the binding's offset. DxDispatch has no 4-bit initializers, so those become their bytes.
    Buffer placed(const Buffer& values, const std::string& resource) const {
        const DataType type = bitsOf(values.type) == 4 ? DataType::Uint8 : values.type;
        const Index offset = offsetIn(resource);
        const Index bytes = bytesOf(values.type, values.count);
        Buffer result = Buffer::of(type, ceilDivide(offset + bytes, bytesOf(type, 1)));
        std::memcpy(&result.bytes[offset], values.bytes.data(), bytes);
        return result;
    }

    void addResource(const std::string& name, const Buffer& values, std::uint64_t leastBytes) {
        JsonObject resource;
        resource.addText("initialValuesDataType", toString(values.type));
        if (std::all_of(values.bytes.begin(), values.bytes.end(), [](std::byte byte) { return byte == std::byte{}; })) {
            resource.add("initialValues",
                         JsonObject().add("valueCount", std::to_string(values.count)).add("value", "0").text());
        } else if (values.count <= mostInlineElements) {
            resource.add("initialValues", format::bufferJson(values));
        } else {
            const std::string file = fmt::format("{}.data/{}.npy", path_.stem().string(), format::safeFileName(name));
            format::writeFile(path_.parent_path() / file, format::npyBytes(values));
            resource.add("initialValues", JsonObject().addText("sourcePath", file).text());
        }
        if (leastBytes > values.bytes.size()) {
            resource.add("sizeInBytes", std::to_string(leastBytes));
        }
        resources_.add(name, resource.text());
    }

    /// The bytes that all tensors bound to a resource need.
    std::uint64_t bytesNeededIn(const Slot& owner) const {
        std::uint64_t bytes = owner.tensor->totalBytes;
        for (const Slot& output : case_.outputSlots()) {
            const auto shared = case_.inPlace.find(output.name);
            if (shared != case_.inPlace.end() && shared->second == owner.name) {
                bytes = std::max(bytes, output.tensor->totalBytes);
            }
        }
        return offsetIn(owner.name) + bytes;
    }

    /// A slot gets the resource of its own name, or in place, an input's.
    void bind(const Slot& slot, const std::string& resource) {
        if (slot.tensor == nullptr) {
            return;
        }
        if (resource == slot.name) {
            addResource(resource, placed(case_.inputs.at(slot.name), resource), bytesNeededIn(slot));
        }
        JsonObject atOffset;
        atOffset.addText("name", resource).add("elementOffset", std::to_string(offsetIn(resource)));
        BoundField& field = fields_[slot.field];
        field.sources.push_back(offsetIn(resource) == 0 ? format::jsonString(resource)
                                                        : atOffset.add("elementSizeInBytes", "1").text());
        field.isOwned = slot.tensor->ownedByDml();
    }

    std::string bindingsJson(bool ofOwned) const {
        JsonObject bindings;
        for (const auto& [index, field] : fields_) {
            const FieldSchema& schema = case_.desc->schema->fields[index];
            if (field.isOwned == ofOwned) {
                bindings.add(schema.name, schema.isArray() ? format::jsonList(field.sources) : field.sources[0]);
            }
        }
        return bindings.text();
    }

    format::Path path_;
    const format::Case& case_;
    JsonObject resources_;
    /// By index into the desc's fields.
    std::map<Index, BoundField> fields_;
    std::vector<std::string> commands_;
};

} // namespace

std::string whyNoModel(const format::Case& testCase) {
    if (!testCase.desc) {
        return "a DxDispatch model cannot hold a graph";
    }
    const OperatorDesc& desc = *testCase.desc;
    if (testCase.extensions() == Extensions::Allowed && !extensionIn(desc).empty()) {
        return "a DxDispatch model cannot hold " + extensionIn(desc);
    }
    if (desc.type() == OperatorType::Fold || desc.type() == OperatorType::Unfold ||
        desc.type() == OperatorType::Resample3) {
        return fmt::format("DxDispatch does not know {}", desc.schema->name);
    }
    for (std::size_t index = 0; index < desc.fields.size(); ++index) {
        const FieldSchema& field = desc.schema->fields[index];
        const FieldValue& value = desc.fields[index];
        if (field.kind == FieldKind::Enum) {
            const Index choice = value.integers[0];
            if (choice < 0 || choice >= std::ssize(field.enumeration->values) ||
                field.enumeration->nameOf(choice) == "WRAP") {
                return fmt::format("DxDispatch does not know the {} {}", field.name, field.enumeration->nameOf(choice));
            }
        }
        if (field.isTensor() && !field.optional && !field.isArray() && value.tensors.empty()) {
            return fmt::format("DxDispatch cannot leave {} out", field.name);
        }
        const auto owned = std::count_if(value.tensors.begin(), value.tensors.end(),
                                         [](const TensorDesc& tensor) { return tensor.ownedByDml(); });
        if (testCase.error.empty() && owned != 0 && owned != std::ssize(value.tensors)) {
            return fmt::format("DxDispatch binds all of {} at once, and only some are OWNED_BY_DML", field.name);
        }
    }
    return "";
}

void writeModel(const format::Path& path, const format::Case& testCase, const format::Buffers& expected) {
    ModelWriter writer(path, testCase);
    if (testCase.error.empty()) {
        writer.addDispatch(expected);
        writer.write(
            fmt::format("The dmlref case {}. The Expected resources hold the reference's results.", testCase.name));
    } else {
        writer.write(
            fmt::format("The dmlref case {}. Creating its operator must fail with {}.", testCase.name, testCase.error));
    }
}

} // namespace dmlref::conformance::dxdispatch
