// The pieces of the HTML report.
#pragma once

#include "reports/report.h"

namespace dmlref::conformance::html {

/// From the doctype to the end of the style sheet.
extern const std::string_view head;
/// Makes the filters work. The page can be read without it.
extern const std::string_view script;

std::string heatMap(const HeatMap& map, const oracle::TensorVerdict& tensor);

/// A bar for the error at each node of a graph.
std::string errorTrace(const Localization& localization);

/// Operators by type. A cell with a failure links to "#case-<index>".
std::string grid(const Report& report);

} // namespace dmlref::conformance::html
