#pragma once

#include "command/command.h"
#include "format/case_file.h"

namespace dmlref::conformance {

/// Outputs and their surroundings hold this byte before a dispatch. As any float it is huge but finite, so it matches
/// no likely result, not even a NaN.
constexpr std::byte poison{0x7b};

/// What an element of a poisoned buffer reads as.
Scalar poisonAt(DataType type, Index offset);

/// Something that runs cases.
class Backend {
public:
    virtual ~Backend() = default;

    /// "dmlref 0.1.0, reference, AVX2, 7 threads"
    virtual std::string description() const = 0;
    /// Whether a case's own tolerance binds it.
    virtual bool isReference() const { return false; }
    /// A refusal, a removed device or a crash is a result, after which the next case can run. Throws FormatError when
    /// the case lacks an input or is too large.
    virtual format::Result run(const format::Case& testCase) = 0;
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
