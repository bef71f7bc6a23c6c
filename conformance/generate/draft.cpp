#include "generate/draft.h"

#include <algorithm>
#include <cctype>

namespace dmlref::generate {
namespace {

/// The first field of the group that holds field `index`; that field itself when it is in none.
Index leaderOf(std::span<const FieldSet> groups, Index index) {
    for (const FieldSet group : groups) {
        if ((group >> index & 1) != 0) {
            return std::countr_zero(group);
        }
    }
    return index;
}

/// The greatest number whose `degree`th power is at most `value`.
Index integerRoot(Index value, Index degree) {
    Index root = 1;
    while (Dims::filled(degree, root + 1).product() <= value) {
        ++root;
    }
    return root;
}

/// A power of two, one less or one more, near `size`.
Index tileEdgeNear(Index size, Random& random) {
    const auto power = static_cast<Index>(std::bit_floor(static_cast<std::uint64_t>(size)));
    return std::max<Index>(1, power + random.between(-1, 1));
}

/// FLOAT16 holds these exactly, as whether a threshold is narrowed to the tensor's type is not documented.
float drawParameter(std::string_view name, Random& random) {
    const auto sixtyFourths = [&](Index least, Index most) {
        return static_cast<float>(random.between(least, most)) / 64;
    };
    if (name == "Epsilon") {
        return random.pick({1e-5F, 1e-5F, 1e-3F, 0.25F});
    }
    if (name == "Min") {
        return sixtyFourths(-128, 0);
    }
    if (name == "Bias" || name == "Scale") {
        return sixtyFourths(-128, 128);
    }
    return sixtyFourths(8, 128);
}

/// The values of an enum or a flag, with the one that models mostly have in front.
std::vector<Index> usualFirst(const OperatorSchema& schema, const FieldSchema& field) {
    std::vector<Index> values = field.kind == FieldKind::Bool ? std::vector<Index>{0, 1} : validValues(schema, field);
    const std::string_view name = field.name;
    if (name == "Mode" || name == "Spatial" || name == "NormalizeVariance" || name == "UseMean" ||
        name == "UseVariance" || (name == "CrossChannel" && schema.indexOf("LocalSize") >= 0) ||
        (name == "AxisDirection" && schema.type == OperatorType::TopK1)) {
        std::swap(values[0], values[1]);
    }
    return values;
}

} // namespace

std::vector<Index> validValues(const OperatorSchema& schema, const FieldSchema& field) {
    if (std::string_view(schema.family) == "roi" && std::string_view(field.name) == "ReductionFunction") {
        return {static_cast<Index>(ReduceFunction::Average), static_cast<Index>(ReduceFunction::Max)};
    }
    std::vector<Index> values;
    const bool lacksFirst = std::string_view(field.name) == "QuantizationType";
    for (Index value = lacksFirst ? 1 : 0; value < std::ssize(field.enumeration->values); ++value) {
        values.push_back(value);
    }
    return values;
}

std::vector<OperatorType> fusableActivations(const FieldSchema& field) {
    std::vector<OperatorType> types(field.alsoFusable.begin(), field.alsoFusable.end());
    for (const OperatorSchema& schema : allOperators()) {
        if (schema.fusable) {
            types.push_back(schema.type);
        }
    }
    return types;
}

std::vector<DataType> typesIn(TypeSet types) {
    std::vector<DataType> list;
    for (; types != 0; types &= types - 1) {
        list.push_back(static_cast<DataType>(std::countr_zero(types)));
    }
    return list;
}

DataType commonestType(TypeSet types) {
    using enum DataType;
    for (const DataType type :
         {Float32, Float16, Bfloat16, Float8E4m3fn, Float8E5m2, Uint8, Int8, Uint32, Int32, Int64}) {
        if (contains(types, type)) {
            return type;
        }
    }
    return typesIn(types)[0];
}

std::string labelOf(std::string_view name) {
    name.remove_suffix(name.ends_with("Tensor") ? std::size("Tensor") - 1 : 0);
    std::string label;
    unsigned char before = 0;
    for (const unsigned char letter : name) {
        label += std::islower(before) != 0 && std::isupper(letter) != 0 ? "-" : "";
        label += letter == '_' ? '-' : static_cast<char>(std::tolower(letter));
        before = letter;
    }
    return label;
}

bool canOwnInputs(const OperatorSchema& schema) {
    return std::string_view(schema.family) != "recurrent";
}

DataType leadingType(const OperatorDesc& desc) {
    const bool startsWithSelector = desc.type() == OperatorType::ElementWiseIf || desc.type() == OperatorType::OneHot;
    const auto first = std::find_if(desc.fields.begin() + (startsWithSelector ? 1 : 0), desc.fields.end(),
                                    [](const FieldValue& value) { return !value.tensors.empty(); });
    return first->tensors[0].type;
}

Draft::Draft(const OperatorSchema& schema, Index elementBudget, Random& source, const Scope& within)
    : random(source), scope(within), budget(elementBudget), desc_(schema.type), fields_(schema.fields.size()) {
    for (Index index = 0; index < std::ssize(fields_); ++index) {
        const FieldSchema& field = schema.fields[index];
        fields_[index].present = !field.optional || (random.oneIn(2) && (scope.fusion || !isFusion(field)));
        if (field.isTensor()) {
            drawTypeAndRank(index);
        } else if (!field.isArray()) {
            drawPlainField(schema, field, desc_.fields[index]);
        }
    }
    mixTypes();
}

Draft::Draft(const OperatorSchema& schema, Plan& given, Random& source, const Scope& within)
    : random(source), plan(&given), scope(within), budget(1), desc_(schema.type), fields_(schema.fields.size()) {
    for (Index index = 0; index < std::ssize(fields_); ++index) {
        planField(index);
    }
    mixTypes();
}

void Draft::mixTypes() {
    const TypeSet types = scope.typesOf(schema().fields[0]);
    if (!scope.mixesTypes || !schema().mixesTypes || types == 0) {
        return;
    }
    // A product's fields begin with its two operands, its addend and its output. Hardware widens a float8 product.
    const TypeSet float8 = types & typeSet({DataType::Float8E4m3fn, DataType::Float8E5m2});
    const TypeSet wide = types == float8 ? types : types & ~float8;
    const TypeSet partners = bitsOf(fields_[0].type) == 8 ? float8 : types;
    const TypeSet weights =
        partners == typeSet({DataType::Float32}) ? partners : partners & ~typeSet({DataType::Float32});
    fields_[1].type = plan != nullptr ? commonestType(weights) : random.pick(typesIn(partners));
    fields_[2].type = fields_[3].type = plan != nullptr ? commonestType(wide) : random.pick(typesIn(wide));
}

void Draft::planField(Index index) {
    const FieldSchema& field = schema().fields[index];
    const std::string_view family = schema().family;
    fields_[index].present = !field.optional || plan->choose({field.name, {"absent", "present"}}) == 1;
    if (field.isTensor()) {
        const TypeSet types = scope.typesOf(field) != 0 ? scope.typesOf(field) : field.types;
        const Index typeLeader = leaderOf(schema().sameType, index);
        const Index rankLeader = leaderOf(schema().sameRank, index);
        fields_[index].type = typeLeader != index           ? fields_[typeLeader].type
                              : contains(types, plan->type) ? plan->type
                                                            : commonestType(types);
        // Four is the rank that every version of DirectML takes.
        fields_[index].rank =
            rankLeader != index ? fields_[rankLeader].rank : scope.nearestRank(field, family == "attention" ? 1 : 4);
    } else if (field.kind == FieldKind::Bool ||
               (field.kind == FieldKind::Enum && field.enumeration != &dataTypeEnum())) {
        const std::vector<Index> values = usualFirst(schema(), field);
        const std::string_view name = field.name;
        Choice choice = {field.name, {}, name == "Function" || (name == "InterpolationMode" && family == "resampling")};
        for (const Index value : values) {
            choice.values.push_back(field.kind == FieldKind::Bool ? std::to_string(value)
                                                                  : labelOf(field.enumeration->nameOf(value)));
        }
        desc_.fields[index].integers = {values[plan->choose(choice)]};
    } else if (field.kind == FieldKind::Activation && !field.isArray()) {
        desc_.fields[index].activations = {activation(OperatorType::ActivationLeakyRelu)};
    } else if (!field.isArray()) {
        drawPlainField(schema(), field, desc_.fields[index]);
    }
}

void Draft::setRanks(Index rank) {
    for (std::size_t index = 0; index < fields_.size(); ++index) {
        fields_[index].rank = scope.nearestRank(schema().fields[index], rank);
    }
}

void Draft::drawTypeAndRank(Index index) {
    const FieldSchema& field = schema().fields[index];
    const Index typeLeader = leaderOf(schema().sameType, index);
    if (typeLeader != index) {
        fields_[index].type = fields_[typeLeader].type;
    } else {
        // Floats are where backends differ, so they get more than their share.
        const TypeSet all = scope.typesOf(field) != 0 ? scope.typesOf(field) : field.types;
        const TypeSet floats = all & withExtensions(typeSet({DataType::Float32, DataType::Float16}));
        const TypeSet types = floats != 0 && random.oneIn(3) ? floats : all;
        fields_[index].type = random.pick(typesIn(types));
    }
    const Index rankLeader = leaderOf(schema().sameRank, index);
    const Index least = scope.nearestRank(field, field.minRank);
    const Index most = scope.nearestRank(field, field.maxRank);
    const Index anyRank = random.between(least, most);
    fields_[index].rank =
        rankLeader != index ? fields_[rankLeader].rank : random.pick({least, most, anyRank, anyRank, anyRank});
}

void Draft::drawPlainField(const OperatorSchema& owner, const FieldSchema& field, FieldValue& value) {
    switch (field.kind) {
    case FieldKind::Enum:
        value.integers = {random.pick(validValues(owner, field))};
        break;
    case FieldKind::Bool:
        value.integers = {random.below(2)};
        break;
    case FieldKind::Float:
        value.numbers = {drawParameter(field.name, random)};
        break;
    case FieldKind::ScaleBias:
        value.numbers = {drawParameter("Scale", random), drawParameter("Bias", random)};
        break;
    case FieldKind::Activation:
        value.activations = {activation(random.pick(fusableActivations(field)))};
        break;
    default:
        break;
    }
}

OperatorDesc Draft::activation(OperatorType type) {
    OperatorDesc nested(type);
    for (std::size_t index = 0; index < nested.fields.size(); ++index) {
        if (const FieldSchema& field = nested.schema->fields[index]; field.kind == FieldKind::Float) {
            drawPlainField(*nested.schema, field, nested.fields[index]);
        }
    }
    return nested;
}

Dims Draft::sizes(Index rank, Index elements) {
    Dims result = Dims::filled(rank, 1);
    const bool hasOneLongAxis = random.oneIn(4);
    Index axesLeft = rank;
    for (const Index axis : random.permutation(rank)) {
        const Index room = std::max<Index>(1, elements / result.product());
        Index size = random.between(room / 2 + 1, room);
        if (--axesLeft > 0) {
            size = random.between(1, std::min(room, hasOneLongAxis ? 2 : 2 * integerRoot(room, axesLeft + 1)));
        }
        result[axis] = size > 3 && random.oneIn(2) ? tileEdgeNear(size, random) : size;
    }
    return result;
}

Dims Draft::shape(Index rank, Index elements) {
    return plan == nullptr ? sizes(rank, elements)
                           : plan->last(rank, {outer("batch"), outer("channels"), outer("height"), tiled("width")});
}

void Draft::tensor(std::string_view name, const Dims& sizes, std::optional<Values> values) {
    Field& described = field(name);
    const Dims padded = Dims::filled(std::max<Index>(0, described.rank - sizes.size()), 1).followedBy(sizes);
    desc_[name].tensors.push_back(TensorDesc::of(described.type, {padded.begin(), padded.end()}));
    for (Index index = 0; values && index < std::ssize(values->lines.axes); ++index) {
        values->lines.axes[index] += padded.size() - sizes.size();
    }
    described.values.push_back(std::move(values));
}

void Draft::tensorTyped(std::string_view name, std::string_view typeFrom, const Dims& sizes, Values values) {
    setType(name, typeOf(typeFrom));
    tensor(name, sizes, std::move(values));
}

Dims Draft::anySizes(std::string_view name, std::optional<Values> values) {
    const Dims drawn = shape(rankOf(name), budget);
    tensor(name, drawn, std::move(values));
    return drawn;
}

Draft::Along Draft::drawnAlong(Index rank) {
    if (!hasField("Axis") && !hasField("Axes")) {
        const Dims matrix = sizes(std::min<Index>(rank, 2));
        return {matrix, {matrix.size() - 1}};
    }
    std::vector<Index> axes = random.permutation(rank);
    axes.resize(hasField("Axes") ? random.between(1, rank) : 1);
    std::sort(axes.begin(), axes.end());
    return {sizes(rank), Dims(axes)};
}

Draft::Along Draft::plannedAlong(Index rank, Index leastLines, Index leastLength) {
    const bool hasAxis = hasField("Axis") || hasField("Axes");
    Along along = {Dims::filled(rank, 1), {rank - 1}};
    Index& axis = along.axes[0];
    // Kernels differ by whether the elements of a line are neighbours.
    if (plan->form(hasAxis && rank > 1 ? std::vector<std::string>{"rows", "columns"}
                                       : std::vector<std::string>{"rows"}) == "columns") {
        const Index rows = rank > 2 ? plan->size(outer("rows", 1, 2048)) : 1;
        axis = random.between(rows > 1 ? 1 : 0, rank - 2);
        along.sizes[axis > 0 ? random.below(axis) : 0] = rows;
        along.sizes[axis] = plan->size(joined("length", leastLength));
        const Index columnAxis = random.between(axis + 1, rank - 1);
        along.sizes[columnAxis] = plan->size(tiled("columns", leastLines));
        return along;
    }
    const std::vector<std::string> spans = {"rows", "all", "planes"};
    const Index span = plan->choose({"lines", {spans.begin(), spans.begin() + (hasField("Axes") && rank > 2 ? 3 : 2)}});
    if (spans[span] != "all" && rank > 1) {
        const Index rowAxis = hasAxis && spans[span] == "rows" ? random.below(rank - 1) : hasAxis ? 0 : rank - 2;
        along.sizes[rowAxis] = plan->size(tiled("rows", leastLines));
    }
    along.sizes.back() = plan->size(joined("length", leastLength, spans[span] == "planes" ? 4099 : INT64_MAX));
    if (spans[span] == "planes") {
        along.sizes[rank - 2] = 3;
        along.axes = {rank - 2, rank - 1};
    } else if (spans[span] == "all" && hasField("Axes")) {
        along.axes = Dims::iota(rank);
    }
    return along;
}

Draft::Along Draft::alongAxes(Index rank, Index leastLines, Index leastLength) {
    const Along along = plan == nullptr ? drawnAlong(rank) : plannedAlong(rank, leastLines, leastLength);
    for (const char* name : {"Axis", "Axes"}) {
        if (hasField(name)) {
            setList(name, along.axes);
        }
    }
    return along;
}

Dims Draft::tiedSizes(Index index) const {
    for (Index other = 0; other < std::ssize(fields_); ++other) {
        const bool isTied = leaderOf(schema().sameSizes, other) == leaderOf(schema().sameSizes, index);
        if (isTied && !desc_.fields[other].tensors.empty()) {
            return Dims(desc_.fields[other].tensors[0].sizes);
        }
    }
    throw std::logic_error(
        fmt::format("the recipe of {} gives {} no sizes", schema().name, schema().fields[index].name));
}

OperatorDesc Draft::finish() {
    for (Index index = 0; index < std::ssize(fields_); ++index) {
        const FieldSchema& field = schema().fields[index];
        const FieldValue& value = desc_.fields[index];
        if (field.isTensor() && fields_[index].present && value.tensors.empty()) {
            tensor(field.name, tiedSizes(index));
        }
        if (field.isArray()) {
            const std::size_t length =
                value.tensors.size() + value.activations.size() + value.integers.size() + value.numbers.size();
            desc_.fields[field.countField].integers = {static_cast<Index>(length)};
        }
    }
    if (const Index index = schema().scalarTypeField(); index >= 0) {
        desc_.fields[index].integers = {static_cast<Index>(slotsOf(desc_, FieldKind::Output)[0].tensor->type)};
    }
    for (std::size_t index = 0; index < fields_.size(); ++index) {
        if (!fields_[index].present) {
            desc_.fields[index] = {};
        }
    }
    return desc_;
}

const Values* Draft::valuesOf(const Slot& slot) const {
    static const Values anything;
    const FieldSchema& field = schema().fields[slot.field];
    const std::size_t element = field.isArray() ? std::stoul(slot.name.substr(slot.name.find('[') + 1)) : 0;
    const std::optional<Values>& values = fields_[slot.field].values[element];
    return values ? &*values : field.kind == FieldKind::Input ? &anything : nullptr;
}

} // namespace dmlref::generate
