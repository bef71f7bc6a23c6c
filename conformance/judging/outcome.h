#pragma once

#include "format/case.h"
#include "oracle/verdict.h"

namespace dmlref::conformance {

enum class Status { Pass, Fail, Skip };

/// Error over bound across a tensor, whose last axis runs along the columns and whose others run down the rows.
/// A cell holds the worst of the elements that it covers.
struct HeatMap {
    Index rows = 0;
    Index columns = 0;
    std::vector<float> cells;
};

/// What became of one case.
struct Outcome {
    std::string name;
    /// "GEMM" and "FLOAT16": its row and column in the report's grid.
    std::string operatorName;
    std::string dataType;

    Status status = Status::Pass;
    /// Why it failed or was skipped.
    std::string message;
    /// Of a failure: the error that the backend gave, if any.
    std::string backendError;
    /// It failed before anything could be judged.
    bool isMalformed = false;
    /// It failed, and is skipped because --known-failures lists it.
    bool isKnownFailure = false;

    /// The outputs that failed. Their errorOverBound, too large to keep for a whole run, has become the heat maps.
    oracle::Verdict verdict;
    std::vector<HeatMap> heatMaps;
    /// Where outputs were compared: the largest share of its limit that an error reached.
    std::optional<double> errorOverBound;
    std::string repeatCommand;
    std::string shrunkFile;

    /// Of the whole case, and for a benchmark, of one dispatch.
    double seconds = 0;
    std::optional<double> medianSeconds;
    double fastestSeconds = 0;
    Index repeats = 0;

    /// Passed, so far.
    static Outcome of(const format::Case& testCase);
    void fail(const std::string& reason);
    /// Takes in a comparison of the outputs, and fails with `reason` unless that passed. Returns whether it did.
    bool record(oracle::Verdict compared, const std::string& reason);
};

/// Everything known about a failure: the message, then indented lines of plain text.
std::string explanationOf(const Outcome& outcome);

} // namespace dmlref::conformance
