// What the sample of a comparison says about the whole tensor.
#pragma once

#include "oracle/comparison.h"

namespace dmlref::oracle {

/// Absent where no element's error is of the kind that averages out.
std::optional<Statistic> statisticOf(const Comparison& comparison);

/// TensorVerdict::rowDisagreement
double rowDisagreementOf(const Comparison& comparison);

/// The factor by which the whole sample is off, if that is all that is wrong with it, and its independent sums could
/// hardly agree on one by chance.
std::optional<double> commonFactorOf(const Comparison& comparison);

/// TensorVerdict::resolution
double resolutionOf(const Comparison& comparison);

/// The undefined elements, and of the others the share that the sample finds unbounded.
Index unconstrainedIn(const Comparison& comparison);

/// The size of a large ordinary true value: few exceed it, and a huge one does not move it. 0 if all are 0 or special.
double typicalSizeOf(const Comparison& comparison);

/// The value that this share of the values lies below. There must be one.
double quantileOf(std::vector<double> values, double share);

} // namespace dmlref::oracle
