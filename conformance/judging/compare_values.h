// Comparing with given values, where the oracle's bounds are not asked for.
#pragma once

#include "format/case.h"
#include "oracle/verdict.h"

namespace dmlref::conformance {

/// By the rule of a case's "tolerance". Without one, the bits must be equal, except that any NaN matches any other.
/// Gaps between strides and ignored elements of `expected` are not compared.
oracle::TensorVerdict compareValues(const Slot& output, const format::Buffer& actual, const format::Buffer& expected,
                                    const std::optional<format::Tolerance>& tolerance);

} // namespace dmlref::conformance
