// The shapes that operators have in well-known networks.
#pragma once

#include "core/schema.h"
#include "generate/plan.h"
#include "generate/values.h"

namespace dmlref::generate {

struct Model {
    std::string name;
    Plan plan;
    Style style = Style::Edges;
    /// The largest come in FLOAT16 alone, to keep a suite small.
    bool isOnlyNarrow = false;
};

std::vector<Model> modelsOf(const OperatorSchema& schema);

} // namespace dmlref::generate
