#include "backends/directml_backend.h"
#include "check/suite_run.h"
#include "command/terminal.h"
#include "judging/judge.h"

#include <algorithm>
#include <random>

namespace dmlref::conformance {
namespace {

/// Floats lie in [1/16, 1], and integers in [1, 100] as far as the type allows.
format::Buffer randomPositive(const TensorDesc& tensor, std::minstd_rand& random) {
    format::Buffer buffer = format::Buffer::of(tensor);
    const double highest = static_cast<double>(std::min<std::uint64_t>(100, highestOf(tensor.type)));
    for (Index offset = 0; offset < buffer.count; ++offset) {
        const double unit = static_cast<double>(random()) / (static_cast<double>(random.max()) + 1);
        storeElement(tensor.type, buffer.bytes.data(), offset,
                     isFloat(tensor.type) ? (1 + 15 * unit) / 16 : 1 + highest * unit);
    }
    return buffer;
}

class BenchCommand : public Command {
public:
    std::string summary() const override { return "Time dispatches, from ExecuteCommandLists to the fence"; }

    Options options() override {
        return Options{
                   {"CASES", &paths_, "Case files or folders. Missing inputs are random and positive", "", true},
                   {"--repeats", &settings_.repeats, "Times to run each list (default: for a second, at least 5)", "N"},
                   {"--dispatches", &settings_.dispatchesPerList, "Dispatches in a list; times are for one", "N"}} +
               backend_.options() + suite_.options() + report_.options();
    }

    int run() override {
        constexpr Index mostDispatches = 1'000'000;
        require(settings_.repeats >= 0, "--repeats", settings_.repeats, "it must not be negative");
        require(settings_.dispatchesPerList >= 1 && settings_.dispatchesPerList <= mostDispatches, "--dispatches",
                settings_.dispatchesPerList, "it must be from 1 to {}", mostDispatches);
        require(!backend_.isRunner(), "--backend", backend_.backend, "only reference and directml can be timed");
        const Suite suite(paths_, suite_);
        SuiteRun run(suite, report_);
        run.setRepeatCommand("bench", backend_.arguments());
        const std::unique_ptr<DirectMlBackend> backend = backend_.openDirectMl(suite_.maxCaseBytes());
        run.describe(backend->description(), nullptr);
        run.forEachCase([&](const format::Case& testCase) { return time(testCase, *backend); });
        return run.finish();
    }

private:
    Outcome time(format::Case testCase, DirectMlBackend& backend) const {
        Outcome outcome = Outcome::of(testCase);
        if (!testCase.error.empty()) {
            outcome.skip("an invalid desc cannot be timed");
            return outcome;
        }
        format::requireWithinLimit(testCase, suite_.maxCaseBytes());
        std::minstd_rand random;
        for (const Slot& slot : testCase.inputSlots()) {
            if (slot.tensor != nullptr && bitsOf(slot.tensor->type) != 0 && !testCase.inputs.contains(slot.name)) {
                testCase.inputs[slot.name] = randomPositive(*slot.tensor, random);
            }
        }
        auto [result, seconds] = backend.time(testCase, settings_);
        if (!result.error.empty()) {
            outcome.failWith(result);
        } else if (!result.unsupported.empty()) {
            outcome.skip(result.unsupported);
        } else {
            std::sort(seconds.begin(), seconds.end());
            outcome.repeats = std::ssize(seconds);
            outcome.medianSeconds = (seconds[(seconds.size() - 1) / 2] + seconds[seconds.size() / 2]) / 2;
            outcome.fastestSeconds = seconds.front();
            print(fmt::format("{:<40} {:>12.4f} ms median {:>12.4f} ms fastest {:>6} repeats\n",
                              printable(outcome.name), *outcome.medianSeconds * 1e3, outcome.fastestSeconds * 1e3,
                              outcome.repeats));
        }
        return outcome;
    }

    std::vector<std::string> paths_;
    BenchSettings settings_;
    BackendOptions backend_;
    SuiteOptions suite_;
    ReportOptions report_;
};

} // namespace

std::unique_ptr<Command> benchCommand() {
    return std::make_unique<BenchCommand>();
}

} // namespace dmlref::conformance
