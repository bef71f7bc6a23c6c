#include "check/shrinker.h"

#include "backends/runner_backend.h"
#include "command/terminal.h"
#include "format/names.h"
#include "generate/shrink.h"

namespace dmlref::conformance {

void Shrinker::shrink(const format::Case& failing, Outcome& outcome) {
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
    const format::Path path = newPathFor(failing.name);
    try {
        format::writeCases(path, std::span(&small, 1));
        outcome.shrunkFile = path.string();
    } catch (const format::FormatError& error) {
        warn(error.what());
    }
}

bool Shrinker::failsLike(const format::Case& candidate, const Outcome& original) {
    throwIfInterrupted();
    const Outcome outcome = judge_.judge(candidate, backend_.run(candidate), backend_.isReference());
    return outcome.status == Status::Fail && outcome.backendError == original.backendError &&
           outcome.verdict.passed() == original.verdict.passed();
}

format::Path Shrinker::newPathFor(const std::string& name) {
    const std::string stem = format::safeFileName(name);
    std::string file = stem + ".json";
    for (Index serial = 2; !usedNames_.insert(format::upperCase(file)).second; ++serial) {
        file = fmt::format("{}-{}.json", stem, serial);
    }
    return folder_ / file;
}

} // namespace dmlref::conformance
