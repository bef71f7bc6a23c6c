#pragma once

#include "command/command.h"
#include "format/case_file.h"

namespace dmlref::conformance {

/// Outputs and their surroundings hold this byte before a dispatch. As any float it is huge but finite, so it matches
/// no likely result, not even a NaN.
constexpr std::byte poison{0x7b};

/// What an element of a poisoned buffer reads as.
Scalar poisonAt(DataType type, Index offset);

/// The error of a case on which the runner crashed, hung or gave an unreadable answer.
constexpr std::string_view runnerFailed = "RUNNER_FAILED";
/// The error of a case that never reached the backend.
constexpr std::string_view notRun = "NOT_RUN";

/// Whether a result's error is a backend's considered answer to a desc, and no breakdown.
bool isRefusal(std::string_view error);

/// Something that runs cases.
class Backend {
public:
    virtual ~Backend() = default;

    /// "dmlref 0.1.0, reference, AVX2, 7 threads"
    virtual std::string description() const = 0;
    /// Whether a case's own tolerance binds it.
    virtual bool isReference() const { return false; }
    /// The arithmetic that it says it uses, as --profile takes it; may be empty.
    virtual std::string declaredProfile() const { return {}; }
    /// A refusal, a removed device or a crash is a result, after which the next case can run. Throws FormatError when
    /// the case lacks an input or is too large.
    virtual format::Result run(const format::Case& testCase) = 0;
    /// Ends the work, after the last case. Says what went wrong in that, if anything did.
    [[nodiscard]] virtual std::string close() { return {}; }
};

class DirectMlBackend;

/// The flags that choose a backend.
struct BackendOptions {
    /// "reference", "directml", or a runner's command.
    std::string backend = "reference";
    std::string library;
    std::string adapter;
    bool debugLayer = false;
    double timeoutSeconds = 60;

    Options options();
    /// The flags again, for a command that repeats a failure.
    std::vector<std::string> arguments() const;
    bool isRunner() const;
    std::unique_ptr<Backend> open(Index maxCaseBytes = format::defaultMaxCaseBytes) const;
    /// For a backend that is no runner.
    std::unique_ptr<DirectMlBackend> openDirectMl(Index maxCaseBytes) const;
};

/// The reference in float64 on the host device, whatever the environment says.
std::unique_ptr<Backend> openStrictReference(Index maxCaseBytes);

/// Throws FormatError for an input that has no values.
void requireInputs(const format::Case& testCase);

/// What an output's buffer holds before the dispatch, if the case says so: its own values, or an input's, in place.
const format::Buffer* initialValues(const format::Case& testCase, const std::string& output);

} // namespace dmlref::conformance
