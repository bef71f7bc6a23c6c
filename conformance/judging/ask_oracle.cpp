#include "judging/ask_oracle.h"

#include "backends/backend.h"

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
        bool hasPoison = false;
        for (Index offset = 0; given == nullptr && !hasPoison && offset < actual.count; ++offset) {
            hasPoison = actual.at(offset).bits == poisonAt(actual.type, offset).bits;
        }
        if (given == nullptr && !hasPoison) {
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

oracle::Verdict askOracle(const Case& testCase, const format::Buffers& outputs, oracle::Profile profile) {
    if ((testCase.executionFlags & format::allowHalfPrecisionFlag) != 0) {
        profile = profile | oracle::Profile(model::halfPrecision);
    }
    OutputBuffers buffers(testCase, outputs);
    std::vector<oracle::Bytes> inputs;
    for (const Slot& slot : testCase.inputSlots()) {
        inputs.push_back(slot.tensor == nullptr ? oracle::Bytes() : testCase.inputs.at(slot.name).bytes);
    }
    std::vector<oracle::OutputBuffer> actual;
    for (const Slot& slot : testCase.outputSlots()) {
        actual.push_back(slot.tensor == nullptr ? oracle::OutputBuffer() : buffers[slot.name]);
    }
    return testCase.graph ? oracle::judgeGraph(*testCase.graph, inputs, actual, profile)
                          : oracle::judge(*testCase.desc, inputs, actual, profile);
}

} // namespace dmlref::conformance
