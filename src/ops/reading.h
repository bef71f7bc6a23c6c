#pragma once

#include "core/error.h"

namespace dmlref::ops {

/// Runs checks of rules that Microsoft does not document, so that their refusals say so. An operator's has its open
/// point in the operator table.
template <typename Checks>
void byOurReading(const Checks& checks) {
    try {
        checks();
    } catch (const InvalidArgument& refusal) {
        throw InvalidArgument(
            fmt::format("{} (this rule is only dmlref's reading: Microsoft does not document it)", refusal.what()));
    }
}

} // namespace dmlref::ops
