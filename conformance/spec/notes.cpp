#include "spec/notes.h"

#include "format/case_file.h"
#include "format/names.h"
#include "ops/operator.h"

#include <algorithm>

namespace dmlref::conformance {
namespace {

std::string_view withoutVersion(std::string_view name) {
    return name.substr(0, name.find_last_not_of("123") + 1);
}

bool takes(const FieldSchema& field, const OperatorSchema& activation) {
    return field.kind == FieldKind::Activation &&
           (activation.fusable || std::count(field.alsoFusable.begin(), field.alsoFusable.end(), activation.type) != 0);
}

Strings operatorsWhere(FunctionRef<bool(const OperatorSchema&)> holds) {
    Strings names;
    for (const OperatorSchema& schema : allOperators()) {
        if (holds(schema)) {
            names.emplace_back(schema.name);
        }
    }
    return names;
}

} // namespace

std::vector<std::pair<std::string_view, Strings>> Equivalent::namesByFramework() const {
    std::vector<std::pair<std::string_view, Strings>> names = {
        {"PyTorch", wordsOf(pytorch)}, {"ONNX", wordsOf(onnx)}, {"WebNN", wordsOf(webnn)}};
    std::erase_if(names, [](const auto& entry) { return entry.second.empty(); });
    return names;
}

std::string Equivalent::text() const {
    Strings parts;
    for (const auto& [framework, names] : namesByFramework()) {
        parts.push_back(fmt::format("{} {}", framework, format::joined(names)));
    }
    return format::joined(parts, "; ") + (*fields != 0 ? std::string(": ") + fields : ".") +
           (*differences != 0 ? std::string(" Differences: ") + differences : "");
}

std::vector<Equivalent> equivalentsOf(const OperatorSchema& schema) {
    std::vector<Equivalent> own;
    std::copy_if(allEquivalents().begin(), allEquivalents().end(), std::back_inserter(own),
                 [&](const Equivalent& equivalent) { return equivalent.type == schema.type; });
    return own;
}

Strings wordsOf(std::string_view text) {
    Strings words;
    for (std::size_t start = 0; start < text.size(); start += words.back().size() + 1) {
        words.emplace_back(text.substr(start, text.find(' ', start) - start));
    }
    return words;
}

Strings onnxNamesOf(const OperatorSchema& schema) {
    return wordsOf(notesOf(schema).onnxNames);
}

Strings relativesOf(const OperatorSchema& schema) {
    const Strings ours = onnxNamesOf(schema);
    return operatorsWhere([&](const OperatorSchema& other) {
        const Strings theirs = onnxNamesOf(other);
        return &other != &schema &&
               (withoutVersion(other.name) == withoutVersion(schema.name) ||
                std::find_first_of(ours.begin(), ours.end(), theirs.begin(), theirs.end()) != ours.end());
    });
}

std::string structNameOf(const OperatorSchema& schema) {
    return fmt::format("DML_{}_OPERATOR_DESC", schema.name);
}

std::string levelName(std::uint32_t level) {
    return fmt::format("{}_{}", level >> 12, level >> 8 & 15);
}

std::string baseTypeOf(const FieldSchema& field) {
    switch (field.kind) {
    case FieldKind::Input:
    case FieldKind::Output:
        return "DML_TENSOR_DESC";
    case FieldKind::Activation:
        return "DML_OPERATOR_DESC";
    case FieldKind::Uint:
        return "UINT";
    case FieldKind::Int:
        return "INT";
    case FieldKind::Float:
        return "FLOAT";
    case FieldKind::Bool:
        return "BOOL";
    case FieldKind::ScaleBias:
        return "DML_SCALE_BIAS";
    case FieldKind::Size2d:
        return "DML_SIZE_2D";
    case FieldKind::Scalar:
        return "DML_SCALAR_UNION";
    case FieldKind::Enum:
        break;
    }
    return field.enumeration->name;
}

bool isPointer(const FieldSchema& field) {
    return field.isArray() || field.isTensor() || field.kind == FieldKind::Activation ||
           field.kind == FieldKind::ScaleBias;
}

std::string cTypeOf(const FieldSchema& field) {
    return isPointer(field) ? "const " + baseTypeOf(field) + "*" : baseTypeOf(field);
}

Strings fieldNames(const OperatorSchema& schema, FieldSet fields) {
    Strings names;
    for (std::size_t index = 0; index < schema.fields.size(); ++index) {
        if ((fields >> index & 1) != 0) {
            names.emplace_back(schema.fields[index].name);
        }
    }
    return names;
}

Strings typeNames(TypeSet types) {
    using enum DataType;
    Strings names;
    for (const DataType type : {Float64, Float32, Float16, Bfloat16, Float8E4m3fn, Float8E5m2, Int64, Int32, Int16,
                                Int8, Int4, Uint64, Uint32, Uint16, Uint8, Uint4}) {
        if (contains(types, type)) {
            names.push_back(toString(type));
        }
    }
    return names;
}

TypeSet extensionTypesOf(const FieldSchema& field) {
    return withExtensions(field.types) & extensionTypes;
}

Strings fusableInto(const FieldSchema& field) {
    return operatorsWhere([&](const OperatorSchema& activation) { return takes(field, activation); });
}

Strings fusionHostsOf(const OperatorSchema& schema) {
    return operatorsWhere([&](const OperatorSchema& host) {
        return std::any_of(host.fields.begin(), host.fields.end(),
                           [&](const FieldSchema& field) { return takes(field, schema); });
    });
}

format::Case workedExample(const OperatorSchema& schema) {
    format::Case example = format::readCase(format::Json::parse(notesOf(schema).example), {});
    const ops::Operator op(*example.desc);
    std::vector<Memory> inputs;
    for (const Slot& slot : op.inputs()) {
        inputs.push_back({.data = slot.tensor == nullptr ? nullptr : example.inputs.at(slot.name).bytes.data()});
    }
    std::vector<Memory> outputs;
    for (const Slot& slot : op.outputs()) {
        outputs.emplace_back();
        if (slot.tensor != nullptr) {
            format::Buffer& buffer = example.expected[slot.name] = format::Buffer::of(*slot.tensor);
            buffer.ignored.resize(buffer.count);
            outputs.back() = {.data = buffer.bytes.data(), .undefined = buffer.ignored.data()};
        }
    }
    op.run(inputs, outputs);
    example.source = "dmlref";
    return example;
}

} // namespace dmlref::conformance
