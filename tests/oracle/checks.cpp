#include "checks.h"

#include "format/desc_json.h"
#include "ops/operator.h"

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

format::Case rowSums(DataType type, Index rows, const Values& values) {
    return caseOf("REDUCE",
                  fmt::format(R"("Function": "SUM", "Axes": [1], "InputTensor": {}, "OutputTensor": {})",
                              tensor(type, {rows, std::ssize(values) / rows}), tensor(type, {rows, 1})),
                  {{"InputTensor", values}});
}

Values tabulate(Index count, FunctionRef<double(Index)> function) {
    Values values;
    for (Index i = 0; i < count; ++i) {
        values.push_back(static_cast<float>(function(i)));
    }
    return values;
}

format::Case product(Index size, const Values& a, const Values& b, DataType type) {
    const std::string operand = tensor(type, {size, std::ssize(a) / size});
    return caseOf("GEMM",
                  fmt::format(R"("ATensor": {0}, "BTensor": {0}, "OutputTensor": {1}, "TransA": "NONE",
                                 "TransB": "TRANSPOSE", "Alpha": 1, "Beta": 0)",
                              operand, tensor(type, {size, size})),
                  {{"ATensor", a}, {"BTensor", b}});
}

format::Case unary(std::string_view type, DataType dataType, const Values& x, std::string_view fields) {
    return caseOf(
        type, fmt::format(R"("InputTensor": {0}, "OutputTensor": {0}, {1})", tensor(dataType, {std::ssize(x)}), fields),
        {{"InputTensor", x}});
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
    Executor({.threads = 1, .precision = precision}).run([&] { op.run(inputs, outputs); });
    return buffers;
}

namespace {

oracle::Bytes bytesOf(const format::Buffers& buffers, const Slot& slot) {
    return buffers.contains(slot.name) ? oracle::Bytes(buffers.at(slot.name).bytes) : oracle::Bytes();
}

} // namespace

std::vector<oracle::Bytes> inputsOf(const format::Case& testCase) {
    std::vector<oracle::Bytes> inputs;
    for (const Slot& slot : testCase.inputSlots()) {
        inputs.push_back(bytesOf(testCase.inputs, slot));
    }
    return inputs;
}

Verdict verdictOn(const format::Case& testCase, const format::Buffers& outputs, const Profile& profile) {
    std::vector<oracle::OutputBuffer> results;
    for (const Slot& slot : testCase.outputSlots()) {
        results.push_back({bytesOf(outputs, slot), bytesOf(testCase.inputs, slot), false});
    }
    return testCase.graph ? oracle::judgeGraph(*testCase.graph, inputsOf(testCase), results, profile)
                          : oracle::judge(*testCase.desc, inputsOf(testCase), results, profile);
}

Verdict verdictOn(const format::Case& testCase, const Values& output, const Profile& profile) {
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
