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
void allowFlushedInputs(Trial& trial, const Question& question, const Profile& profile) {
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
bool decide(Trial& trial, const Question& question, const Profile& profile) {
    examine(trial, question.effort);
    if (!trial.anyOpen() || valuesPass(trial)) {
        return true;
    }
    if (ruleFor(question.desc).work != Work::Moves) {
        allowFlushedInputs(trial, question, profile);
    }
    return valuesPass(trial);
}

std::string looserProfileThatPasses(const Question& question, const Profile& profile) {
    for (const char* name : {"tf32", "half"}) {
        const Profile looser = profile | Profile::parse(name);
        Trial trial(question.desc, question.inputs, question.outputs, looser);
        if (decide(trial, question, looser)) {
            return looser.text();
        }
    }
    return "";
}

Verdict answer(const Question& question, const Profile& profile) {
    Trial trial(question.desc, question.inputs, question.outputs, profile);
    const bool valuesAreRight = decide(trial, question, profile);
    Verdict verdict{.arithmetic = profile.inForce(question.desc).text(),
                    .passesUnder = valuesAreRight ? "" : looserProfileThatPasses(question, profile)};
    const std::vector<Slot> slots = slotsOf(question.desc, FieldKind::Output);
    for (std::size_t slot = 0; slot < slots.size(); ++slot) {
        if (slots[slot].tensor != nullptr) {
            const OutputCheck& check = trial.outputs()[verdict.tensors.size()];
            verdict.tensors.emplace_back(verdictOn(check, *slots[slot].tensor, question.outputs[slot]));
        }
    }
    if (!valuesAreRight) {
        for (const std::string& text : readingsTouchedBy(trial)) {
            verdict.readings.push_back({question.desc.schema->name, text});
        }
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
              const Profile& profile, Effort effort) {
    Verdict verdict;
    onOracleThreads(Precision::Reference, [&] { verdict = answer({desc, inputs, outputs, effort}, profile); });
    return verdict;
}

Verdict judge(const OperatorDesc& desc, std::span<const Bytes> inputs, std::span<const OutputBuffer> outputs,
              const Profile& profile) {
    return judge(desc, inputs, outputs, profile, Effort::Least);
}

std::vector<ElementLimits> limitsOf(const OperatorDesc& desc, std::span<const Bytes> inputs, const Profile& profile) {
    std::vector<std::vector<std::byte>> zeros;
    std::vector<OutputBuffer> outputs;
    for (const Slot& slot : slotsOf(desc, FieldKind::Output)) {
        outputs.push_back({zeros.emplace_back(slot.tensor == nullptr ? 0 : slot.tensor->totalBytes)});
    }
    std::vector<ElementLimits> all;
    onOracleThreads(Precision::Reference, [&] {
        Trial trial(desc, inputs, outputs, profile);
        boundOpenElements(trial);
        for (const OutputCheck& check : trial.outputs()) {
            ElementLimits& limits = all.emplace_back(ElementLimits{check.name()});
            for (Index i = 0; i < check.count(); ++i) {
                limits.exact.push_back(check.exactAt(i));
                limits.limit.push_back(check.isUndefined(i) ? INFINITY : check.boundAt(i).error.limit());
            }
        }
    });
    return all;
}

} // namespace dmlref::oracle
