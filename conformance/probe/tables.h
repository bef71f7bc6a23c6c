// The parts of the probe. Each measures the given types, declares what it finds, and returns its rows.
#pragma once

#include "probe/summer.h"

namespace dmlref::probe {

struct Table {
    /// The first row names the columns.
    std::vector<std::vector<std::string>> rows;

    /// In aligned columns, with "-" for an empty cell.
    std::string text() const;
};

using Types = std::vector<DataType>;

/// Widths, roundings and the order of the sums of each family.
Table probeSums(Subject& subject, const Types& types);

/// Rounding, overflow, subnormals and multiply-add of single elements.
Table probeElements(Subject& subject, const Types& types);

/// The largest error of each single function.
Table probeFunctions(Subject& subject, const Types& types);

/// How convolution, normalization, softmax and sampling are computed.
Table probeAlgorithms(Subject& subject, const Types& types);

/// One column for each type of at least 16 bits, and a row for each name. A cell is empty where there is no result.
Table tableByType(Subject& subject, const Types& types, const char* title, const std::vector<std::string>& names,
                  FunctionRef<std::string(std::size_t row, DataType)> measure);

/// "Winograd 4x4" or "FFT" with its allowance, or "direct" without any.
std::pair<std::string, model::Allowances> convolutionAlgorithm(Subject& subject, DataType type,
                                                               const ConvolutionShape& shape);

} // namespace dmlref::probe
