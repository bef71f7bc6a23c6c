#include "checks.h"

#include "format/desc_json.h"

#include <random>

namespace dmlref::test {

format::Case caseOf(std::string_view type, std::string_view desc, const std::map<std::string, Values>& inputs) {
    const format::Json object = format::Json::parse(fmt::format(R"({{"type": "{}", "desc": {{{}}}}})", type, desc));
    format::Case testCase{.name = std::string(type), .desc = format::readOperatorDesc(object["type"], object["desc"])};
    for (const Slot& slot : testCase.inputSlots()) {
        if (slot.tensor != nullptr) {
            testCase.inputs[slot.name] = bufferOf(slot.tensor->type, inputs.at(slot.name));
        }
    }
    return testCase;
}

std::string tensor(DataType type, const std::vector<Index>& sizes) {
    return fmt::format(R"({{"DataType": "{}", "Sizes": {}}})", type, toString(sizes));
}

format::Buffer bufferOf(DataType type, const Values& values) {
    format::Buffer buffer = format::Buffer::of(type, std::ssize(values));
    for (Index i = 0; i < buffer.count; ++i) {
        storeElement(type, buffer.bytes.data(), i, values[i]);
    }
    return buffer;
}

Values valuesOf(const format::Buffer& buffer) {
    Values values;
    for (Index i = 0; i < buffer.count; ++i) {
        values.push_back(buffer.at(i).as<double>());
    }
    return values;
}

Values normalValues(Index count, unsigned seed, double mean, double deviation) {
    std::mt19937 bits(seed);
    const auto uniform = [&] { return (static_cast<double>(bits()) + 0.5) / 0x1p32; };
    Values values(count);
    for (double& value : values) {
        const double radius = std::sqrt(-2 * std::log(uniform()));
        value = static_cast<float>(mean + deviation * radius * std::cos(2 * std::numbers::pi * uniform()));
    }
    return values;
}

format::Buffers outputsOf(const format::Case& testCase, Precision precision) {
    const ops::Operator op(*testCase.desc);
    format::Buffers buffers;
    std::vector<Memory> inputs;
    std::vector<Memory> outputs;
    for (const Slot& slot : op.inputs()) {
        inputs.push_back(
            {slot.tensor == nullptr ? nullptr : const_cast<std::byte*>(testCase.inputs.at(slot.name).bytes.data())});
    }
    for (const Slot& slot : op.outputs()) {
        outputs.emplace_back();
        if (slot.tensor != nullptr) {
            const bool isFilled = testCase.inputs.contains(slot.name);
            buffers[slot.name] = isFilled ? testCase.inputs.at(slot.name) : format::Buffer::of(*slot.tensor);
            outputs.back().data = buffers[slot.name].bytes.data();
        }
    }
    oracle::onOracleThreads(precision, [&] { op.run(inputs, outputs); });
    return buffers;
}

Verdict verdictOn(const format::Case& testCase, const format::Buffers& outputs, Profile profile, Effort effort) {
    const auto bytesOf = [](const format::Buffers& buffers, const Slot& slot) {
        return buffers.contains(slot.name) ? oracle::Bytes(buffers.at(slot.name).bytes) : oracle::Bytes();
    };
    std::vector<oracle::Bytes> inputs;
    std::vector<oracle::OutputBuffer> results;
    for (const Slot& slot : testCase.inputSlots()) {
        inputs.push_back(bytesOf(testCase.inputs, slot));
    }
    for (const Slot& slot : testCase.outputSlots()) {
        results.push_back({bytesOf(outputs, slot), bytesOf(testCase.inputs, slot), false});
    }
    return oracle::judge(*testCase.desc, inputs, results, profile, effort);
}

Verdict verdictOn(const format::Case& testCase, const Values& output, Profile profile) {
    const std::vector<Slot> slots = testCase.outputSlots();
    const Slot& slot =
        *std::find_if(slots.begin(), slots.end(), [](const Slot& each) { return each.tensor != nullptr; });
    return verdictOn(testCase, format::Buffers{{slot.name, bufferOf(slot.tensor->type, output)}}, profile);
}

bool blames(const Verdict& verdict, std::string_view words) {
    const oracle::TensorVerdict* failure = verdict.firstFailure();
    return failure != nullptr && std::any_of(failure->likelyCauses.begin(), failure->likelyCauses.end(),
                                             [&](std::string_view cause) { return cause.find(words) != cause.npos; });
}

} // namespace dmlref::test
