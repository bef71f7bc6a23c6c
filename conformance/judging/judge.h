#pragma once

#include "backends/backend.h"
#include "judging/outcome.h"
#include "oracle/profile.h"

namespace dmlref::conformance {

/// The flags that say how strictly to judge.
struct JudgeOptions {
    std::string profile = "default";
    bool exact = false;

    Options options();
    /// The flags again, for a command that repeats a failure.
    std::vector<std::string> arguments() const;
    /// "profile default", or "exact bits".
    std::string description() const;
};

class Judge {
public:
    explicit Judge(JudgeOptions options, Index maxCaseBytes = format::defaultMaxCaseBytes)
        : options_(std::move(options)), maxCaseBytes_(maxCaseBytes) {}

    /// A case's own tolerance binds the reference; all else is held to the oracle's bounds.
    /// Throws FormatError or InvalidArgument when the case itself is at fault.
    Outcome judge(const format::Case& testCase, format::Result result, bool isFromReference = false);

private:
    void judgeRefusal(const format::Case& testCase, const format::Result& result, bool isFromReference,
                      Outcome& outcome);
    void judgeByOracle(const format::Case& testCase, format::Buffers outputs, Outcome& outcome);
    format::Result runReference(const format::Case& testCase);
    format::Buffers referenceOutputs(const format::Case& testCase);

    JudgeOptions options_;
    Index maxCaseBytes_;
    /// Opened when first needed.
    std::unique_ptr<Backend> reference_;
};

/// "E_INVALIDARG: <message>"
std::string describeError(const format::Result& result);

} // namespace dmlref::conformance
