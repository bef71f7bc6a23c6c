#pragma once

#include "backends/backend.h"
#include "judging/outcome.h"
#include "oracle/profile.h"

namespace dmlref::conformance {

/// The flags that say how strictly to judge.
struct JudgeOptions {
    /// Text for oracle::Profile, or a file of it. Empty for what the backend declares.
    std::string profile;
    bool exact = false;
    bool allowsInconclusive = false;

    Options options();
    /// The flags again, for a command that repeats a failure.
    std::vector<std::string> arguments() const;
};

class Judge {
public:
    /// --profile takes the place of what the backend has declared. Throws InvalidArgument or FormatError for a bad one.
    explicit Judge(JudgeOptions options, Index maxCaseBytes = format::defaultMaxCaseBytes,
                   const std::string& declaredProfile = "");

    const JudgeOptions& options() const { return options_; }
    const oracle::Profile& profile() const { return profile_; }
    /// "profile default", or "exact bits".
    const std::string& description() const { return description_; }

    /// A case's own tolerance binds the reference; all else is held to the oracle's bounds.
    /// Throws FormatError or InvalidArgument when the case itself is at fault.
    Outcome judge(const format::Case& testCase, format::Result result, bool isFromReference = false);

private:
    void judgeOutputs(const format::Case& testCase, format::Buffers outputs, bool isFromReference, Outcome& outcome);
    void judgeRefusal(const format::Case& testCase, const format::Result& result, bool isFromReference,
                      Outcome& outcome);
    void judgeByOracle(const format::Case& testCase, format::Buffers outputs, Outcome& outcome);
    format::Result runReference(const format::Case& testCase);
    format::Buffers referenceOutputs(const format::Case& testCase);

    JudgeOptions options_;
    Index maxCaseBytes_;
    oracle::Profile profile_;
    std::string description_;
    /// Opened when first needed.
    std::unique_ptr<Backend> reference_;
};

} // namespace dmlref::conformance
