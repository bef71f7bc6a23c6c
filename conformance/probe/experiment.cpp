#include "probe/experiment.h"

#include "command/terminal.h"
#include "generate/random.h"
#include "oracle/oracle.h"

namespace dmlref::probe {
namespace {

using model::Allowance;
using model::Allowances;

std::vector<oracle::Bytes> inputsOf(const format::Case& testCase) {
    std::vector<oracle::Bytes> inputs;
    for (const Slot& slot : testCase.inputSlots()) {
        inputs.push_back(slot.tensor == nullptr ? oracle::Bytes() : testCase.inputs.at(slot.name).bytes);
    }
    return inputs;
}

oracle::Verdict judged(const format::Case& testCase, const Values& output, Allowances allowances) {
    format::Buffers buffers;
    std::vector<oracle::OutputBuffer> outputs;
    auto value = output.begin();
    for (const Slot& slot : testCase.outputSlots()) {
        format::Buffer& buffer = buffers[slot.name];
        if (slot.tensor != nullptr) {
            buffer = format::Buffer::of(*slot.tensor);
        }
        for (Index offset = 0; offset < buffer.count; ++offset) {
            buffer.set(offset, Scalar::of(buffer.type, *value++));
        }
        outputs.push_back({buffer.bytes, {}, false});
    }
    return oracle::judge(*testCase.desc, inputsOf(testCase), outputs, oracle::Profile(allowances));
}

} // namespace

Experiment::Experiment(OperatorType type, const Tensors& tensors, std::string_view fields) {
    std::string members(fields);
    for (const auto& [name, tensor] : tensors) {
        members.insert(0, fmt::format(R"("{}": {{"DataType": "{}", "Sizes": {}}}{})", name, tensor.type,
                                      toString(tensor.sizes), members.empty() ? "" : ", "));
    }
    const char* name = schemaOf(type).name;
    const std::string text = fmt::format(R"({{"name": "{0}/probe-{1}", "type": "{0}", "desc": {{{2}}}}})", name,
                                         tensors[0].second.type, members);
    case_ = format::readCase(format::Json::parse(text), {});
    for (const Slot& slot : case_.inputSlots()) {
        if (slot.tensor != nullptr) {
            case_.inputs[slot.name] = format::Buffer::of(*slot.tensor);
        }
    }
}

void Experiment::set(const std::string& input, Index offset, double value) {
    format::Buffer& buffer = case_.inputs.at(input);
    buffer.set(offset, Scalar::of(buffer.type, value));
}

void Experiment::fill(const std::string& input, FunctionRef<double(Index)> valueAt) {
    format::Buffer& buffer = case_.inputs.at(input);
    for (Index offset = 0; offset < buffer.count; ++offset) {
        buffer.set(offset, Scalar::of(buffer.type, valueAt(offset)));
    }
}

void Experiment::fillAtRandom(double reach) {
    for (const auto& input : case_.inputs) {
        generate::Random random(1, input.first);
        fill(input.first, [&](Index) { return random.uniform(-reach, reach); });
    }
}

Values Experiment::exact() const {
    Values values;
    for (const oracle::ElementLimits& output : oracle::limitsOf(*case_.desc, inputsOf(case_))) {
        values.insert(values.end(), output.exact.begin(), output.exact.end());
    }
    return values;
}

Values Subject::run(const Experiment& experiment) {
    conformance::throwIfInterrupted();
    const format::Result result = backend_.run(experiment.asCase());
    Values values;
    for (const Slot& slot : experiment.asCase().outputSlots()) {
        if (slot.tensor == nullptr) {
            continue;
        }
        const auto found = result.outputs.find(slot.name);
        if (found == result.outputs.end()) {
            throw NoResult(result.error.empty() ? "it gave no " + slot.name : result.error + ": " + result.message,
                           result.unsupported.empty() && !conformance::isRefusal(result.error));
        }
        for (Index offset = 0; offset < found->second.count; ++offset) {
            values.push_back(found->second.at(offset).as<double>());
        }
    }
    return values;
}

std::string Subject::confirm(const Experiment& experiment, const Values& output, const Scope& scope,
                             Allowances measured) {
    const format::Case& testCase = experiment.asCase();
    if (const oracle::Verdict verdict = judged(testCase, output, measured); verdict.status() == oracle::Status::Fail) {
        if (verdict.passesUnder.empty()) {
            faults_.push_back(fmt::format("{} {}: the error is {:.3g} times the limit of {}, and no known shortcut "
                                          "explains it",
                                          testCase.operatorName(), scope.type, verdict.errorOverBound(),
                                          measured.text()));
            return std::string(wrong);
        }
        measured = measured | oracle::Profile::parse(verdict.passesUnder).inForce(*testCase.desc);
    }
    // An approximate function serves wherever the function does: fused, or in a softmax.
    const Allowances local = measured.without(
        {Allowance::TanhGelu, Allowance::ApproximateTanh, Allowance::ApproximateExp, Allowance::ApproximateDivision});
    declare(scope, local);
    declare({{}, scope.type}, measured.without(local));
    return measured.text();
}

void Subject::declare(const Scope& scope, Allowances allowances) {
    std::string selectors;
    for (const OperatorType type : scope.operators) {
        selectors += std::string(schemaOf(type).name) + ' ';
    }
    profile_ = profile_ | oracle::Profile::parse(fmt::format("{}{}: {}", selectors, scope.type, allowances.text()));
}

void Subject::attempt(const std::string& label, DataType type, FunctionRef<void()> measure) {
    try {
        measure();
    } catch (const NoResult& reason) {
        if (reason.isBreakdown) {
            faults_.push_back(fmt::format("{} {}: {}", label, type, reason.what()));
        } else {
            lacking_[type].push_back(label);
        }
    }
}

std::string roundingName(bool positiveGrew, bool negativeGrew) {
    if (positiveGrew == negativeGrew) {
        return std::string(positiveGrew ? toNearest : "toward zero");
    }
    return positiveGrew ? "up" : "down";
}

std::string subnormalsName(bool keepsInputs, bool keepsResults) {
    if (keepsInputs == keepsResults) {
        return keepsInputs ? "kept" : "flushed";
    }
    return keepsInputs ? "results flushed" : "inputs flushed";
}

} // namespace dmlref::probe
