#include "judging/judge.h"

#include "format/names.h"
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

bool hasAllOutputs(const Case& testCase, const Result& result, Outcome& outcome) {
    bool hasAll = true;
    for (const Slot& slot : testCase.outputSlots()) {
        if (slot.tensor != nullptr && !result.outputs.contains(slot.name)) {
            outcome.fail("the result has no " + slot.name, Failure::NoResult);
            hasAll = false;
        }
    }
    return hasAll;
}

/// A null in a result is an element that was never written. Gives each a value, and returns how many there are.
Index fillNulls(const Case& testCase, Buffers& outputs, Scalar (*valueAt)(DataType type, Index offset)) {
    Index count = 0;
    for (const Slot& slot : testCase.outputSlots()) {
        if (slot.tensor == nullptr || outputs.at(slot.name).ignored.empty()) {
            continue;
        }
        format::Buffer& output = outputs.at(slot.name);
        const std::vector<Index> positions = format::elementPositions(*slot.tensor);
        for (Index offset = 0; offset < output.count; ++offset) {
            if (output.isIgnored(offset)) {
                output.set(offset, valueAt(output.type, offset));
                count += positions[offset] >= 0 ? 1 : 0;
            }
        }
    }
    return count;
}

/// No defined element may be both this and the poison.
Scalar farFromPoison(DataType type, Index offset) {
    return isFloat(type) ? Scalar::of<double>(type, NAN)
                         : Scalar{type, poisonAt(type, offset).bits ^ (std::uint64_t{1} << (bitsOf(type) - 1))};
}

/// A preset or a list goes before a file of that name.
std::pair<oracle::Profile, std::string> readProfileOption(const std::string& given) {
    try {
        return {oracle::Profile::parse(given), given};
    } catch (const InvalidArgument& error) {
        if (std::error_code unreadable;
            !std::filesystem::exists(given, unreadable) && given.find_first_of("./\\") == std::string::npos) {
            std::vector<std::string> words = {"default", "tf32", "half", "directml"};
            words.insert(words.end(), model::allowanceNames().begin(), model::allowanceNames().end());
            throw InvalidArgument(fmt::format("--profile: {}{}", error.what(), format::didYouMean(given, words)));
        }
    }
    try {
        const oracle::Profile profile = oracle::Profile::parse(format::readText(given));
        return {profile, fmt::format("{}, from {}", profile.text(), given)};
    } catch (const InvalidArgument& error) {
        throw InvalidArgument(fmt::format("{}: {}", given, error.what()));
    }
}

/// Counts the elements that the case excuses as unconstrained.
void countIgnored(const Case& testCase, oracle::Verdict& verdict) {
    for (const Slot& slot : testCase.outputSlots()) {
        const auto expected = testCase.expected.find(slot.name);
        if (expected == testCase.expected.end() || expected->second.ignored.empty()) {
            continue;
        }
        const std::vector<Index> positions = format::elementPositions(*slot.tensor);
        Index count = 0;
        for (Index offset = 0; offset < std::ssize(positions); ++offset) {
            count += positions[offset] >= 0 && expected->second.isIgnored(offset) ? 1 : 0;
        }
        for (oracle::TensorVerdict& tensor : verdict.tensors) {
            tensor.unconstrained = std::max(tensor.unconstrained, tensor.name == slot.name ? count : 0);
        }
    }
}

} // namespace

Options JudgeOptions::options() {
    return {
        {"--profile", &profile,
         "The arithmetic that the backend may use (default: what it declares): a file, or a list of which each is " +
             oracle::Profile::help(),
         "PROFILE"},
        {"--exact", &exact, "Demand the reference's bits; of the reference itself, the expected bits"},
        {"--allow-inconclusive", &allowsInconclusive, "Exit with 0, not 3, when verdicts are inconclusive"}};
}

std::vector<std::string> JudgeOptions::arguments() const {
    std::vector<std::string> words(exact ? 1 : 0, "--exact");
    if (!profile.empty()) {
        words.insert(words.end(), {"--profile", profile});
    }
    return words;
}

Judge::Judge(JudgeOptions options, Index maxCaseBytes, const std::string& declaredProfile)
    : options_(std::move(options)), maxCaseBytes_(maxCaseBytes), description_("default") {
    if (!options_.profile.empty()) {
        std::tie(profile_, description_) = readProfileOption(options_.profile);
    } else if (!declaredProfile.empty()) {
        try {
            profile_ = oracle::Profile::parse(declaredProfile);
        } catch (const InvalidArgument& error) {
            throw InvalidArgument(fmt::format("what the backend declares: {}", error.what()));
        }
        const bool isOneLine = declaredProfile.find_first_of("\n#") == std::string::npos;
        description_ = (isOneLine ? declaredProfile : profile_.text()) + ", the backend's own";
    }
    description_ = options_.exact ? "exact bits" : "profile " + description_;
}

Outcome Judge::judge(const Case& testCase, Result result, bool isFromReference) {
    Outcome outcome = Outcome::of(testCase);
    for (const std::string& name : result.overruns) {
        outcome.fail("wrote past the tensor " + name);
    }
    if (!result.unsupported.empty() && (result.error.empty() || isRefusal(result.error))) {
        if (result.overruns.empty()) {
            outcome.skip(result.unsupported);
        }
        return outcome;
    }
    if (!testCase.error.empty() || !result.error.empty()) {
        judgeRefusal(testCase, result, isFromReference, outcome);
        return outcome;
    }
    requireInputs(testCase);
    if (!hasAllOutputs(testCase, result, outcome)) {
        return outcome;
    }
    const Index nulls = fillNulls(testCase, result.outputs, poisonAt);
    Buffers otherwise = nulls > 0 ? result.outputs : Buffers();
    judgeOutputs(testCase, std::move(result.outputs), isFromReference, outcome);
    // The poison may happen to be the right value.
    if (nulls > 0 && outcome.status != Status::Fail) {
        fillNulls(testCase, otherwise, farFromPoison);
        Outcome second;
        judgeOutputs(testCase, std::move(otherwise), isFromReference, second);
        if (second.status == Status::Fail) {
            outcome.fail(fmt::format("{} element{} never written", nulls, nulls == 1 ? " was" : "s were"));
        }
    }
    return outcome;
}

void Judge::judgeOutputs(const Case& testCase, Buffers outputs, bool isFromReference, Outcome& outcome) {
    outcome.arithmetic = options_.exact ? "exact bits" : "the case's tolerance";
    const bool hasOwnAnswer = isFromReference && !testCase.expected.empty();
    if (hasOwnAnswer && (options_.exact || testCase.tolerance)) {
        outcome.record(
            compareAll(testCase, outputs, testCase.expected, options_.exact ? std::nullopt : testCase.tolerance),
            options_.exact ? "not the expected bits" : "outside the case's tolerance");
    } else if (options_.exact && !isFromReference) {
        Buffers reference = referenceOutputs(testCase);
        forEachIgnored(testCase, [&](const std::string& name, Index offset) { reference.at(name).ignore(offset); });
        outcome.record(compareAll(testCase, outputs, reference, std::nullopt), "not the reference's bits");
    } else {
        judgeByOracle(testCase, std::move(outputs), outcome);
    }
}

void Judge::judgeRefusal(const Case& testCase, const Result& result, bool isFromReference, Outcome& outcome) {
    if (testCase.error.empty()) {
        outcome.failWith(result);
    } else if (result.error != testCase.error) {
        outcome.backendError = result.error;
        outcome.fail(fmt::format("expected {}, but {}", testCase.error,
                                 result.error.empty() ? "the desc was accepted" : "got " + describeError(result)),
                     failureOf(result.error));
        if (const std::string rule = isFromReference ? "" : runReference(testCase).message; !rule.empty()) {
            outcome.fail("the reference says: " + rule);
        }
    }
}

void Judge::judgeByOracle(const Case& testCase, Buffers outputs, Outcome& outcome) {
    const auto hasIgnored = [](const auto& expected) { return !expected.second.ignored.empty(); };
    if (std::any_of(testCase.expected.begin(), testCase.expected.end(), hasIgnored)) {
        const Buffers reference = referenceOutputs(testCase);
        forEachIgnored(testCase, [&](const std::string& name, Index offset) {
            outputs.at(name).set(offset, reference.at(name).at(offset));
        });
    }
    outcome.record(askOracle(testCase, outputs, profile_), "outside the error bound");
    countIgnored(testCase, outcome.verdict);
    outcome.arithmetic = outcome.verdict.arithmetic;
    outcome.usedHalfFlag = (testCase.executionFlags & format::allowHalfPrecisionFlag) != 0;
    if (outcome.verdict.firstFailure() != nullptr || testCase.tolerance || testCase.expected.empty()) {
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
    if (oracle::Verdict verdict = askOracle(testCase, outputs, profile_); verdict.firstFailure() != nullptr) {
        outcome.record(std::move(verdict),
                       "the case's own expected values, judged as a result, are outside the error bound");
    }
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
