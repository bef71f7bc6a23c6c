#pragma once

#include "oracle/examination.h"

namespace dmlref::oracle {

/// Verdict::passesUnder, for outputs that failed `examination`. It changes the arithmetic of `limits`, so that the
/// examination is no longer valid.
std::string shortcutThatExplains(GraphLimits& limits, const Examination& examination, std::span<const Tensor> actual);

} // namespace dmlref::oracle
