#pragma once

#include "oracle/trial.h"

namespace dmlref::oracle {

/// A point that Microsoft does not document, where our reading decides results that the bounds hold a backend to.
struct OpenPoint {
    /// The operators that it bears on. The operator table has its text under the first.
    std::vector<OperatorType> operators;
    /// Words that tell it from that operator's other open points.
    const char* words;
    /// Whether a dispatch depends on it.
    bool (*isTouched)(const Trial&);

    /// Null when the table has no such point.
    const char* text() const;
};

std::span<const OpenPoint> allReadings();

/// The text of each reading that the trial's results depend on.
std::vector<std::string> readingsTouchedBy(const Trial& trial);

} // namespace dmlref::oracle
