#pragma once

#include "format/case.h"
#include "generate/plan.h"
#include "generate/scope.h"
#include "generate/values.h"

namespace dmlref::generate {

/// The values of an enum field that make a valid desc.
std::vector<Index> validValues(const OperatorSchema& schema, const FieldSchema& field);

/// The activations that a field takes.
std::vector<OperatorType> fusableActivations(const FieldSchema& field);

std::vector<DataType> typesIn(TypeSet types);

/// Of a set that is not empty, the type that a backend is likeliest to have.
DataType commonestType(TypeSet types);

/// For a case's name: "TransA" gives "trans-a", "SUM_SQUARE" "sum-square" and "BiasTensor" "bias".
std::string labelOf(std::string_view name);

/// Whether an input may be OWNED_BY_DML.
bool canOwnInputs(const OperatorSchema& schema);

/// The type that best tells one case of an operator from another: that of its first tensor of data.
DataType leadingType(const OperatorDesc& desc);

/// A valid desc in the making. The constructor draws all that the operator table decides: types, ranks, optional
/// fields, enums, flags and plain numbers. A recipe then adds sizes and whatever depends on them.
///
/// With a plan, the desc is as plain as the plan leaves it, and the recipe takes its sizes from there.
///
/// Methods take a field's name. Giving sizes or values to an absent tensor does nothing.
class Draft {
public:
    Draft(const OperatorSchema& schema, Index elementBudget, Random& source, const Scope& within = {});
    Draft(const OperatorSchema& schema, Plan& given, Random& source, const Scope& within);

    Random& random;
    /// Null for a random draft.
    Plan* const plan = nullptr;
    const Scope scope;
    /// About how many elements the largest tensor should have.
    const Index budget;
    Specials specials;
    /// False when the first output's first size could be one greater and the desc still be valid.
    bool outputSizeIsDetermined = true;

    const OperatorSchema& schema() const { return *desc_.schema; }
    bool is(OperatorType type) const { return desc_.type() == type; }
    bool hasField(std::string_view name) const { return schema().indexOf(name) >= 0; }

    /// True when the operator has this field, and the case does not leave it null.
    bool has(std::string_view name) const { return hasField(name) && field(name).present; }
    void setPresent(std::string_view name, bool present) { field(name).present = present; }
    DataType typeOf(std::string_view name) const { return field(name).type; }
    void setType(std::string_view name, DataType type) { field(name).type = type; }
    Index rankOf(std::string_view name) const { return field(name).rank; }
    /// Of every tensor, as far as each allows.
    void setRanks(Index rank);
    bool flag(std::string_view name) const { return hasField(name) && desc_[name].integers[0] != 0; }
    template <typename Enum>
    Enum choice(std::string_view name) const {
        return static_cast<Enum>(desc_[name].integers[0]);
    }
    FieldValue& operator[](std::string_view name) { return desc_[name]; }

    /// Random sizes with about `elements` elements, often next to a power of two, where tiles end.
    Dims sizes(Index rank, Index elements);
    Dims sizes(Index rank) { return sizes(rank, budget); }
    /// The same, or a plan's batch, channels, height and width.
    Dims shape(Index rank, Index elements);

    struct Along {
        Dims sizes;
        Dims axes;
    };
    /// Sizes for an operator that works along Axis, along Axes in rising order, or, if it has neither, along the last
    /// of two axes. Sets that field. A plan has at least `leastLines` lines, of at least `leastLength` elements.
    Along alongAxes(Index rank, Index leastLines = 2, Index leastLength = 2);

    /// Describes a tensor, or the next of an array. Sizes of 1 go in front, up to the field's rank. Values for an
    /// output fill it before the dispatch. A tensor left undescribed gets the sizes that the table ties it to.
    void tensor(std::string_view name, const Dims& sizes, std::optional<Values> values = {});
    /// The same in the type of another field.
    void tensorTyped(std::string_view name, std::string_view typeFrom, const Dims& sizes, Values values);
    /// Gives the tensor a shape of its rank, and returns it.
    Dims anySizes(std::string_view name, std::optional<Values> values = {});
    /// For a tensor that is left undescribed.
    void values(std::string_view name, Values values) { field(name).values = {std::move(values)}; }

    /// An array also sets the field that counts it.
    void set(std::string_view name, Index value) { desc_[name].integers = {value}; }
    void setList(std::string_view name, const Dims& list) { desc_[name].integers.assign(list.begin(), list.end()); }
    void setNumber(std::string_view name, double value) { desc_[name].numbers = {static_cast<float>(value)}; }
    void setScalar(std::string_view name, Scalar value) { set(name, static_cast<Index>(value.bits)); }
    /// With random parameters.
    OperatorDesc activation(OperatorType type);

    /// The desc, with packed tensors.
    OperatorDesc finish();
    /// After finish: what a slot holds before the dispatch. Null for a plain output.
    const Values* valuesOf(const Slot& slot) const;

private:
    struct Field {
        bool present = true;
        DataType type = DataType::Unknown;
        Index rank = 0;
        /// By element of the array.
        std::vector<std::optional<Values>> values;
    };

    const Field& field(std::string_view name) const { return fields_.at(schema().indexOf(name)); }
    Field& field(std::string_view name) { return fields_.at(schema().indexOf(name)); }
    void mixTypes();
    void drawTypeAndRank(Index index);
    void drawPlainField(const OperatorSchema& owner, const FieldSchema& field, FieldValue& value);
    void planField(Index index);
    Along drawnAlong(Index rank);
    Along plannedAlong(Index rank, Index leastLines, Index leastLength);
    Dims tiedSizes(Index index) const;

    OperatorDesc desc_;
    std::vector<Field> fields_;
};

} // namespace dmlref::generate
