// docs/spec.md describes these keys.
#include "format/case_file.h"
#include "format/json_text.h"
#include "oracle/oracle.h"
#include "spec/page.h"

namespace dmlref::conformance {
namespace {

using format::jsonList;
using format::JsonObject;
using format::jsonString;

std::string textList(Strings texts, int indent = -1) {
    for (std::string& text : texts) {
        text = jsonString(text);
    }
    return jsonList(texts, indent);
}

const char* jsonFlag(bool flag) {
    return flag ? "true" : "false";
}

std::string fieldJson(const OperatorSchema& schema, const FieldSchema& field) {
    JsonObject object;
    object.addText("name", field.name).addText("type", cTypeOf(field)).add("offset", std::to_string(field.offset));
    object.add("optional", jsonFlag(field.optional));
    if (field.isArray()) {
        object.addText("count", schema.fields[field.countField].name);
    }
    if (field.isTensor()) {
        object.add("ranks", toString(Dims{field.minRank, field.maxRank}))
            .add("types", textList(typeNames(field.types)))
            .add("extensionTypes", textList(typeNames(extensionTypesOf(field))));
    } else if (field.kind == FieldKind::Activation) {
        object.add("activations", textList(fusableInto(field)));
    } else if (field.enumeration != nullptr) {
        object.add("values", textList({field.enumeration->values.begin(), field.enumeration->values.end()}));
    }
    return object.text();
}

std::string bindingOrder(const OperatorSchema& schema, FieldKind direction) {
    Strings names;
    for (const FieldSchema& field : schema.fields) {
        if (field.kind == direction) {
            names.emplace_back(field.name);
        }
    }
    return textList(names);
}

std::string groupsJson(const OperatorSchema& schema, std::span<const FieldSet> groups) {
    Strings lists;
    for (const FieldSet group : groups) {
        lists.push_back(textList(fieldNames(schema, group)));
    }
    return jsonList(lists);
}

std::string typesByFunction(const OperatorSchema& schema, int indent) {
    const EnumSchema& functions = *schema.fields[schema.indexOf("Function")].enumeration;
    JsonObject object;
    for (const FunctionTypes& types : schema.byFunction) {
        JsonObject row;
        row.add("input", textList(typeNames(types.input))).add("output", textList(typeNames(types.output)));
        object.add(functions.nameOf(&types - schema.byFunction.data()), row.add("same", jsonFlag(types.same)).text());
    }
    return object.text(indent);
}

std::string equivalentsJson(const OperatorSchema& schema, int indent) {
    Strings objects;
    for (const Equivalent& equivalent : equivalentsOf(schema)) {
        JsonObject object;
        for (const auto& [framework, names] : equivalent.namesByFramework()) {
            object.add(framework, textList(names));
        }
        objects.push_back(
            object.addText("fields", equivalent.fields).addText("differences", equivalent.differences).text());
    }
    return jsonList(objects, indent);
}

} // namespace

std::string operatorJson(const OperatorSchema& schema, int indent) {
    const int inner = format::nestedIndent(indent);
    Strings fields;
    for (const FieldSchema& field : schema.fields) {
        fields.push_back(fieldJson(schema, field));
    }
    JsonObject object;
    object.addText("format", specFormat)
        .addText("name", schema.name)
        .addText("type", fmt::format("DML_OPERATOR_{}", schema.name))
        .add("value", std::to_string(static_cast<int>(schema.type)))
        .addText("alias", schema.alias)
        .addText("family", schema.family)
        .addText("featureLevel", levelName(schema.since))
        .add("onnx", textList(onnxNamesOf(schema)))
        .add("equivalents", equivalentsJson(schema, inner))
        .add("related", textList(relativesOf(schema)))
        .addText("behaviour", schema.behaviour)
        .addText("struct", structNameOf(schema))
        .add("structSize", std::to_string(schema.structSize))
        .add("fields", jsonList(fields, inner))
        .add("inputs", bindingOrder(schema, FieldKind::Input))
        .add("outputs", bindingOrder(schema, FieldKind::Output))
        .add("sameType", groupsJson(schema, schema.sameType))
        .add("extensionMixesTypes", jsonFlag(schema.mixesTypes))
        .add("sameRank", groupsJson(schema, schema.sameRank))
        .add("sameSizes", groupsJson(schema, schema.sameSizes));
    if (!schema.byFunction.empty()) {
        object.add("typesByFunction", typesByFunction(schema, inner));
    }
    return object.add("inPlace", jsonFlag(schema.inPlace))
        .add("fusesInto", textList(fusionHostsOf(schema)))
        .addText("errorBound", oracle::describeBound(schema.type))
        .add("example", format::caseJson(workedExample(schema), {}, inner))
        .add("openPoints", textList({schema.openPoints.begin(), schema.openPoints.end()}, inner))
        .addText("credit", specCredit)
        .text(indent);
}

} // namespace dmlref::conformance
