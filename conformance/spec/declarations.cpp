#include "spec/languages.h"

#include <algorithm>

namespace dmlref::conformance {
namespace {

enum class Indirection { None, Pointer, Array };

struct Member {
    std::string name;
    /// A type of DirectML.h, or an enumerator's number.
    std::string value;
    Indirection indirection = Indirection::None;
    std::string remark = {};
};

struct Type {
    Declaration Language::*form;
    std::string name;
    std::vector<Member> members;
};

Type enumType(const std::string& name, const Strings& values, const std::string& prefix) {
    Type type{&Language::enumeration, name, {}};
    for (const std::string& value : values) {
        type.members.push_back({prefix + value, std::to_string(type.members.size())});
    }
    return type;
}

/// The types of DirectML.h that desc structs refer to.
std::vector<Type> helperTypes(std::span<const OperatorSchema* const> operators) {
    using enum Indirection;
    const auto structure = &Language::structure;
    std::vector<Type> types = {{structure,
                                "DML_BUFFER_TENSOR_DESC",
                                {{"DataType", "DML_TENSOR_DATA_TYPE"},
                                 {"Flags", "DML_TENSOR_FLAGS"},
                                 {"DimensionCount", "UINT"},
                                 {"Sizes", "UINT", Array, "DimensionCount long"},
                                 {"Strides", "UINT", Array, "DimensionCount long, or null"},
                                 {"TotalTensorSizeInBytes", "UINT64"},
                                 {"GuaranteedBaseOffsetAlignment", "UINT"}}},
                               {structure,
                                "DML_TENSOR_DESC",
                                {{"Type", "DML_TENSOR_TYPE"}, {"Desc", "void", Pointer, "a DML_BUFFER_TENSOR_DESC"}}},
                               {structure,
                                "DML_OPERATOR_DESC",
                                {{"Type", "DML_OPERATOR_TYPE"}, {"Desc", "void", Pointer, "the desc of Type"}}},
                               {structure, "DML_SCALE_BIAS", {{"Scale", "FLOAT"}, {"Bias", "FLOAT"}}},
                               {structure, "DML_SIZE_2D", {{"Width", "UINT"}, {"Height", "UINT"}}},
                               {&Language::overlay,
                                "DML_SCALAR_UNION",
                                {{"Int8", "INT8"},
                                 {"UInt8", "UINT8"},
                                 {"Int16", "INT16"},
                                 {"UInt16", "UINT16", None, "also the bits of a FLOAT16"},
                                 {"Int32", "INT"},
                                 {"UInt32", "UINT"},
                                 {"Int64", "INT64"},
                                 {"UInt64", "UINT64"},
                                 {"Float32", "FLOAT"},
                                 {"Float64", "DOUBLE"}}},
                               enumType("DML_TENSOR_TYPE", {"INVALID", "BUFFER"}, "DML_TENSOR_TYPE_"),
                               enumType("DML_TENSOR_FLAGS", {"NONE", "OWNED_BY_DML"}, "DML_TENSOR_FLAG_"),
                               enumType("DML_OPERATOR_TYPE", {"INVALID"}, "DML_OPERATOR_")};
    for (const OperatorSchema* schema : operators) {
        types.back().members.push_back(
            {fmt::format("DML_OPERATOR_{}", schema->name), std::to_string(static_cast<int>(schema->type))});
    }
    for (const EnumSchema& schema : allEnums()) {
        types.push_back(
            enumType(schema.name, {schema.values.begin(), schema.values.end()}, std::string(schema.name) + "_"));
    }
    return types;
}

Type descType(const OperatorSchema& schema) {
    Type type{&Language::structure, structNameOf(schema), {}};
    for (const FieldSchema& field : schema.fields) {
        Member& member = type.members.emplace_back(Member{field.name, baseTypeOf(field)});
        if (field.isArray()) {
            member.indirection = Indirection::Array;
            member.remark = fmt::format("{} long", schema.fields[field.countField].name);
        } else if (isPointer(field)) {
            member.indirection = Indirection::Pointer;
            member.remark = field.optional ? "may be null" : "";
        } else if (field.kind == FieldKind::Bool) {
            member.remark = "BOOL";
        }
    }
    return type;
}

std::string replaced(std::string_view pattern, std::string_view placeholder, std::string_view value) {
    std::string text(pattern);
    for (std::size_t at = 0; (at = text.find(placeholder, at)) != std::string::npos; at += value.size()) {
        text.replace(at, placeholder.size(), value);
    }
    return text;
}

/// Declares each type once, after those that it refers to.
class SourceWriter {
public:
    SourceWriter(const Language& language, std::vector<Type> helpers)
        : language_(language), pending_(std::move(helpers)) {}

    void declareHelper(std::string_view name) {
        const auto found =
            std::find_if(pending_.begin(), pending_.end(), [&](const Type& type) { return type.name == name; });
        if (found != pending_.end()) {
            const Type type = *found;
            pending_.erase(found);
            declare(type);
        }
    }

    void declare(const Type& type) {
        const Declaration& form = language_.*type.form;
        std::string text(form.open);
        for (const Member& member : type.members) {
            declareHelper(member.value);
            text += replaced(lineOf(form, member), "<index>", std::to_string(&member - type.members.data())) + '\n';
        }
        text_ += '\n' + replaced(text.append(form.close), "<type>", type.name);
    }

    const std::string& text() const { return text_; }

private:
    std::string lineOf(const Declaration& form, const Member& member) const {
        const Strings keywords = wordsOf(language_.keywords);
        const bool isKeyword = std::count(keywords.begin(), keywords.end(), member.name) != 0;
        const std::string name = isKeyword ? replaced(language_.escape, "<name>", member.name) : member.name;
        const std::string value = valueOf(member);
        const std::string line = replaced(replaced(form.member, "<name>", name), "<value>", value);
        std::string remark = member.remark;
        if (value == language_.opaquePointer && member.value != "void") {
            remark = member.value + (remark.empty() ? "" : ", " + remark);
        }
        return remark.empty() ? line : fmt::format("{}  {} {}", line, language_.comment, remark);
    }

    std::string valueOf(const Member& member) const {
        if (member.value == "void") {
            return std::string(language_.opaquePointer);
        }
        const Strings primitives = wordsOf(primitiveTypes);
        const auto found = std::find(primitives.begin(), primitives.end(), member.value);
        const std::string base =
            found == primitives.end() ? member.value : wordsOf(language_.primitives).at(found - primitives.begin());
        const std::string_view pointer =
            member.indirection == Indirection::Array ? language_.arrayPointer : language_.pointer;
        return member.indirection == Indirection::None ? base : replaced(pointer, "<value>", base);
    }

    const Language& language_;
    std::vector<Type> pending_;
    std::string text_;
};

} // namespace

std::string declarationsIn(const Language& language, std::span<const OperatorSchema* const> operators) {
    SourceWriter writer(language, helperTypes(operators));
    writer.declareHelper("DML_BUFFER_TENSOR_DESC");
    writer.declareHelper("DML_OPERATOR_DESC");
    for (const OperatorSchema* schema : operators) {
        writer.declare(descType(*schema));
    }
    return fmt::format("{} DirectML desc structs, from dmlref spec --lang {}.\n{}{}{}", language.comment, language.name,
                       language.prologue, writer.text(), language.epilogue);
}

} // namespace dmlref::conformance
