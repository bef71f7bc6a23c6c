#include "judging/ask_oracle.h"

#include "backends/backend.h"

#include <algorithm>
#include <deque>

namespace dmlref::conformance {
namespace {

using format::Buffer;
using format::Case;

/// Gives the oracle each output together with what its buffer held before.
class OutputBuffers {
public:
    OutputBuffers(const Case& testCase, const format::Buffers& outputs) : case_(testCase), outputs_(outputs) {}

    oracle::OutputBuffer operator[](const std::string& name) {
        const Buffer& actual = outputs_.at(name);
        const Buffer* given = initialValues(case_, name);
        // Only a backend that dmlref drove itself started from poison, and it matters only where some is left.
        const std::string_view bytes(reinterpret_cast<const char*>(actual.bytes.data()),
                                     bytesOf(actual.type, actual.count));
        const std::string poisoned(bitsOf(actual.type) / 8, static_cast<char>(poison));
        if (given == nullptr && !poisoned.empty() && bytes.find(poisoned) == std::string_view::npos) {
            return {actual.bytes, {}, false};
        }
        std::vector<std::byte>& initial =
            initials_.emplace_back(given == nullptr ? std::vector<std::byte>() : given->bytes);
        initial.resize(actual.bytes.size(), poison);
        return {actual.bytes, initial, false};
    }

private:
    const Case& case_;
    const format::Buffers& outputs_;
    std::deque<std::vector<std::byte>> initials_;
};

} // namespace

oracle::Verdict askOracle(const Case& testCase, const format::Buffers& outputs, oracle::Profile profile,
                          std::span<const std::string> roundedInputs) {
    if ((testCase.executionFlags & format::allowHalfPrecisionFlag) != 0) {
        profile = profile | oracle::Profile(model::halfPrecision);
    }
    OutputBuffers buffers(testCase, outputs);
    std::vector<oracle::Bytes> inputs;
    std::set<Index> rounded;
    for (const Slot& slot : testCase.inputSlots()) {
        if (std::count(roundedInputs.begin(), roundedInputs.end(), slot.name) != 0) {
            rounded.insert(std::ssize(inputs));
        }
        inputs.push_back(slot.tensor == nullptr ? oracle::Bytes() : testCase.inputs.at(slot.name).bytes);
    }
    std::vector<oracle::OutputBuffer> actual;
    for (const Slot& slot : testCase.outputSlots()) {
        actual.push_back(slot.tensor == nullptr ? oracle::OutputBuffer() : buffers[slot.name]);
    }
    if (testCase.desc && rounded.empty()) {
        return oracle::judge(*testCase.desc, inputs, actual, profile);
    }
    Graph lone;
    if (testCase.desc) {
        lone = Graph::of(*testCase.desc);
        std::erase_if(lone.outputs, [](const GraphOutput& output) { return !output.source; });
        std::erase_if(actual, [](const oracle::OutputBuffer& output) { return output.actual.empty(); });
    }
    return oracle::judgeGraph(testCase.desc ? lone : *testCase.graph, inputs, actual, profile, rounded);
}

} // namespace dmlref::conformance
