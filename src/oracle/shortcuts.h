#pragma once

#include "oracle/examination.h"

namespace dmlref::oracle {

/// What is in force and the shortcut, for outputs that failed `examination`. It changes the arithmetic of `limits`, so
/// that the examination is no longer valid.
std::optional<Profile> shortcutThatExplains(GraphLimits& limits, const Examination& examination,
                                            std::span<const Tensor> actual);

} // namespace dmlref::oracle
