#pragma once

#include "generate/slots.h"
#include "generate/suite.h"
#include "ops/operator.h"

namespace dmlref::test {

constexpr std::byte poison{0xA5};

inline std::vector<format::Case> casesOf(const OperatorSchema& schema, const generate::Options& options) {
    generate::Coverage coverage;
    return generate::generateCases(schema, options, coverage);
}

/// Runs the kernel as a device would: owned inputs are packed, and an output that is in place shares its input's
/// memory. Other outputs start as poison, unless the case fills them.
inline format::Buffers runCase(const format::Case& testCase, const Executor& executor) {
    const ops::Operator op(*testCase.desc);
    format::Buffers buffers = testCase.inputs;
    const auto bufferOf = [&](const Slot& slot) -> format::Buffer& {
        const auto shared = testCase.inPlace.find(slot.name);
        const auto [entry, isNew] = buffers.try_emplace(shared == testCase.inPlace.end() ? slot.name : shared->second);
        if (isNew) {
            entry->second = format::Buffer::of(*slot.tensor);
            std::memset(entry->second.bytes.data(), static_cast<int>(poison), entry->second.bytes.size());
        }
        return entry->second;
    };
    const auto bind = [&](std::span<const Slot> slots) {
        std::vector<Memory> memory;
        for (const Slot& slot : slots) {
            memory.push_back({.data = slot.tensor == nullptr ? nullptr : bufferOf(slot).bytes.data()});
        }
        return memory;
    };
    std::vector<Memory> inputs = bind(op.inputs());
    const std::vector<Memory> outputs = bind(op.outputs());
    std::vector<std::vector<std::byte>> packed(inputs.size());
    executor.run([&] {
        for (Index slot = 0; slot < std::ssize(inputs); ++slot) {
            if (op.packedBytes(slot) != 0) {
                packed[slot].resize(op.packedBytes(slot));
                op.pack(slot, inputs[slot].data, packed[slot].data());
                inputs[slot].packed = packed[slot].data();
            }
        }
        op.run(inputs, outputs);
    });
    format::Buffers results;
    for (const Slot& slot : generate::presentSlots(*testCase.desc, {FieldKind::Output})) {
        results[slot.name] = bufferOf(slot);
    }
    return results;
}

} // namespace dmlref::test
