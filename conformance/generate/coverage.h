// What a suite should reach, taken from the operator table, and what it does reach, read from its cases.
#pragma once

#include "format/case.h"
#include "generate/scope.h"
#include "generate/values.h"

#include <set>

namespace dmlref::generate {

enum class Aspect {
    Types,
    TypePairs,
    Ranks,
    Choices,
    Optionals,
    Activations,
    Layouts,
    Edges,
    Data,
    Bindings,
    Refusals,
    Plain,
    Long,
    Pairs,
    Models
};

/// Such as {Aspect::Types, "GEMM ATensor FLOAT16"}.
using Feature = std::pair<Aspect, std::string>;
using Features = std::vector<Feature>;

/// All that the table says of an operator. Which styles and refusals apply is known only from its recipe.
Features goalsOf(const OperatorSchema& schema, const Scope& scope = {});

/// Of a case with a valid desc.
Features featuresOf(const format::Case& testCase);

/// Styles count once for each of FLOAT32, FLOAT16 and all other types.
Feature styleFeature(const OperatorDesc& desc, Style style);

class Coverage {
public:
    void want(const Feature& goal);
    /// For a goal that only poor tests reach (see vetting.h). It cannot be wanted again.
    void drop(const Feature& goal);
    /// Features that are no goals do not count.
    void reach(const Features& features);
    void merge(Coverage other);
    Index countMissing(const Features& features) const;

    bool isComplete() const { return missing_.empty(); }
    Index reached(Aspect aspect) const;

    /// A table with one line per aspect, and then a line for each goal that is missed.
    std::string report() const;

private:
    std::set<Feature> missing_;
    std::set<Feature> reached_;
    std::set<Feature> dropped_;
};

} // namespace dmlref::generate
