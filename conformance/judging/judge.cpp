#include "judging/judge.h"

#include "judging/ask_oracle.h"
#include "judging/compare_values.h"

#include <algorithm>

namespace dmlref::conformance {
namespace {

using format::Buffers;
using format::Case;
using format::Result;

oracle::Verdict compareAll(const Case& testCase, const Buffers& actual, const Buffers& expected,
                           const std::optional<format::Tolerance>& tolerance) {
    oracle::Verdict verdict;
    for (const Slot& slot : testCase.outputSlots()) {
        if (expected.contains(slot.name)) {
            verdict.tensors.push_back(compareValues(slot, actual.at(slot.name), expected.at(slot.name), tolerance));
        }
    }
    return verdict;
}

/// Calls `visit(output's name, offset)` for each element that the case does not want compared.
template <typename Visit>
void forEachIgnored(const Case& testCase, const Visit& visit) {
    for (const auto& [name, expected] : testCase.expected) {
        for (Index offset = 0; offset < std::ssize(expected.ignored); ++offset) {
            if (expected.isIgnored(offset)) {
                visit(name, offset);
            }
        }
    }
}

/// Returns whether the result has every output. A null in one counts as an element that was never written.
bool completeOutputs(const Case& testCase, Result& result, Outcome& outcome) {
    bool hasAll = true;
    for (const Slot& slot : testCase.outputSlots()) {
        if (slot.tensor != nullptr && !result.outputs.contains(slot.name)) {
            outcome.fail("the result has no " + slot.name);
            hasAll = false;
        }
    }
    for (auto& [name, output] : result.outputs) {
        for (Index offset = 0; offset < std::ssize(output.ignored); ++offset) {
            if (output.isIgnored(offset)) {
                output.set(offset, poisonAt(output.type, offset));
            }
        }
    }
    return hasAll;
}

} // namespace

Options JudgeOptions::options() {
    const Option profiles{"--profile", &profile, "The arithmetic that the backend may use: " + oracle::Profile::help()};
    return {profiles, {"--exact", &exact, "Demand the reference's bits; of the reference itself, the expected bits"}};
}

std::vector<std::string> JudgeOptions::arguments() const {
    std::vector<std::string> words(exact ? 1 : 0, "--exact");
    if (profile != JudgeOptions().profile) {
        words.insert(words.end(), {"--profile", profile});
    }
    return words;
}

std::string JudgeOptions::description() const {
    return exact ? "exact bits" : "profile " + profile;
}

std::string describeError(const Result& result) {
    return result.error + (result.message.empty() ? "" : ": " + result.message);
}

Outcome Judge::judge(const Case& testCase, Result result, bool isFromReference) {
    Outcome outcome = Outcome::of(testCase);
    if (!result.unsupported.empty()) {
        outcome.status = Status::Skip;
        outcome.message = result.unsupported;
        return outcome;
    }
    if (!testCase.error.empty() || !result.error.empty()) {
        judgeRefusal(testCase, result, isFromReference, outcome);
        return outcome;
    }
    requireInputs(testCase);
    for (const std::string& name : result.overruns) {
        outcome.fail("wrote past the tensor " + name);
    }
    if (!completeOutputs(testCase, result, outcome)) {
        return outcome;
    }
    const bool hasOwnAnswer = isFromReference && !testCase.expected.empty();
    if (hasOwnAnswer && (options_.exact || testCase.tolerance)) {
        outcome.record(
            compareAll(testCase, result.outputs, testCase.expected, options_.exact ? std::nullopt : testCase.tolerance),
            options_.exact ? "not the expected bits" : "outside the case's tolerance");
    } else if (options_.exact && !isFromReference) {
        Buffers reference = referenceOutputs(testCase);
        forEachIgnored(testCase, [&](const std::string& name, Index offset) { reference.at(name).ignore(offset); });
        outcome.record(compareAll(testCase, result.outputs, reference, std::nullopt), "not the reference's bits");
    } else {
        judgeByOracle(testCase, std::move(result.outputs), outcome);
    }
    return outcome;
}

void Judge::judgeRefusal(const Case& testCase, const Result& result, bool isFromReference, Outcome& outcome) {
    outcome.backendError = result.error;
    if (testCase.error.empty()) {
        outcome.fail("failed with " + describeError(result));
    } else if (result.error != testCase.error) {
        outcome.fail(fmt::format("expected {}, but {}", testCase.error,
                                 result.error.empty() ? "the desc was accepted" : "got " + describeError(result)));
        if (const std::string rule = isFromReference ? "" : runReference(testCase).message; !rule.empty()) {
            outcome.fail("the reference says: " + rule);
        }
    }
}

void Judge::judgeByOracle(const Case& testCase, Buffers outputs, Outcome& outcome) {
    const oracle::Profile profile = oracle::Profile::parse(options_.profile);
    const auto hasIgnored = [](const auto& expected) { return !expected.second.ignored.empty(); };
    if (std::any_of(testCase.expected.begin(), testCase.expected.end(), hasIgnored)) {
        const Buffers reference = referenceOutputs(testCase);
        forEachIgnored(testCase, [&](const std::string& name, Index offset) {
            outputs.at(name).set(offset, reference.at(name).at(offset));
        });
    }
    const bool passed = outcome.record(askOracle(testCase, outputs, profile), "outside the error bound");
    if (!passed || testCase.tolerance || testCase.expected.empty()) {
        return;
    }
    // The oracle works from the inputs alone. Expected values that no tolerance ties to the reference must pass it too.
    for (const auto& [name, expected] : testCase.expected) {
        for (Index offset = 0; offset < expected.count; ++offset) {
            if (!expected.isIgnored(offset)) {
                outputs.at(name).set(offset, expected.at(offset));
            }
        }
    }
    outcome.record(askOracle(testCase, outputs, profile),
                   "the case's own expected values, judged as a result, are outside the error bound");
}

Result Judge::runReference(const Case& testCase) {
    if (!reference_) {
        reference_ = openStrictReference(maxCaseBytes_);
    }
    return reference_->run(testCase);
}

Buffers Judge::referenceOutputs(const Case& testCase) {
    Result result = runReference(testCase);
    if (!result.error.empty()) {
        throw InvalidArgument("the reference failed with " + describeError(result));
    }
    return std::move(result.outputs);
}

} // namespace dmlref::conformance
