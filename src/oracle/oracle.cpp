#include "oracle/oracle.h"

#include "oracle/bounds/rules.h"
#include "oracle/causes.h"
#include "oracle/examine.h"
#include "oracle/readings.h"

#include <cstring>

namespace dmlref::oracle {
namespace {

struct Question {
    const OperatorDesc& desc;
    std::span<const Bytes> inputs;
    std::span<const OutputBuffer> outputs;
    Effort effort;
};

bool valuesPass(const Trial& trial) {
    return std::all_of(trial.outputs().begin(), trial.outputs().end(),
                       [](auto& check) { return assess(check).passed(); });
}

/// A copy of a FLOAT32 buffer with zeros for its subnormals; empty when it has none.
std::vector<std::byte> flushedCopy(Bytes bytes) {
    constexpr std::uint32_t signBit = 0x8000'0000;
    std::vector<std::byte> copy;
    for (std::size_t at = 0; at + sizeof(float) <= bytes.size(); at += sizeof(float)) {
        std::uint32_t bits = 0;
        std::memcpy(&bits, &bytes[at], sizeof bits);
        if (std::fpclassify(std::bit_cast<float>(bits)) == FP_SUBNORMAL) {
            if (copy.empty()) {
                copy.assign(bytes.begin(), bytes.end());
            }
            bits &= signBit;
            std::memcpy(&copy[at], &bits, sizeof bits);
        }
    }
    return copy;
}

/// Arithmetic may read float32 subnormals as 0. This settles the elements that are right for inputs read that way.
void allowFlushedInputs(Trial& trial, const Question& question, Profile profile) {
    const std::vector<Slot> slots = slotsOf(question.desc, FieldKind::Input);
    std::vector<std::vector<std::byte>> copies(slots.size());
    std::vector<Bytes> inputs(question.inputs.begin(), question.inputs.end());
    bool anyFlushed = false;
    for (std::size_t i = 0; i < slots.size(); ++i) {
        if (slots[i].tensor != nullptr && slots[i].tensor->type == DataType::Float32) {
            copies[i] = flushedCopy(inputs[i]);
            inputs[i] = copies[i].empty() ? inputs[i] : copies[i];
            anyFlushed = anyFlushed || !copies[i].empty();
        }
    }
    if (!anyFlushed) {
        return;
    }
    Trial flushed(question.desc, inputs, question.outputs, profile);
    examine(flushed, question.effort);
    for (std::size_t output = 0; output < trial.outputs().size(); ++output) {
        OutputCheck& check = trial.outputs()[output];
        check.forEachOpen(64, [&](Index i, const Dims&) {
            const double ratio = errorOverBound(flushed.outputs()[output], i);
            if (ratio <= 1 && ratio < errorOverBound(check, i)) {
                check.settle(i);
            }
        });
    }
}

/// Examines the trial, and tells whether its values pass.
bool decide(Trial& trial, const Question& question, Profile profile) {
    examine(trial, question.effort);
    if (!trial.anyOpen() || valuesPass(trial)) {
        return true;
    }
    if (ruleFor(question.desc).work != Work::Moves) {
        allowFlushedInputs(trial, question, profile);
    }
    return valuesPass(trial);
}

/// "passes under the ... profile", for the strictest profile where that is so.
std::optional<std::string> looserProfileThatPasses(const Question& question, Profile profile) {
    const Rule& rule = ruleFor(question.desc);
    for (const Profile looser : {Profile::Tf32, Profile::Half}) {
        if (looser <= profile || rule.work != Work::Computes || (looser == Profile::Tf32 && !rule.multipliesMatrices)) {
            continue;
        }
        Trial trial(question.desc, question.inputs, question.outputs, looser);
        if (decide(trial, question, looser)) {
            return fmt::format("passes under the {} profile (--profile {})",
                               looser == Profile::Tf32 ? "TF32" : "half-precision", nameOf(looser));
        }
    }
    return std::nullopt;
}

Verdict answer(const Question& question, Profile profile) {
    Trial trial(question.desc, question.inputs, question.outputs, profile);
    const bool valuesAreRight = decide(trial, question, profile);
    const auto looser = valuesAreRight ? std::nullopt : looserProfileThatPasses(question, profile);

    Verdict verdict;
    const std::vector<Slot> slots = slotsOf(question.desc, FieldKind::Output);
    for (std::size_t slot = 0; slot < slots.size(); ++slot) {
        if (slots[slot].tensor != nullptr) {
            const OutputCheck& check = trial.outputs()[verdict.tensors.size()];
            TensorVerdict& tensor =
                verdict.tensors.emplace_back(verdictOn(check, *slots[slot].tensor, question.outputs[slot]));
            if (looser && !tensor.errorOverBound.empty()) {
                tensor.likelyCauses.push_back(*looser);
            }
        }
    }
    if (!valuesAreRight) {
        verdict.readings = readingsTouchedBy(trial);
    }
    return verdict;
}

} // namespace

void boundOpenElements(Trial& trial) {
    for (OutputCheck& check : trial.outputs()) {
        check.prepareBounds();
    }
    if (const auto bound = ruleFor(trial.desc()).bound) {
        bound(trial);
    }
}

void examine(Trial& trial, Effort effort) {
    const auto shortcut = ruleFor(trial.desc()).shortcut;
    if (shortcut != nullptr && effort == Effort::Least) {
        shortcut(trial);
    }
    for (OutputCheck& check : trial.outputs()) {
        check.settleEqual();
    }
    if (trial.anyOpen()) {
        boundOpenElements(trial);
    }
}

TensorVerdict verdictOn(const OutputCheck& check, const TensorDesc& tensor, const OutputBuffer& buffer) {
    TensorVerdict verdict = assess(check);
    verdict.likelyCauses = likelyCauses(check, verdict, buffer.initial);
    const StrayBytes stray = findStrayBytes(tensor, buffer);
    verdict.strayBytes = stray.inGaps + stray.pastEnd;
    for (const auto& [count, where] :
         {std::pair(stray.inGaps, "between the tensor's strides"), {stray.pastEnd, "past the tensor"}}) {
        if (count > 0) {
            verdict.likelyCauses.insert(verdict.likelyCauses.begin(), fmt::format("wrote {} ({} bytes)", where, count));
        }
    }
    return verdict;
}

Verdict judge(const OperatorDesc& desc, std::span<const Bytes> inputs, std::span<const OutputBuffer> outputs,
              Profile profile, Effort effort) {
    Verdict verdict;
    onOracleThreads(Precision::Reference, [&] { verdict = answer({desc, inputs, outputs, effort}, profile); });
    return verdict;
}

Verdict judge(const OperatorDesc& desc, std::span<const Bytes> inputs, std::span<const OutputBuffer> outputs,
              Profile profile) {
    return judge(desc, inputs, outputs, profile, Effort::Least);
}

} // namespace dmlref::oracle
