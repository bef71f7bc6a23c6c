#pragma once

#include "oracle/examination.h"

namespace dmlref::oracle {

/// The undocumented points on which every failing element depends.
std::vector<Reading> readingsBehind(const Problem& problem, const Examination& examination);

} // namespace dmlref::oracle
