// The steps of `judge`, for graphs and tests.
#pragma once

#include "oracle/trial.h"

namespace dmlref::oracle {

enum class Effort {
    /// Bounds only the elements that no cheap test settles.
    Least,
    /// Bounds every element that differs from the reference. This shows how near to its limits a result comes.
    Thorough,
};

void boundOpenElements(Trial& trial);

/// Settles or bounds every element.
void examine(Trial& trial, Effort effort);

/// The verdict on an examined output, with its stray bytes and likely causes.
TensorVerdict verdictOn(const OutputCheck& check, const TensorDesc& tensor, const OutputBuffer& buffer);

Verdict judge(const OperatorDesc& desc, std::span<const Bytes> inputs, std::span<const OutputBuffer> outputs,
              const Profile& profile, Effort effort);

} // namespace dmlref::oracle
