// Runs one operator on values in host memory, without COM:
//
//     Call call(OperatorType::Gemm);
//     call.input("ATensor", DataType::Float32, {2, 3}, randomValues(6, seed)) ... .output("OutputTensor", ...);
//     call.set("TransA", 1).setNumber("Alpha", 2).run();
//     call.values("OutputTensor");
#pragma once

#include "ops/operator.h"

#include <map>
#include <random>

namespace dmlref::test {

using Values = std::vector<double>;

/// Uniform, and exact in FLOAT32.
inline Values randomValues(Index count, unsigned seed, double low = -1, double high = 1) {
    std::mt19937 bits(seed);
    Values values(count);
    for (double& value : values) {
        value = static_cast<float>(low + (high - low) * (static_cast<double>(bits()) / 0x1p32));
    }
    return values;
}

class Call {
public:
    OperatorDesc desc;

    explicit Call(OperatorType type) : desc(type) {}

    /// `values` are the buffer's elements in memory order. An array field grows by one tensor per call, and its
    /// tensors are then named like "InputTensors[1]".
    Call& input(const char* field, DataType type, std::vector<Index> sizes, const Values& values,
                std::vector<Index> strides = {}) {
        std::vector<TensorDesc>& tensors = desc[field].tensors;
        const bool isArray = setCount(field, std::ssize(tensors) + 1);
        tensors.resize(isArray ? tensors.size() + 1 : 1);
        tensors.back() = TensorDesc::of(type, std::move(sizes), std::move(strides));
        Buffer& buffer = buffers_[isArray ? fmt::format("{}[{}]", field, tensors.size() - 1) : field];
        buffer = {type, tensors.back().bufferElements(), std::vector<std::byte>(tensors.back().bufferElements() * 8)};
        for (Index i = 0; i < std::min(std::ssize(values), buffer.count); ++i) {
            storeElement(type, buffer.bytes.data(), i, values[i]);
        }
        return *this;
    }

    Call& output(const char* field, DataType type, std::vector<Index> sizes, std::vector<Index> strides = {}) {
        return input(field, type, std::move(sizes), {}, std::move(strides));
    }

    /// A UINT, INT, BOOL or enum field.
    template <typename T>
    Call& set(const char* field, T value) {
        desc[field].integers = {static_cast<Index>(value)};
        return *this;
    }
    Call& setNumber(const char* field, float value) { return setNumbers(field, {value}); }

    /// These also set an array's count field.
    Call& setArray(const char* field, std::vector<Index> values) {
        setCount(field, std::ssize(values));
        desc[field].integers = std::move(values);
        return *this;
    }
    Call& setNumbers(const char* field, std::vector<float> values) {
        setCount(field, std::ssize(values));
        desc[field].numbers = std::move(values);
        return *this;
    }
    Call& setActivations(const char* field, std::vector<OperatorDesc> activations) {
        setCount(field, std::ssize(activations));
        desc[field].activations = std::move(activations);
        return *this;
    }

    /// With `unrounded`, float outputs are kept as FLOAT64. Owned inputs are packed first.
    Call& run(const Settings& settings = {.threads = 1}, bool unrounded = false) {
        const ops::Operator op(desc);
        std::vector<Memory> inputs = memoryOf(op.inputs(), false);
        const std::vector<Memory> outputs = memoryOf(op.outputs(), unrounded);
        std::vector<std::vector<std::byte>> packed(inputs.size());
        Executor(settings).run([&] {
            for (Index slot = 0; slot < std::ssize(inputs); ++slot) {
                if (op.packedBytes(slot) != 0) {
                    packed[slot].resize(op.packedBytes(slot));
                    op.pack(slot, inputs[slot].data, packed[slot].data());
                    inputs[slot].packed = packed[slot].data();
                }
            }
            op.run(inputs, outputs);
        });
        return *this;
    }

    /// The message that refuses the desc, or "" when it is valid.
    std::string refusal() const {
        try {
            const ops::Operator op(desc);
            return "";
        } catch (const InvalidArgument& error) {
            return error.what();
        }
    }

    /// A buffer's elements in memory order.
    Values values(const std::string& name) const {
        const Buffer& buffer = buffers_.at(name);
        Values result(buffer.count);
        for (Index i = 0; i < buffer.count; ++i) {
            result[i] = loadElement<double>(buffer.storage, buffer.bytes.data(), i);
        }
        return result;
    }

    std::byte* data(const std::string& name) { return buffers_.at(name).bytes.data(); }

private:
    struct Buffer {
        DataType storage;
        Index count;
        std::vector<std::byte> bytes;
    };

    bool setCount(const char* field, Index count) {
        const FieldSchema& schema = desc.schema->fields[&desc[field] - desc.fields.data()];
        if (schema.isArray()) {
            desc.fields[schema.countField].integers = {count};
        }
        return schema.isArray();
    }

    std::vector<Memory> memoryOf(std::span<const Slot> slots, bool unrounded) {
        std::vector<Memory> memory(slots.size());
        for (std::size_t i = 0; i < slots.size(); ++i) {
            if (slots[i].tensor != nullptr) {
                Buffer& buffer = buffers_.at(slots[i].name);
                buffer.storage = unrounded && isFloat(buffer.storage) ? DataType::Float64 : slots[i].tensor->type;
                memory[i] = {.data = buffer.bytes.data(), .storage = buffer.storage};
            }
        }
        return memory;
    }

    std::map<std::string, Buffer> buffers_;
};

} // namespace dmlref::test
