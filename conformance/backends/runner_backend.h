// A backend in another process, which gets a case per line and answers with a result per line.
// docs/testing-a-backend.md describes the protocol.
#pragma once

#include "backends/backend.h"

namespace dmlref::conformance {

constexpr std::string_view runnerTag = "dmlref-runner/1";
/// A runner that asks for .npy files gets a tensor as one from this size on.
constexpr Index runnerNpyFromElements = 1024;

/// Starts the runner, and throws when it does not greet. After a crash or a hang, the next case starts it again.
std::unique_ptr<Backend> makeRunnerBackend(std::string command, double timeoutSeconds);

} // namespace dmlref::conformance
