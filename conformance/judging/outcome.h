#pragma once

#include "judging/case_facts.h"
#include "judging/localization.h"
#include "oracle/verdict.h"

namespace dmlref::conformance {

enum class Status { Pass, Fail, Skip, Inconclusive };

/// As in the JSON report.
const char* nameOf(Status status);

/// Why a case failed, from the most that was checked to the least.
enum class Failure {
    None,
    /// The result was judged, and is wrong.
    Wrong,
    /// The backend broke down or hung on this case.
    Crash,
    /// The result is missing, unreadable or stale, or the case never reached the backend.
    NoResult,
    /// The case itself is at fault.
    Malformed,
};

/// Error over bound across a tensor, of which one axis runs along the columns and those before it down the rows.
/// A cell holds the worst of the elements that it covers.
struct HeatMap {
    Index rows = 0;
    Index columns = 0;
    /// The last that is longer than 1.
    Index axis = 0;
    std::vector<float> cells;
};

/// What became of one case.
struct Outcome {
    std::string name;
    /// "GEMM" and "FLOAT16": its row and column in the report's grid.
    std::string operatorName;
    std::string dataType;

    Status status = Status::Pass;
    /// Why it did not pass.
    std::string message;
    /// Of a failure: the error that the backend gave, if any.
    std::string backendError;
    Failure failure = Failure::None;
    /// It failed, and is skipped because --known-failures lists it.
    bool isKnownFailure = false;

    /// Without tensors where no outputs were compared. Their errorOverBound, too large to keep for a whole run, has
    /// become the heat maps.
    oracle::Verdict verdict;
    std::vector<HeatMap> heatMaps;
    /// That of the verdict, or what took the place of bounds: "exact bits", "the case's tolerance".
    std::string arithmetic;
    /// The case's own flag widened its bounds.
    bool usedHalfFlag = false;
    /// Where outputs were compared: the largest share of its limit that an error reached.
    std::optional<double> errorOverBound;
    /// Of a graph whose nodes were looked at.
    std::optional<Localization> localization;
    std::string repeatCommand;
    std::string shrunkFile;
    Traits traits;
    /// Of a case that failed or is inconclusive.
    Exhibit exhibit;

    /// Of the whole case, and for a benchmark, of one dispatch.
    double seconds = 0;
    std::optional<double> medianSeconds;
    double fastestSeconds = 0;
    Index repeats = 0;

    /// Passed, so far.
    static Outcome of(const format::Case& testCase);
    void fail(const std::string& reason, Failure kind = Failure::Wrong);
    /// For a valid case whose result is an error.
    void failWith(const format::Result& result);
    void skip(std::string reason);
    /// Takes in a comparison of the outputs, and fails with `reason` if that failed.
    void record(oracle::Verdict compared, const std::string& reason);
};

/// "E_INVALIDARG: <message>"
std::string describeError(const format::Result& result);

/// The kind of failure that an error is, where the case does not expect it.
Failure failureOf(std::string_view error);

/// Everything known about a verdict: the message, then indented lines of plain text. Of a pass, its figures.
std::string explanationOf(const Outcome& outcome);

} // namespace dmlref::conformance
