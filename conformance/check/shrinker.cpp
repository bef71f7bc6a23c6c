#include "check/shrinker.h"

#include "command/terminal.h"
#include "generate/shrink.h"
#include "localize/localizer.h"

namespace dmlref::conformance {
namespace {

/// As when the same failure was shrunk before.
bool holdsOnly(const format::Path& path, const format::Case& small) {
    try {
        if (std::error_code error; !std::filesystem::is_regular_file(path, error)) {
            return false;
        }
        const format::CaseFile file(path);
        return file.size() == 1 && format::caseJson(file.load(0)) == format::caseJson(small);
    } catch (const format::FormatError&) {
        return false;
    }
}

} // namespace

void Shrinker::shrink(const format::Case& failing, std::span<const format::Case> culprits, Outcome& outcome) {
    if (!failing.graph) {
        return shrinkCase(failing, outcome);
    }
    for (const format::Case& culprit : culprits) {
        if (failsLike(culprit, outcome)) {
            return shrinkCase(culprit, outcome);
        }
    }
    warn(failing.name + " is not shrunk: no part of the graph was found to fail by itself");
}

void Shrinker::shrinkCase(const format::Case& failing, Outcome& outcome) {
    const auto stillFails = [&](const format::Case& candidate) { return failsLike(candidate, outcome); };
    // Every crash or hang costs a restart of the runner.
    constexpr Index triesWithRestarts = 40;
    const format::Case small = outcome.backendError == runnerFailed
                                   ? generate::shrink(failing, stillFails, triesWithRestarts)
                                   : generate::shrink(failing, stillFails);
    if (!stillFails(small)) {
        warn(failing.name + " is not shrunk: it fails only now and then, or only by its own expected values");
        return;
    }
    try {
        outcome.shrunkFile = save(small).string();
    } catch (const format::FormatError& error) {
        warn(error.what());
    }
}

bool Shrinker::failsLike(const format::Case& candidate, const Outcome& original) {
    throwIfInterrupted();
    const Outcome outcome = judgeAndLocalize(candidate, backend_.run(candidate), judge_, &backend_).outcome;
    return outcome.status == Status::Fail && outcome.backendError == original.backendError &&
           outcome.failure == original.failure &&
           (outcome.verdict.firstFailure() == nullptr) == (original.verdict.firstFailure() == nullptr);
}

format::Path Shrinker::save(format::Case small) const {
    const std::string name = small.name;
    for (Index serial = 1;; ++serial) {
        const std::string suffix = serial == 1 ? "" : fmt::format("-{}", serial);
        format::Path path = folder_ / (format::safeFileName(name) + suffix + ".json");
        if (suite_.wouldFind(path)) {
            small.name = name + "/shrunk" + suffix; // names are unique within a suite
        }
        if (std::error_code error; !std::filesystem::exists(std::filesystem::symlink_status(path, error))) {
            format::writeCases(path, std::span(&small, 1));
            return path;
        }
        if (holdsOnly(path, small)) {
            return path;
        }
    }
}

} // namespace dmlref::conformance
