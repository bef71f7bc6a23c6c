#include "backends/backend.h"
#include "command/program.h"
#include "command/terminal.h"
#include "format/allowed_folders.h"
#include "format/names.h"
#include "format/result_file.h"
#include "judging/compare_values.h"
#include "judging/outcome.h"

#include <algorithm>

namespace dmlref::conformance {
namespace {

using format::Buffers;
using format::Case;
using format::Result;

enum class Finding { Confirmed, Refuted, Open };

struct Row {
    Finding finding;
    /// What the backend does, where that is not our reading.
    std::string seen;
};

bool matches(const Case& point, const Buffers& actual, const Buffers& values) {
    const std::vector<Slot> slots = point.outputSlots();
    return std::all_of(slots.begin(), slots.end(), [&](const Slot& slot) {
        return !values.contains(slot.name) ||
               compareValues(slot, actual.at(slot.name), values.at(slot.name), point.tolerance).passed();
    });
}

/// `otherReadings` has the outputs of each by its text.
Row rowOf(const Case& point, const Result& result, const std::optional<format::Json>& otherReadings) {
    if (!point.error.empty() && isRefusal(result.error)) {
        return {Finding::Confirmed};
    }
    if (!result.error.empty()) {
        return {isRefusal(result.error) ? Finding::Refuted : Finding::Open, "it fails with " + describeError(result)};
    }
    if (!result.unsupported.empty()) {
        return {Finding::Open, result.unsupported};
    }
    if (!point.error.empty()) {
        return {Finding::Refuted, "it accepts the desc"};
    }
    std::vector<std::string> values;
    for (const auto& expected : point.expected) {
        const auto output = result.outputs.find(expected.first);
        if (output == result.outputs.end() || !output->second.ignored.empty()) {
            return {Finding::Open, "the result lacks values of " + expected.first};
        }
        values.push_back(expected.first + " is " + format::bufferJson(output->second));
    }
    if (matches(point, result.outputs, point.expected)) {
        return {Finding::Confirmed};
    }
    for (const std::string& reading : otherReadings ? otherReadings->keys() : std::vector<std::string>()) {
        if (matches(point, result.outputs, format::readBuffers((*otherReadings)[reading], point.outputSlots(), {}))) {
            return {Finding::Refuted, reading};
        }
    }
    return {Finding::Refuted, "no known reading: " + format::joined(values)};
}

/// The table is Markdown, and a backend's text must stay text in it.
std::string cell(std::string_view text) {
    std::string escaped;
    for (const char letter : printable(text)) {
        escaped += std::string_view("\\|<[`*&").find(letter) != std::string_view::npos ? "\\" : "";
        escaped += letter == '\n' ? ' ' : letter;
    }
    return escaped;
}

class SettleCommand : public Command {
public:
    std::string summary() const override { return "Find out how a DirectML reads the points that are not documented"; }

    Options options() override {
        return Options{{"RESULTS", &results_, "A result file for the shipped points, in place of --backend"}} +
               backend_.options();
    }

    int run() override {
        require(results_.empty() != backend_.backend.empty(), "--backend",
                backend_.backend.empty() ? "not given" : backend_.backend, "give either it or a result file");
        if (!results_.empty()) {
            const format::ResultFile file(results_);
            format::AllowedFolders allowed;
            allowed.addFolderOf(results_);
            return settle(file.backend(), [&](const Case& point) {
                return file.load(point, [&](const format::Path& source) { allowed.require(source); })
                    .value_or(Result{.unsupported = "no result"});
            });
        }
        const std::unique_ptr<Backend> backend = backend_.open();
        const int status = settle(backend->description(), [&](const Case& point) { return backend->run(point); });
        const std::string trouble = backend->close();
        if (!trouble.empty()) {
            warn(trouble);
        }
        return worseStatus(status, trouble.empty() ? exitSuccess : exitCaseFailed);
    }

private:
    static int settle(const std::string& backend, const std::function<Result(const Case&)>& resultOf) {
        const format::Path folder = shippedFolder("points");
        const format::Json otherReadings = format::Json::read(folder / "other-readings.json");
        std::map<Finding, Index> counts;
        print("| point | our reading | finding | what the backend does |\n| --- | --- | --- | --- |\n");
        for (const Case& point : format::readCases(folder / "cases.json")) {
            constexpr const char* words[] = {"confirmed", "**refuted**", "open"};
            const Row row = rowOf(point, resultOf(point), otherReadings.find(point.name));
            ++counts[row.finding];
            print(fmt::format("| {} | {} | {} | {} |\n", point.name, cell(point.note),
                              words[static_cast<int>(row.finding)], cell(row.seen)));
        }
        print(fmt::format("\n{} confirmed, {} refuted, {} open{}\n", counts[Finding::Confirmed],
                          counts[Finding::Refuted], counts[Finding::Open],
                          backend.empty() ? "" : " (" + cell(backend) + ')'));
        return counts[Finding::Refuted] > 0     ? exitCaseFailed
               : counts[Finding::Confirmed] > 0 ? exitSuccess
                                                : exitTrouble;
    }

    std::string results_;
    BackendOptions backend_{.backend = ""};
};

} // namespace

std::unique_ptr<Command> settleCommand() {
    return std::make_unique<SettleCommand>();
}

} // namespace dmlref::conformance
