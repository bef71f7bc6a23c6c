#include "generate/coverage.h"

#include "generate/draft.h"
#include "generate/layout.h"

#include <algorithm>

namespace dmlref::generate {
namespace {

constexpr const char* aspectNames[] = {
    "operator, tensor and type",
    "CAST's pairs of types, REDUCE's types by function",
    "lowest and highest rank of a tensor",
    "enum and flag values",
    "optional fields, present and absent",
    "fused activations",
    "layouts of inputs and outputs",
    "sizes one below, at and one above a power of two",
    "kinds of data",
    "offset, in-place and owned bindings",
    "broken rules",
    "plain cases",
    "cases with one long dimension",
    "cases with several dimensions past a tile",
    "shapes of real models",
};

constexpr Index leastTile = 16;

/// Collects the features of one operator.
struct Collector {
    const OperatorSchema& schema;
    Features features = {};

    template <typename Value>
    void add(Aspect aspect, std::string_view subject, const Value& value) {
        features.emplace_back(aspect, fmt::format("{} {} {}", schema.name, subject, value));
    }
    void addLayout(FieldKind direction, Layout layout) {
        add(Aspect::Layouts, direction == FieldKind::Input ? "input" : "output", nameOf(layout));
    }
    void addFunctionType(Index function, DataType type) {
        add(Aspect::TypePairs, schema.fields[schema.indexOf("Function")].enumeration->nameOf(function), type);
    }
};

/// The type of a DML_SCALAR_UNION is no choice: it follows the tensors'.
bool isChoice(const FieldSchema& field) {
    return field.kind == FieldKind::Bool || (field.kind == FieldKind::Enum && field.enumeration != &dataTypeEnum());
}

void addFieldGoals(Collector& goals, const FieldSchema& field, const Scope& scope) {
    if (field.isTensor()) {
        for (const DataType type : typesIn(scope.typesOf(field))) {
            goals.add(Aspect::Types, field.name, type);
        }
        goals.add(Aspect::Ranks, field.name, scope.nearestRank(field, field.minRank));
        goals.add(Aspect::Ranks, field.name, scope.nearestRank(field, field.maxRank));
        goals.addLayout(field.kind, Layout::Packed);
        goals.addLayout(field.kind, Layout::Padded);
        if (std::string_view(field.name) != "InputStateTensor") { // which has only one size above 1
            goals.addLayout(field.kind, Layout::Permuted);
        }
    }
    if (field.kind == FieldKind::Input) {
        goals.addLayout(field.kind, Layout::Broadcast);
        if (canOwnInputs(goals.schema)) {
            goals.add(Aspect::Bindings, "binding", "owned");
        }
    }
    if (isChoice(field)) {
        for (const Index value :
             field.kind == FieldKind::Bool ? std::vector<Index>{0, 1} : validValues(goals.schema, field)) {
            goals.add(Aspect::Choices, field.name, value);
        }
    }
    if (field.optional) {
        goals.add(Aspect::Optionals, field.name, "present");
        goals.add(Aspect::Optionals, field.name, "absent");
    }
    if (field.kind == FieldKind::Activation && !field.isArray()) {
        for (const OperatorType type : fusableActivations(field)) {
            goals.add(Aspect::Activations, field.name, schemaOf(type).name);
        }
    }
}

void addFieldFeatures(Collector& found, const FieldSchema& field, const FieldValue& value) {
    for (const TensorDesc& tensor : value.tensors) {
        found.add(Aspect::Types, field.name, tensor.type);
        found.add(Aspect::Ranks, field.name, tensor.sizes.size());
        found.addLayout(field.kind, layoutOf(tensor));
        for (const Index size : tensor.sizes) {
            for (const Index distance : {-1, 0, 1}) {
                if (size - distance >= leastTile && std::has_single_bit(static_cast<std::uint64_t>(size - distance))) {
                    found.add(Aspect::Edges, "tile edge", distance);
                }
            }
        }
        if (tensor.ownedByDml()) {
            found.add(Aspect::Bindings, "binding", "owned");
        }
    }
    if (isChoice(field)) {
        found.add(Aspect::Choices, field.name, value.integers[0]);
    }
    if (field.optional) {
        const bool isAbsent = value.tensors.empty() && value.activations.empty() && value.numbers.empty();
        found.add(Aspect::Optionals, field.name, isAbsent ? "absent" : "present");
    }
    for (const OperatorDesc& activation : value.activations) {
        found.add(Aspect::Activations, field.name, activation.schema->name);
    }
}

Index countOf(const std::set<Feature>& features, Aspect aspect) {
    return std::count_if(features.begin(), features.end(), [&](const Feature& one) { return one.first == aspect; });
}

} // namespace

Features goalsOf(const OperatorSchema& schema, const Scope& scope) {
    Collector goals{schema};
    for (const FieldSchema& field : schema.fields) {
        addFieldGoals(goals, field, scope);
    }
    for (const Index distance : {-1, 0, 1}) {
        goals.add(Aspect::Edges, "tile edge", distance);
    }
    goals.add(Aspect::Bindings, "binding", "offset");
    if (schema.inPlace) {
        goals.add(Aspect::Bindings, "binding", "in place");
    }
    for (Index function = 0; function < std::ssize(schema.byFunction); ++function) {
        for (const DataType type : typesIn(scope.typesAmong(schema.byFunction[function].input))) {
            goals.addFunctionType(function, type);
        }
    }
    if (schema.type == OperatorType::Cast) {
        for (const DataType from : typesIn(scope.typesOf(schema.fields[0]))) {
            for (const DataType to : typesIn(scope.typesOf(schema.fields[1]))) {
                goals.add(Aspect::TypePairs, toString(from), to);
            }
        }
    }
    return goals.features;
}

Features featuresOf(const format::Case& testCase) {
    const OperatorDesc& desc = *testCase.desc;
    Collector found{*desc.schema};
    for (std::size_t index = 0; index < desc.fields.size(); ++index) {
        addFieldFeatures(found, desc.schema->fields[index], desc.fields[index]);
    }
    if (!testCase.bindingOffsets.empty()) {
        found.add(Aspect::Bindings, "binding", "offset");
    }
    if (!testCase.inPlace.empty()) {
        found.add(Aspect::Bindings, "binding", "in place");
    }
    if (desc.type() == OperatorType::Reduce) {
        found.addFunctionType(desc["Function"].integers[0], leadingType(desc));
    } else if (desc.type() == OperatorType::Cast) {
        found.add(Aspect::TypePairs, toString(leadingType(desc)), desc["OutputTensor"].tensors[0].type);
    }
    return found.features;
}

Feature styleFeature(const OperatorDesc& desc, Style style) {
    const DataType type = leadingType(desc);
    const bool isCommonFloat = type == DataType::Float32 || isNarrowFloat(type);
    return {Aspect::Data,
            fmt::format("{} {} {}", desc.schema->name, nameOf(style), isCommonFloat ? toString(type) : "")};
}

void Coverage::want(const Feature& goal) {
    if (!reached_.contains(goal) && !dropped_.contains(goal)) {
        missing_.insert(goal);
    }
}

void Coverage::drop(const Feature& goal) {
    if (!reached_.contains(goal)) {
        missing_.erase(goal);
        dropped_.insert(goal);
    }
}

void Coverage::reach(const Features& features) {
    for (const Feature& feature : features) {
        reached_.insert(missing_.extract(feature));
    }
}

void Coverage::merge(Coverage other) {
    missing_.merge(other.missing_);
    reached_.merge(other.reached_);
    dropped_.merge(other.dropped_);
}

Index Coverage::countMissing(const Features& features) const {
    return std::count_if(features.begin(), features.end(), [&](const Feature& one) { return missing_.contains(one); });
}

Index Coverage::reached(Aspect aspect) const {
    return countOf(reached_, aspect);
}

std::string Coverage::report() const {
    std::string text;
    for (std::size_t index = 0; index < std::size(aspectNames); ++index) {
        const auto aspect = static_cast<Aspect>(index);
        const Index wanted = reached(aspect) + countOf(missing_, aspect);
        if (wanted > 0) {
            text += fmt::format("{:>6} of {:<6}{}\n", reached(aspect), wanted, aspectNames[index]);
        }
    }
    if (!dropped_.empty()) {
        text += fmt::format("Left out: {} kinds of data or sizes that gave an operator only poor tests.\n",
                            dropped_.size());
    }
    for (const auto& [aspect, name] : missing_) {
        text += fmt::format("missed: {} ({})\n", name, aspectNames[static_cast<std::size_t>(aspect)]);
    }
    return text;
}

} // namespace dmlref::generate
