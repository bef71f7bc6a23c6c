#pragma once

#include "format/case.h"
#include "generate/scope.h"

namespace dmlref::generate {

/// The chains that backends fuse and three small models, each in FLOAT32 and FLOAT16, and `randomCount` random graphs.
/// Those with a node outside the scope are left out. They have no expected values: the oracle judges them.
std::vector<format::Case> generateGraphs(std::uint64_t seed, Index randomCount, const Scope& scope = {});

} // namespace dmlref::generate
