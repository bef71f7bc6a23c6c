// The sections of an operator's page.
#include "format/json_text.h"
#include "format/names.h"
#include "oracle/oracle.h"
#include "spec/page.h"

#include <algorithm>
#include <cmath>

namespace dmlref::conformance {
namespace {

using format::joined;

/// "a, b and c"
std::string inWords(Strings parts, std::string_view conjunction) {
    const std::string last = parts.back();
    parts.pop_back();
    return parts.empty() ? last : fmt::format("{} {} {}", joined(parts), conjunction, last);
}

void describeIdentity(const OperatorSchema& schema, Page& page) {
    Strings facts = {fmt::format("DML_OPERATOR_{} = {}, since feature level {}", schema.name,
                                 static_cast<int>(schema.type), levelName(schema.since)),
                     fmt::format("{}, {} bytes on 64-bit platforms", structNameOf(schema), schema.structSize)};
    if (const Strings names = onnxNamesOf(schema); !names.empty()) {
        facts.push_back("ONNX: " + joined(names));
    }
    if (const Strings names = relativesOf(schema); !names.empty()) {
        facts.push_back("See also: " + joined(names));
    }
    page.list(facts);
}

void describeEquivalents(const OperatorSchema& schema, Page& page) {
    Strings items;
    for (const Equivalent& equivalent : equivalentsOf(schema)) {
        items.push_back(equivalent.text());
    }
    if (!items.empty()) {
        page.heading(3, "In other frameworks");
        page.list(items);
    }
}

std::string remarkOn(const OperatorSchema& schema, const FieldSchema& field) {
    if (field.isArray()) {
        return fmt::format("{} long", schema.fields[field.countField].name);
    }
    if (field.kind == FieldKind::Scalar) {
        return fmt::format("of {}", schema.fields[schema.scalarTypeField()].name);
    }
    Strings values;
    if (field.enumeration != nullptr && field.enumeration != &dataTypeEnum()) {
        for (std::size_t value = 0; value < field.enumeration->values.size(); ++value) {
            const std::uint32_t since = field.enumeration->since[value];
            values.push_back(field.enumeration->values[value] +
                             (since > schema.since ? " (since " + levelName(since) + ")" : ""));
        }
    }
    return field.optional ? "optional" : joined(values);
}

void describeFields(const OperatorSchema& schema, Page& page) {
    std::vector<Strings> rows = {{"offset", "field", "type", "remark"}};
    for (const FieldSchema& field : schema.fields) {
        rows.push_back({std::to_string(field.offset), field.name, cTypeOf(field), remarkOn(schema, field)});
    }
    page.heading(3, "Fields");
    page.table(rows);
}

void describeTensors(const OperatorSchema& schema, Page& page) {
    std::vector<Strings> rows = {{"binding", "tensor", "ranks", "types"}};
    bool hasOptional = false;
    for (const FieldKind direction : {FieldKind::Input, FieldKind::Output}) {
        int slot = 0;
        for (const FieldSchema& field : schema.fields) {
            if (field.kind == direction) {
                hasOptional |= field.optional;
                rows.push_back({fmt::format("{} {}{}", direction == FieldKind::Input ? "input" : "output", slot++,
                                            field.isArray() ? " on" : ""),
                                field.name,
                                fmt::format(fmt::runtime(field.minRank == field.maxRank ? "{}" : "{} to {}"),
                                            field.minRank, field.maxRank),
                                joined(typeNames(field.types))});
            }
        }
    }
    page.heading(3, "Bindings, ranks and types");
    page.table(rows);
    if (!schema.byFunction.empty()) {
        const EnumSchema& functions = *schema.fields[schema.indexOf("Function")].enumeration;
        rows = {{"Function", "types"}};
        for (const FunctionTypes& types : schema.byFunction) {
            rows.push_back(
                {functions.nameOf(&types - schema.byFunction.data()),
                 joined(typeNames(types.input)) + (types.same ? "" : " to " + joined(typeNames(types.output)))});
        }
        page.table(rows);
    }
    Strings rules;
    for (const auto& [groups, property] :
         {std::pair{schema.sameType, "type"}, {schema.sameRank, "rank"}, {schema.sameSizes, "sizes"}}) {
        for (const FieldSet group : groups) {
            rules.push_back(fmt::format("Same {}: {}.", property, joined(fieldNames(schema, group))));
        }
    }
    if (std::any_of(schema.fields.begin(), schema.fields.end(), extensionTypesOf)) {
        rules.push_back(fmt::format("Extensions of dmlref, which DirectML refuses: {} in place of FLOAT16{}.",
                                    inWords(typeNames(extensionTypes), "or"),
                                    schema.mixesTypes ? ", and tensors that differ in type" : ""));
    }
    if (hasOptional) {
        rules.emplace_back("An absent optional tensor keeps its place: bind it as DML_BINDING_TYPE_NONE.");
    }
    if (!rules.empty()) {
        page.list(rules);
    }
}

void describeInPlaceAndFusion(const OperatorSchema& schema, Page& page) {
    Strings rules = {schema.inPlace ? "In place: an output may be bound to the range of an input that has its layout."
                                    : "Not in place: no output may overlap an input."};
    for (const FieldSchema& field : schema.fields) {
        if (field.kind == FieldKind::Activation) {
            rules.push_back(fmt::format("{} takes {}.", field.name, inWords(fusableInto(field), "or")));
        }
    }
    if (const Strings hosts = fusionHostsOf(schema); !hosts.empty()) {
        rules.push_back(fmt::format("With null tensors, it can be an activation of {}.", inWords(hosts, "and")));
    } else if (rules.size() == 1) {
        rules.emplace_back("It takes no fused activation, and cannot be one.");
    }
    page.heading(3, "In-place execution and fusion");
    page.list(rules);
}

std::string elementText(const format::Buffer& buffer, Index offset) {
    if (buffer.isIgnored(offset)) {
        return "undefined";
    }
    const Scalar value = buffer.at(offset);
    const bool isShortened = isFloat(value.type) && std::isfinite(value.as<double>());
    return isShortened ? fmt::format("{:.6g}", value.as<double>()) : format::decimalText(value);
}

/// Nested lists, without the levels for leading sizes of 1.
std::string valuesText(const format::Buffer& buffer, std::span<const Index> sizes) {
    while (sizes.size() > 1 && sizes[0] == 1) {
        sizes = sizes.subspan(1);
    }
    Strings items;
    for (Index offset = 0; offset < buffer.count; ++offset) {
        items.push_back(elementText(buffer, offset));
    }
    for (auto size = sizes.rbegin(); size != sizes.rend(); ++size) {
        Strings lists;
        for (auto first = items.begin(); first != items.end(); first += *size) {
            lists.push_back("[" + joined(Strings(first, first + *size)) + "]");
        }
        items = lists;
    }
    return items[0];
}

/// A field that is no tensor; empty for a null pointer.
std::string settingText(const OperatorDesc& desc, const FieldSchema& field) {
    const FieldValue& value = desc[field.name];
    Strings parts;
    for (const OperatorDesc& activation : value.activations) {
        parts.emplace_back(activation.schema->name);
    }
    for (const float number : value.numbers) {
        parts.push_back(fmt::format("{}", number));
    }
    for (const Index integer : value.integers) {
        if (field.kind == FieldKind::Scalar) {
            const auto type = static_cast<DataType>(desc.fields[desc.schema->scalarTypeField()].integers[0]);
            parts.push_back(fmt::format("{}", Scalar{type, static_cast<std::uint64_t>(integer)}.as<double>()));
        } else if (field.kind == FieldKind::Bool) {
            parts.emplace_back(integer != 0 ? "TRUE" : "FALSE");
        } else {
            parts.push_back(field.enumeration != nullptr ? field.enumeration->nameOf(integer)
                                                         : std::to_string(integer));
        }
    }
    return field.isArray() ? "[" + joined(parts) + "]" : parts.size() > 1 ? "{" + joined(parts) + "}" : joined(parts);
}

void describeExample(const OperatorSchema& schema, Page& page) {
    const format::Case example = workedExample(schema);
    std::vector<std::pair<std::string, std::string>> entries;
    const auto addTensors = [&](const std::vector<Slot>& slots, const format::Buffers& buffers, const char* mark) {
        for (const Slot& slot : slots) {
            if (slot.tensor != nullptr) {
                entries.emplace_back(mark + slot.name,
                                     fmt::format("{} {} = {}", slot.tensor->type, toString(slot.tensor->sizes),
                                                 valuesText(buffers.at(slot.name), slot.tensor->sizes)));
            }
        }
    };
    addTensors(example.inputSlots(), example.inputs, "");
    for (const FieldSchema& field : schema.fields) {
        if (const std::string text = settingText(*example.desc, field); !field.isTensor() && !text.empty()) {
            entries.emplace_back(field.name, text);
        }
    }
    addTensors(example.outputSlots(), example.expected, "-> ");
    std::size_t width = 0;
    for (const auto& entry : entries) {
        width = std::max(width, entry.first.size());
    }
    Strings lines;
    for (const auto& [name, text] : entries) {
        lines.push_back(fmt::format("{:{}}  {}", name, width, text));
    }
    page.heading(3, "Example, computed by the kernel");
    page.code(lines);
}

} // namespace

void describeOperator(const OperatorSchema& schema, Page& page) {
    page.heading(2, schema.name);
    describeIdentity(schema, page);
    page.heading(3, "Formula and shapes");
    page.paragraph(schema.behaviour);
    describeEquivalents(schema, page);
    describeFields(schema, page);
    describeTensors(schema, page);
    describeInPlaceAndFusion(schema, page);
    page.heading(3, "Error bound");
    page.paragraph(oracle::describeBound(schema.type));
    describeExample(schema, page);
    if (!schema.openPoints.empty()) {
        page.heading(3, "Open points: our readings, not documented by Microsoft");
        page.list({schema.openPoints.begin(), schema.openPoints.end()});
    }
}

} // namespace dmlref::conformance
