// The shapes that operators have in well-known networks.
#pragma once

#include "core/schema.h"
#include "generate/plan.h"
#include "generate/values.h"

#include <optional>

namespace dmlref::generate {

struct Model {
    std::string name;
    Plan plan;
    Style style = Style::Edges;
    /// The largest come in one type alone, to keep a suite small: 0 for FLOAT32, 1 for FLOAT16.
    std::optional<Index> turn;
};

std::vector<Model> modelsOf(const OperatorSchema& schema);

} // namespace dmlref::generate
