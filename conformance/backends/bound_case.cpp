#include "backends/bound_case.h"

#include "backends/backend.h"

#include <algorithm>
#include <cstring>

namespace dmlref::conformance {
namespace {

constexpr Index guardBytes = 256;

Index boundBytes(const TensorDesc& tensor) {
    return std::max(static_cast<Index>(tensor.totalBytes), tensor.minimumBytes());
}

bool isPoison(std::span<const std::byte> bytes) {
    return std::all_of(bytes.begin(), bytes.end(), [](std::byte value) { return value == poison; });
}

void fillFrom(const format::Buffer* values, std::span<std::byte> memory, Index offset) {
    std::memset(memory.data(), static_cast<int>(poison), memory.size());
    if (values != nullptr) {
        std::memcpy(&memory[offset], values->bytes.data(), bytesOf(values->type, values->count));
    }
}

/// Zeros the gaps between a strided output's elements, unless the case filled them. Returns whether one had changed.
bool clearGaps(format::Buffer& output, const TensorDesc& tensor, const format::Buffer* initial) {
    if (tensor.strides.empty()) {
        return false;
    }
    format::Buffer before = format::Buffer::of(tensor);
    before.bytes.resize(std::max(before.bytes.size(), initial == nullptr ? 0 : initial->bytes.size()));
    fillFrom(initial, before.bytes, 0);
    const std::vector<Index> positions = format::elementPositions(tensor);
    bool hasChanged = false;
    for (Index offset = 0; offset < output.count; ++offset) {
        if (positions[offset] < 0) {
            hasChanged |= output.at(offset).bits != before.at(offset).bits;
            output.set(offset, initial == nullptr ? Scalar{output.type, 0} : before.at(offset));
        }
    }
    return hasChanged;
}

} // namespace

BoundCase::BoundCase(Session& session, const format::Case& testCase, ComPtr<IDMLCompiledOperator> compiled)
    : session_(session), case_(testCase) {
    // An output in place has exactly its input's range, which must be long enough for both.
    const std::vector<Slot> outputs = testCase.outputSlots();
    std::map<std::string, Index> overwrittenBytes;
    for (const Slot& output : outputs) {
        if (const auto input = testCase.inPlace.find(output.name); input != testCase.inPlace.end()) {
            overwrittenBytes[input->second] = boundBytes(*output.tensor);
        }
    }
    Bindings owned;
    std::map<std::string, DML_BUFFER_BINDING> byName;
    for (const Slot& input : testCase.inputSlots()) {
        const DML_BUFFER_BINDING binding = byName[input.name] = place(input, overwrittenBytes[input.name]);
        const bool isOwned = input.tensor != nullptr && input.tensor->ownedByDml();
        owned.push_back(isOwned ? binding : DML_BUFFER_BINDING{});
        inputs_.push_back(isOwned ? DML_BUFFER_BINDING{} : binding);
    }
    for (const Slot& output : outputs) {
        const auto input = testCase.inPlace.find(output.name);
        outputs_.push_back(input == testCase.inPlace.end() ? place(output, 0) : byName.at(input->second));
    }
    program_ = session.initialize(std::move(compiled), owned);
}

DML_BUFFER_BINDING BoundCase::place(const Slot& slot, Index leastBytes) {
    if (slot.tensor == nullptr) {
        return {};
    }
    const auto given = case_.bindingOffsets.find(slot.name);
    const Index offset = given == case_.bindingOffsets.end() ? 0 : given->second;
    const Index bytes = std::max(leastBytes, boundBytes(*slot.tensor));
    resources_.push_back(session_.upload(offset + bytes + guardBytes, [&](std::span<std::byte> memory) {
        fillFrom(initialValues(case_, slot.name), memory, offset);
    }));
    return {resources_.back().Get(), static_cast<UINT64>(offset), static_cast<UINT64>(bytes)};
}

format::Result BoundCase::collect(bool protectGaps) {
    format::Result result{.name = case_.name};
    const std::vector<Slot> slots = case_.outputSlots();
    for (std::size_t index = 0; index < slots.size(); ++index) {
        const Slot& slot = slots[index];
        const DML_BUFFER_BINDING& binding = outputs_[index];
        if (slot.tensor == nullptr) {
            continue;
        }
        session_.download(binding.Buffer, [&](std::span<const std::byte> memory) {
            format::Buffer& output = result.outputs[slot.name] =
                format::Buffer::of(*slot.tensor, &memory[binding.Offset]);
            const bool wroteGap = clearGaps(output, *slot.tensor, initialValues(case_, slot.name));
            if ((wroteGap && protectGaps) || !isPoison(memory.first(binding.Offset)) ||
                !isPoison(memory.last(guardBytes))) {
                result.overruns.push_back(slot.name);
            }
        });
    }
    return result;
}

} // namespace dmlref::conformance
